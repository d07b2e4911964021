package paged_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/heed/heed/internal/driver/attention"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/paged"
)

func randomWindow(r testkit.Source) int {
	return testkit.Pick(r, 0, 0, 0, 1, 2, 64, 65, r.Between(3, 200), r.Between(500, 700))
}

func forcePath(t *testing.T, path attention.Path) {
	attention.ForcedPath = path
	t.Cleanup(func() { attention.ForcedPath = attention.ByShape })
}

func TestAgainstReference(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		for seed := range testkit.Rounds(60) {
			r := testkit.Seed(t, seed)
			l, window, tokens := randomLayer(r), randomWindow(r), testkit.Pick(r, r.Between(1, 150), r.Between(1, 150), r.Between(500, 1100))
			q, out := testkit.View[float32](r, 1, l.heads, tokens, l.Dim), testkit.View[float32](r, 1, l.heads, tokens, l.ValueDim)
			k, v := testkit.View[float32](r, 1, l.KVHeads, tokens, l.Dim), testkit.View[float32](r, 1, l.KVHeads, tokens, l.ValueDim)
			round := func(row []float32, _, _, _ int) { roundAs(l.Storage, row) }
			if l.Storage == paged.Int8 && isa.Active() == &micro.Portable { // which may round a near tie the other way
				testkit.EachRow(k, round)
				testkit.EachRow(v, round)
			}
			pool := newPool(t, l.Config)
			l.opts.LogSumExp = testkit.Slice[float32](r, l.heads*tokens)
			testkit.OnlyWrites(t, out, func() error {
				return pool.Attend(out, q, k, v, []*paged.Sequence{pool.NewSequence(window)}, []int{0, tokens}, l.opts)
			})

			testkit.EachRow(k, round)
			testkit.EachRow(v, round)
			opts := kernels.AttentionOptions{Causal: true, Scale: l.opts.Scale, Softcap: l.opts.Softcap, ALiBi: l.opts.ALiBi, Sinks: l.opts.Sinks}
			if window > 0 {
				opts.Window = kernels.Last(window)
			}
			for _, token := range []int{0, r.IntN(tokens), r.IntN(tokens), tokens - 1} {
				for head := range l.heads {
					want, log := reference.Attention(q, k, v, opts, 0, head, token)
					what := fmt.Sprintf("seed %d, %+v, token %d, head %d", seed, l.Config, token, head)
					testkit.Close(t, what, out.Row(0, head, token), want, 2e-5, 1e-5)
					testkit.Close(t, what+": log-sum-exp", l.opts.LogSumExp[head*tokens+token:][:1], []float64{log}, 1e-5, 1e-5)
				}
			}
		}
	})
}

// A history is a sequence with what it was given, and what it answered.
type history struct {
	*paged.Sequence
	window  int
	rows    text
	results []float32
}

// TestBitsIgnoreHistory feeds, forks, cuts and frees sequences at random, side by side.
func TestBitsIgnoreHistory(t *testing.T) {
	testkit.Procs(t, 5)
	testkit.EachBaseISA(t, func(t *testing.T) {
		rounds := testkit.Rounds(24)
		if isa.Active() == &micro.Portable {
			rounds = testkit.Rounds(4)
		}
		for seed := range rounds {
			t.Run(fmt.Sprint(seed), func(t *testing.T) { checkRandomHistories(t, testkit.Seed(t, seed)) })
		}
	})
}

func checkRandomHistories(t *testing.T, r testkit.Source) {
	l, spoil := randomLayer(r), r.Chance(4)
	pool := newPool(t, l.Config)
	retire := func(h *history) {
		forcePath(t, attention.ByShape)
		testkit.SameBits(t, "results", h.results, l.whole(t, h.window, h.rows))
		h.Free()
	}
	var live []*history
	for range 30 {
		if len(live) == 0 || len(live) < 3 && r.Chance(4) {
			window := randomWindow(r)
			live = append(live, &history{Sequence: pool.NewSequence(window), window: window})
		}
		switch i := r.IntN(len(live)); r.IntN(8) {
		case 0, 1:
			h := live[i]
			live = append(live, &history{h.Fork(), h.window, slices.Clone(h.rows), slices.Clone(h.results)})
		case 2, 3:
			h := live[i]
			n := r.Between(max(h.MinLen(), h.Len()-100), h.Len())
			testkit.Must(t, h.Truncate(n))
			h.rows, h.results = h.rows[:n], h.results[:n*l.resultSize()]
		case 4:
			retire(live[i])
			live = slices.Delete(live, i, i+1)
		}
		feedSome(t, r, &l, pool, live, spoil)
	}
	for _, h := range live {
		retire(h)
	}
	if pool.Bytes() != 0 {
		t.Errorf("%d bytes are in use after all sequences were freed", pool.Bytes())
	}
}

