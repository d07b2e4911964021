package swa_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/heed/heed/internal/driver/attention"
	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/swa"
	"github.com/heed/heed/tensor"
)

// eachPath runs test on every ISA, down both the path for many queries and the one for few.
func eachPath(t *testing.T, test func(t *testing.T)) {
	defer func() { attention.ForcedPath = attention.ByShape }()
	for i, path := range []attention.Path{attention.ByTiles, attention.ByRows} {
		attention.ForcedPath = path
		t.Run([]string{"tiles", "rows"}[i], func(t *testing.T) { testkit.EachBaseISA(t, test) })
	}
}

func newCache[T tensor.Float](t testing.TB, cfg swa.CacheConfig) *swa.Cache[T] {
	t.Helper()
	cache, err := swa.NewCache[T](cfg)
	testkit.Must(t, err)
	return cache
}

// A stream feeds a cache, and keeps the whole text for the reference.
type stream[T tensor.Float] struct {
	testkit.Source
	t     *testing.T
	cfg   swa.CacheConfig
	heads int
	opts  swa.AttendOptions
	cache *swa.Cache[T]
	k, v  tensor.View[T]

	length, furthest int
}

const longestText = 200

func newStream[T tensor.Float](t *testing.T, s testkit.Source) *stream[T] {
	cfg := swa.CacheConfig{
		Batch: s.Between(1, 2), KVHeads: s.Between(1, 2), Dim: testkit.Pick(s, s.Between(1, 20), 16), ValueDim: s.Between(1, 20),
		Window: testkit.Pick(s, 0, 1, s.Between(2, 9), s.Between(2, 70)), Spare: testkit.Pick(s, 0, s.IntN(9)),
	}
	m := &stream[T]{Source: s, t: t, cfg: cfg, heads: cfg.KVHeads * s.Between(1, 3), cache: newCache[T](t, cfg)}
	m.k, m.v = testkit.View[T](s, cfg.Batch, cfg.KVHeads, longestText, cfg.Dim), testkit.View[T](s, cfg.Batch, cfg.KVHeads, longestText, cfg.ValueDim)
	m.opts = swa.AttendOptions{Scale: testkit.Pick[float32](s, 0, 0.3), Softcap: testkit.Pick[float32](s, 0, 0, 3), Threads: s.IntN(4)}
	if s.Chance(4) {
		m.opts.ALiBi = make([]float32, m.heads)
		for h := range m.heads {
			m.opts.ALiBi[h] = float32(s.IntN(16)) / 256
		}
	}
	if s.Chance(4) {
		m.opts.Sinks = testkit.Slice[float32](s, m.heads)
	}
	if s.Chance(4) {
		m.opts.Relative = kernels.Relative{
			Distances:   testkit.View[float32](s, 1, m.heads, longestText, cfg.Dim),
			ContentBias: testkit.Slice[float32](s, m.heads*cfg.Dim), PositionBias: testkit.Slice[float32](s, m.heads*cfg.Dim),
		}
	}
	return m
}

// whole returns the options of the one call that the cache stands for.
func (m *stream[T]) whole() kernels.AttentionOptions {
	o := kernels.AttentionOptions{Causal: true, Scale: m.opts.Scale, Softcap: m.opts.Softcap, ALiBi: m.opts.ALiBi, Sinks: m.opts.Sinks, Relative: m.opts.Relative}
	if m.cfg.Window > 0 {
		o.Window = kernels.Last(m.cfg.Window)
	}
	return o
}

// draw returns new tokens, and writes them, rounded, to the end of the text.
func (m *stream[T]) draw(text tensor.View[T], tokens int) tensor.View[float32] {
	x := testkit.View[float32](m.Source, text.Batch, text.Heads, tokens, text.Dim)
	testkit.EachRow(x, func(row []float32, b, h, token int) {
		for d := range row {
			row[d] = withoutTie(row[d])
			text.Row(b, h, m.length+token)[d] = testkit.Round[T](row[d])
		}
	})
	return x
}

// feed adds tokens, checks all that the cache computes for them, and returns the output.
func (m *stream[T]) feed(tokens int) []float32 {
	cfg, end, queries := m.cfg, m.length+tokens, testkit.Pick(m.Source, tokens, tokens, m.IntN(tokens+1))
	q, k, v := testkit.View[float32](m.Source, cfg.Batch, m.heads, queries, cfg.Dim), m.draw(m.k, tokens), m.draw(m.v, tokens)
	what := fmt.Sprintf("%T %+v, %d queries of tokens %d to %d", T(0), cfg, queries, m.length, end)
	if queries > 0 && m.Chance(2) {
		m.checkWeights(what, q, k)
	}

	out, opts := testkit.View[float32](m.Source, cfg.Batch, m.heads, queries, cfg.ValueDim), m.opts
	opts.LogSumExp = testkit.Slice[float32](m.Source, cfg.Batch*m.heads*queries)
	testkit.OnlyWrites(m.t, out, func() error { return m.cache.Attend(out, q, k, v, opts) })
	var want, logSumExps []float64
	testkit.EachRow(out, func(_ []float32, b, h, query int) {
		row, logSumExp := reference.Attention(q, m.k.SliceTokens(0, end), m.v.SliceTokens(0, end), m.whole(), b, h, query)
		want, logSumExps = append(want, row...), append(logSumExps, logSumExp)
	})
	testkit.Close(m.t, what+": out", testkit.Flat(out), want, 2e-5, 1e-4)
	testkit.Close(m.t, what+": LogSumExp", opts.LogSumExp, logSumExps, 2e-5, 1e-4)
	m.length, m.furthest = end, max(m.furthest, end)
	return testkit.Flat(out)
}

func (m *stream[T]) checkWeights(what string, q, k tensor.View[float32]) {
	end, queries := m.length+k.Tokens, []int{q.Tokens - 1, m.IntN(q.Tokens)}
	cut := m.IntN(end + 1)
	spans := []kernels.Span{{Start: 0, End: cut}, {Start: cut, End: end}}
	weights, mass := testkit.View[float32](m.Source, q.Batch, q.Heads, 2, end), testkit.View[float32](m.Source, q.Batch, q.Heads, 2, 2)
	testkit.Must(m.t, m.cache.Weights(weights, q, k, queries, m.opts))
	testkit.Must(m.t, m.cache.Mass(mass, q, k, queries, spans, m.opts))
	testkit.EachRow(weights, func(row []float32, b, h, i int) {
		want, _, _ := reference.AttentionWeights(q, m.k.SliceTokens(0, end), m.whole(), b, h, queries[i])
		testkit.Close(m.t, what+": weights", row, want, 1e-5, 1e-4)
		sums := make([]float64, 2)
		for key, weight := range want {
			sums[min(max(key+1-cut, 0), 1)] += weight
		}
		testkit.Close(m.t, what+": mass", mass.Row(b, h, i), sums, 1e-5, 1e-4)
	})
}

func (m *stream[T]) drop(n int) {
	forgetting := m.cfg.Window > 0 && m.furthest > m.cfg.Window+m.cfg.Spare
	if err := m.cache.Drop(n); forgetting && m.length-n < m.furthest-m.cfg.Spare {
		testkit.Refused(m.t, err, "Spare")
	} else {
		testkit.Must(m.t, err)
		m.length -= n
	}
}

// anyMix does everything that a cache can do, in any order, and returns the outputs.
func anyMix[T tensor.Float](t *testing.T, s testkit.Source) (outputs []float32) {
	m := newStream[T](t, s)
	for range 16 {
		switch s.IntN(12) {
		case 0, 1:
			m.drop(s.IntN(min(m.length, 9) + 1))
		case 2:
			original := m.cache
			m.cache = original.Clone()
			original.Reset() // and spoil it, which must not reach the clone
			x := testkit.View[float32](s, m.cfg.Batch, m.cfg.KVHeads, 9, 20)
			k, v := x, x
			k.Dim, v.Dim = m.cfg.Dim, m.cfg.ValueDim
			testkit.Must(t, original.Attend(v.SliceTokens(0, 0), k.SliceTokens(0, 0), k, v, swa.AttendOptions{}))
		case 3:
			if s.Chance(2) {
				testkit.Must(t, m.cache.Reserve(s.IntN(longestText)))
			} else {
				m.cache.Reset()
				m.length, m.furthest = 0, 0
			}
		default:
			outputs = append(outputs, m.feed(min(testkit.Pick(s, 1, 1, s.IntN(8), s.IntN(80)), longestText-m.length))...)
		}
		if m.cache.Len() != m.length {
			t.Fatalf("Len is %d, want %d", m.cache.Len(), m.length)
		}
	}
	return outputs
}

func anyMixOfAnyType(t *testing.T, seed int) []float32 {
	s := testkit.Seed(t, seed)
	return testkit.Pick(s, anyMix[float32], anyMix[tensor.Float16], anyMix[tensor.BFloat16])(t, s)
}

func FuzzCache(f *testing.F) {
	for seed := range testkit.Rounds(40) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		eachPath(t, func(t *testing.T) { anyMixOfAnyType(t, seed) })
	})
}

func TestDigests(t *testing.T) {
	testkit.Digests(t, "swa", func(t *testing.T, record func(string, []float32)) {
		for seed := range 6 {
			record(fmt.Sprint("mix ", seed), anyMixOfAnyType(t, 100+seed))
		}
	})
}

func TestMillionTokensInFlatMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("too long for an emulator")
	}
	const total, window, dim, period = 1_000_000, 48, 8, 1009
	s, cache := testkit.Seed(t, 1), newCache[float32](t, swa.CacheConfig{KVHeads: 1, Dim: dim, Window: window})
	// The text repeats with a period that the ring's size does not divide.
	text := testkit.View[float32](s, 1, 3, period, dim)
	q, k, v := text.SliceHeads(0, 1), text.SliceHeads(1, 2), text.SliceHeads(2, 3)
	out := testkit.View[float32](s, 1, 1, period, dim)
	feedUntil := func(length int) (heap int64) {
		for cache.Len() < length {
			from := cache.Len() % period
			to := min(from+testkit.Pick(s, 1, 1, 7, 100), period, from+length-cache.Len())
			testkit.Must(t, cache.Attend(out.SliceTokens(from, to), q.SliceTokens(from, to), k.SliceTokens(from, to), v.SliceTokens(from, to), swa.AttendOptions{}))
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	early, late := feedUntil(total/100), feedUntil(total)
	if late-early > 64<<10 || cache.Bytes() != 2*window*dim*4 {
		t.Errorf("the heap went from %d to %d bytes, and the ring has %d", early, late, cache.Bytes())
	}
	for query := window; query < total%period; query++ {
		want, _ := reference.Attention(q, k, v, kernels.AttentionOptions{Window: kernels.Last(window)}, 0, 0, query)
		testkit.Close(t, "out", out.Row(0, 0, query), want, 2e-5, 1e-4)
	}
}