// feedSome makes one call for some of the histories. To spoil them, it adds numbers that are not finite.
func feedSome(t *testing.T, r testkit.Source, l *layer, pool *paged.Pool, live []*history, spoil bool) {
	var sequences []*paged.Sequence
	var texts []text
	chosen := r.Perm(len(live))[:r.Between(min(len(live), 1), min(len(live), 3))]
	for _, i := range chosen {
		rows := l.text(r, testkit.Pick(r, 0, 1, 1, 1, 1, r.Between(2, 9), r.Between(10, 70), 64-live[i].Len()%64, r.Between(100, 500)))
		if spoil && len(rows) > 0 && r.Chance(4) {
			testkit.Pick(r, rows...)[r.Between(l.heads*l.Dim, l.width()-1)] = testkit.Pick(r, testkit.NaN, testkit.Inf, -testkit.Inf)
		}
		sequences, texts = append(sequences, live[i].Sequence), append(texts, rows)
	}
	forcePath(t, testkit.Pick(r, attention.ByShape, attention.ByShape, attention.ByTiles, attention.ByRows))
	l.opts.Threads = r.Between(1, 5)
	results, err := l.attend(pool, sequences, texts...)
	testkit.Must(t, err)
	for n, i := range chosen {
		h, size := live[i], len(texts[n])*l.resultSize()
		h.rows, h.results, results = append(h.rows, texts[n]...), append(h.results, results[:size]...), results[size:]
	}
}

// TestBitsIgnoreSplits has so few heads and so many keys that threads share them span by span.
func TestBitsIgnoreSplits(t *testing.T) {
	testkit.Procs(t, 4)
	testkit.EachBaseISA(t, func(t *testing.T) {
		for seed := range testkit.Rounds(8) {
			r := testkit.Seed(t, seed)
			l, window := randomLayer(r), testkit.Pick(r, 0, 0, 1100)
			l.KVHeads, l.heads, l.Dim = 1, min(l.heads, 2), 72
			l.opts.Sinks, l.opts.ALiBi = l.opts.Sinks[:min(len(l.opts.Sinks), l.heads)], l.opts.ALiBi[:min(len(l.opts.ALiBi), l.heads)]
			rows, first := l.text(r, 2100), 2010
			want := l.whole(t, window, rows)

			pool := newPool(t, l.Config)
			s := pool.NewSequence(window)
			l.feed(t, pool, s, rows[:first])
			for _, n := range []int{1, 1, 3, 45, 1, 39} {
				l.opts.Threads = r.Between(2, 4)
				got := l.feed(t, pool, s, rows[first:first+n])
				testkit.SameBits(t, fmt.Sprintf("seed %d, from token %d", seed, first), got, want[first*l.resultSize():][:len(got)])
				first += n
			}
		}
	})
}

func TestDigests(t *testing.T) { digests(t, "paged", false) }

func TestDigestsWithTheOtherPrefetch(t *testing.T) {
	defer func(before bool) { isa.OneStream = before }(isa.OneStream)
	isa.OneStream = !isa.OneStream
	TestDigests(t)
}

// Float16 stands apart, since one emulator rounds its ties wrongly.
func TestFloat16Digests(t *testing.T) { digests(t, "paged-float16", true) }

func digests(t *testing.T, name string, float16 bool) {
	testkit.Digests(t, name, func(t *testing.T, record func(string, []float32)) {
		for seed := range 24 {
			r := testkit.Seed(t, seed)
			l := randomLayer(r)
			if (l.Storage == paged.Float16) != float16 {
				continue
			}
			pool, rows := newPool(t, l.Config), l.text(r, testkit.Pick(r, 70, 130, 600))
			s, prompt := pool.NewSequence(randomWindow(r)), len(rows)-1
			record(fmt.Sprint("prompt ", seed), l.feed(t, pool, s, rows[:prompt]))
			record(fmt.Sprint("token ", seed), l.feed(t, pool, s, rows[prompt:]))
		}
	})
}
