package kernels_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/driver/attention"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// eachPath runs test on every ISA, down both the path for many queries and the one for few.
func eachPath(t *testing.T, test func(t *testing.T)) {
	testkit.EachBaseISA(t, func(t *testing.T) { bothPaths(t, test) })
}

func bothPaths(t *testing.T, test func(t *testing.T)) {
	defer func() { attention.ForcedPath = attention.ByShape }()
	attention.ForcedPath = attention.ByTiles
	t.Run("tiles", test)
	attention.ForcedPath = attention.ByRows
	t.Run("rows", test)
}

// An attentionCase is the inputs of one call.
type attentionCase[T tensor.Float] struct {
	q    tensor.View[float32]
	k, v tensor.View[T]
	opts kernels.AttentionOptions
}

func (c attentionCase[T]) String() string {
	return fmt.Sprintf("%T, %d × %d/%d heads, %d × %d tokens, dims %d/%d",
		*new(T), c.q.Batch, c.q.Heads, c.k.Heads, c.q.Tokens, c.k.Tokens, c.q.Dim, c.v.Dim)
}

func newCase[T tensor.Float](s testkit.Source, batch, kvHeads, group, queries, keys, dim, valueDim int) attentionCase[T] {
	return attentionCase[T]{
		q: testkit.View[float32](s, batch, kvHeads*group, queries, dim),
		k: testkit.View[T](s, batch, kvHeads, keys, dim),
		v: testkit.View[T](s, batch, kvHeads, keys, valueDim),
	}
}

// randomAttention draws odd shapes, any layouts and any mix of options.
func randomAttention[T tensor.Float](s testkit.Source) attentionCase[T] {
	batch, kvHeads, group := s.Between(1, 2), s.Between(1, 2), testkit.Pick(s, 1, 1, 2, 3, 4, 7)
	queries, keys := s.Between(0, 75/group), s.Between(0, 150)
	dim := testkit.Pick(s, s.Between(0, 40), s.Between(1, 40), 16, 32, 48)
	valueDim := testkit.Pick(s, dim, s.Between(0, 40), 16, 112)
	switch s.IntN(8) {
	case 0: // keys enough to be split
		batch, kvHeads, queries, keys, dim, valueDim = 1, 1, s.Between(1, 3), s.Between(2048, 2400), min(dim, 16), min(valueDim, 17)
	case 1: // several tiles and blocks
		batch, kvHeads, queries, keys, dim, valueDim = 1, 1, s.Between(130, 200)/group, s.Between(250, 300), min(dim, 9), min(valueDim, 9)
	}
	c := newCase[T](s, batch, kvHeads, group, queries, keys, dim, valueDim)
	c.opts = randomOptions(s, c.q, keys)
	return c
}

func randomOptions(s testkit.Source, q tensor.View[float32], keys int) (o kernels.AttentionOptions) {
	o.Scale, o.Causal, o.Threads = testkit.Pick[float32](s, 0, 0, 0.3, -0.25), s.Chance(2), s.Between(0, 3)
	if s.Chance(3) {
		side := func() int { return testkit.Pick(s, 0, s.IntN(20), s.IntN(keys+1), kernels.Unlimited) }
		o.Window = kernels.Around(side(), side())
	}
	if s.Chance(3) {
		o.Offset = kernels.At(s.Between(-q.Tokens-2, keys+2))
	}
	if s.Chance(4) {
		o.Mask = randomScoreMap(s, q, keys, false)
	}
	if s.Chance(4) {
		o.Bias = randomScoreMap(s, q, keys, -testkit.Inf)
	}
	lengths := slices.Repeat([]int{keys}, q.Batch)
	if q.Batch == 1 && s.Chance(4) {
		o.Packed = kernels.Packing{Queries: randomBoundaries(s, q.Tokens), Keys: randomBoundaries(s, keys)}
		lengths = []int{o.Packed.Keys[1], o.Packed.Keys[2] - o.Packed.Keys[1], keys - o.Packed.Keys[2]}
	}
	if s.Chance(4) {
		for _, length := range lengths {
			o.KeyLengths = append(o.KeyLengths, s.Between(0, length))
		}
	}
	if s.Chance(5) {
		o.Softcap = testkit.Pick[float32](s, 0.5, 3, 50)
	}
	if s.Chance(5) {
		o.ALiBi = testkit.Slice[float32](s, q.Heads)
		for h := range o.ALiBi {
			o.ALiBi[h] = float32(s.Between(0, 16)) / 1024
		}
	}
	if s.Chance(5) {
		o.Sinks = testkit.Slice[float32](s, q.Heads)
	}
	if s.Chance(5) {
		left, _ := o.Window.Sides()
		distances := min(left, max(o.Offset.Position(0, keys), 0)+q.Tokens) + 1
		o.Causal, o.Relative.Distances = true, testkit.View[float32](s, 1, q.Heads, distances, q.Dim)
		if !s.Chance(3) {
			o.Relative.ContentBias, o.Relative.PositionBias = testkit.Slice[float32](s, q.Heads*q.Dim), testkit.Slice[float32](s, q.Heads*q.Dim)
		}
	}
	return o
}

// randomScoreMap draws a mask or bias that broadcasts, and hides scattered keys and whole runs of them.
func randomScoreMap[T tensor.Element](s testkit.Source, q tensor.View[float32], keys int, hidden T) tensor.View[T] {
	v := testkit.View[T](s, testkit.Pick(s, 1, q.Batch), testkit.Pick(s, 1, q.Heads), testkit.Pick(s, 1, q.Tokens), keys)
	run := randomBoundaries(s, keys)
	testkit.EachRow(v, func(row []T, _, _, _ int) {
		blind := s.Chance(10)
		for key := range row {
			if blind || s.Chance(20) || run[1] <= key && key < run[2] {
				row[key] = hidden
			}
		}
	})
	return v
}

// randomBoundaries cuts n into three parts, which may be empty.
func randomBoundaries(s testkit.Source, n int) []int {
	return slices.Sorted(slices.Values([]int{0, s.Between(0, n), s.Between(0, n), n}))
}

// run returns the output as [batch, head, query, dim], and the log-sum-exps.
func (c attentionCase[T]) run(t testing.TB, s testkit.Source) (out, logSumExp []float32) {
	t.Helper()
	view := testkit.View[float32](s, c.q.Batch, c.q.Heads, c.q.Tokens, c.v.Dim)
	c.opts.LogSumExp = testkit.Slice[float32](s, c.q.Batch*c.q.Heads*c.q.Tokens)
	testkit.OnlyWrites(t, view, func() error { return kernels.Attention(view, c.q, c.k, c.v, c.opts) })
	return testkit.Flat(view), c.opts.LogSumExp
}

func (c attentionCase[T]) holdToReference(t testing.TB, s testkit.Source) {
	t.Helper()
	out, logSumExp := c.run(t, s)
	row := 0
	testkit.EachRow(c.q, func(_ []float32, b, h, i int) {
		want, wantLog := reference.Attention(c.q, c.k, c.v, c.opts, b, h, i)
		what := fmt.Sprintf("%v: batch %d, head %d, query %d: ", c, b, h, i)
		testkit.Close(t, what+"out", out[row*c.v.Dim:][:c.v.Dim], want, 1e-5, 1e-5)
		testkit.Close(t, what+"log-sum-exp", logSumExp[row:row+1], []float64{wantLog}, 1e-5, 1e-5)
		row++
	})
}

// spoilView puts a few values into v that are not finite.
func spoilView[T tensor.Float](s testkit.Source, v tensor.View[T], values ...float32) {
	for n := s.IntN(4); n > 0 && v.Tokens*v.Dim > 0; n-- {
		v.Row(s.IntN(v.Batch), s.IntN(v.Heads), s.IntN(v.Tokens))[s.IntN(v.Dim)] = testkit.Round[T](testkit.Pick(s, values...))
	}
}

func fuzzAttention[T tensor.Float](t *testing.T, s testkit.Source) {
	c := randomAttention[T](s)
	if s.Chance(3) {
		spoilView(s, c.q, testkit.NaN)
		spoilView(s, c.k, testkit.NaN)
		spoilView(s, c.v, testkit.NaN, testkit.Inf, -testkit.Inf)
	}
	c.holdToReference(t, s)
}

func FuzzAttention(f *testing.F) {
	for seed := range testkit.Rounds(240) {
		f.Add(uint16(seed))
	}
	f.Fuzz(func(t *testing.T, seed uint16) {
		testkit.Procs(t, 3)
		fuzz := []func(*testing.T, testkit.Source){fuzzAttention[float32], fuzzAttention[tensor.Float16], fuzzAttention[tensor.BFloat16]}[seed%3]
		eachPath(t, func(t *testing.T) { fuzz(t, testkit.Seed(t, int(seed))) })
	})
}

func FuzzAttentionWeights(f *testing.F) {
	for seed := range testkit.Rounds(80) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.EachBaseISA(t, func(t *testing.T) {
			s := testkit.Seed(t, seed)
			c := randomAttention[tensor.Float16](s)
			queries, spans, weights, mass := c.weights(t, s)
			allWeights := testkit.View[float32](s, c.q.Batch, c.q.Heads, c.q.Tokens, c.k.Tokens)
			allMass := testkit.View[float32](s, c.q.Batch, c.q.Heads, c.q.Tokens, len(spans))
			testkit.Must(t, kernels.AttentionWeights(allWeights, c.q, c.k, nil, c.opts))
			testkit.Must(t, kernels.AttentionMass(allMass, c.q, c.k, nil, spans, c.opts))
			testkit.EachRow(weights, func(got []float32, b, h, i int) {
				testkit.SameBits(t, c.String()+": weights among all", allWeights.Row(b, h, queries[i]), got)
				testkit.SameBits(t, c.String()+": mass among all", allMass.Row(b, h, queries[i]), mass.Row(b, h, i))
				want, _, _ := reference.AttentionWeights(c.q, c.k, c.opts, b, h, queries[i])
				testkit.Close(t, c.String()+": weights", got, want, 1e-9, 3e-5)
				sums := make([]float64, len(spans))
				for n, span := range spans {
					for _, weight := range want[span.Start:span.End] {
						sums[n] += weight
					}
				}
				testkit.Close(t, c.String()+": mass", mass.Row(b, h, i), sums, 1e-9, 3e-5)
			})
		})
	})
}

// weights computes the weights of some queries, and their mass over some spans.
func (c attentionCase[T]) weights(t *testing.T, s testkit.Source) (queries []int, spans []kernels.Span, weights, mass tensor.View[float32]) {
	queries = s.Perm(c.q.Tokens)[:min(c.q.Tokens, 4)]
	cuts := randomBoundaries(s, c.k.Tokens)
	spans = []kernels.Span{{Start: cuts[1], End: cuts[2]}, {End: cuts[2]}, {End: cuts[3]}}
	weights = testkit.View[float32](s, c.q.Batch, c.q.Heads, len(queries), c.k.Tokens)
	mass = testkit.View[float32](s, c.q.Batch, c.q.Heads, len(queries), len(spans))
	testkit.OnlyWrites(t, weights, func() error { return kernels.AttentionWeights(weights, c.q, c.k, queries, c.opts) })
	testkit.OnlyWrites(t, mass, func() error { return kernels.AttentionMass(mass, c.q, c.k, queries, spans, c.opts) })
	return queries, spans, weights, mass
}

// merged computes attention over three parts of the keys, and merges the results.
func (c attentionCase[T]) merged(t *testing.T, s testkit.Source) kernels.PartialAttention {
	empty := func() kernels.PartialAttention {
		return kernels.PartialAttention{
			Out:       testkit.View[float32](s, c.q.Batch, c.q.Heads, c.q.Tokens, c.v.Dim),
			LogSumExp: testkit.Slice[float32](s, c.q.Batch*c.q.Heads*c.q.Tokens),
		}
	}
	total, cuts := empty(), randomBoundaries(s, c.k.Tokens)
	spoilView(s, total.Out, testkit.NaN) // ignored, since no key has been seen
	for i := range total.LogSumExp {
		total.LogSumExp[i] = -testkit.Inf
	}
	for i := range 3 {
		part, opts := empty(), c.opts
		opts.Offset, opts.LogSumExp = kernels.At(c.k.Tokens-c.q.Tokens-cuts[i]), part.LogSumExp
		testkit.Must(t, kernels.Attention(part.Out, c.q, c.k.SliceTokens(cuts[i], cuts[i+1]), c.v.SliceTokens(cuts[i], cuts[i+1]), opts))
		testkit.OnlyWrites(t, total.Out, func() error { return kernels.MergeAttention(total, part, kernels.Options{}) })
	}
	return total
}

func randomMerge(s testkit.Source) attentionCase[float32] {
	c := newCase[float32](s, s.Between(1, 2), s.Between(1, 2), 2, s.Between(0, 20), s.Between(0, 40), 8, s.Between(0, 40))
	c.opts.Causal = s.Chance(2)
	return c
}

func FuzzMergeAttention(f *testing.F) {
	for seed := range testkit.Rounds(40) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.EachBaseISA(t, func(t *testing.T) {
			s := testkit.Seed(t, seed)
			c := randomMerge(s)
			total, row := c.merged(t, s), 0
			testkit.EachRow(total.Out, func(got []float32, b, h, i int) {
				want, wantLog := reference.Attention(c.q, c.k, c.v, c.opts, b, h, i)
				testkit.Close(t, c.String()+": out", got, want, 1e-5, 1e-5)
				testkit.Close(t, c.String()+": log-sum-exp", total.LogSumExp[row:row+1], []float64{wantLog}, 1e-5, 1e-5)
				row++
			})
		})
	})
}

func recordAttention[T tensor.Float](t *testing.T, seed int, record func(string, []float32)) {
	s := testkit.Seed(t, seed)
	c := randomAttention[T](s)
	if seed%4 == 0 {
		spoilView(s, c.v, testkit.NaN, testkit.Inf)
	}
	for path, name := range []string{attention.ByShape: "by shape", attention.ByTiles: "tiles", attention.ByRows: "rows"} {
		attention.ForcedPath = attention.Path(path)
		out, logSumExp := c.run(t, s)
		record(fmt.Sprintf("%d, %s: %v", seed, name, c), slices.Concat(out, logSumExp))
	}
	attention.ForcedPath = attention.ByShape
	_, _, weights, mass := c.weights(t, s)
	total := randomMerge(s).merged(t, s)
	record(fmt.Sprintf("%d, weights, mass and merge", seed), slices.Concat(testkit.Flat(weights), testkit.Flat(mass), testkit.Flat(total.Out), total.LogSumExp))
}

func TestAttentionDigests(t *testing.T) {
	testkit.Digests(t, "attention", func(t *testing.T, record func(string, []float32)) {
		for seed := 0; seed < 60; seed += 3 {
			recordAttention[float32](t, seed, record)
			recordAttention[tensor.Float16](t, seed+1, record)
			recordAttention[tensor.BFloat16](t, seed+2, record)
		}
	})
}

func TestAttentionDigestsWithTheOtherPrefetch(t *testing.T) {
	defer func(before bool) { isa.OneStream = before }(isa.OneStream)
	isa.OneStream = !isa.OneStream
	TestAttentionDigests(t)
}

// TestAttentionBitsStay changes what must not matter: threads, layouts, the rest of the batch, and
// the contents of keys that no query sees.
func TestAttentionBitsStay(t *testing.T) {
	testkit.Procs(t, 7)
	eachPath(t, func(t *testing.T) {
		for seed := range testkit.Rounds(60) {
			s := testkit.Seed(t, seed)
			c := randomAttention[float32](s)
			c.opts.Threads = 1
			want, wantLogs := c.run(t, s)

			c.q, c.k, c.v, c.opts.Threads = testkit.Relaid(s, c.q), testkit.Relaid(s, c.k), testkit.Relaid(s, c.v), 7
			got, logs := c.run(t, s)
			testkit.SameBits(t, c.String()+": out", got, want)
			testkit.SameBits(t, c.String()+": log-sum-exp", logs, wantLogs)
			if len(wantLogs) == 0 {
				continue
			}

			// Spoil all that one query does not see, which other queries may.
			b, h, i := s.IntN(c.q.Batch), s.IntN(c.q.Heads), s.IntN(c.q.Tokens)
			_, visible, _ := reference.AttentionWeights(c.q, c.k, c.opts, b, h, i)
			for _, v := range []tensor.View[float32]{c.k, c.v} {
				testkit.EachRow(v, func(row []float32, batch, _, key int) {
					if batch != b || !slices.Contains(visible, key) {
						copy(row, slices.Repeat([]float32{testkit.Pick(s, testkit.NaN, testkit.Inf, -math.MaxFloat32)}, len(row)))
					}
				})
			}
			got, logs = c.run(t, s)
			row := (b*c.q.Heads+h)*c.q.Tokens + i
			testkit.SameBits(t, c.String()+": out beside NaN", got[row*c.v.Dim:][:c.v.Dim], want[row*c.v.Dim:][:c.v.Dim])
			testkit.SameBits(t, c.String()+": log-sum-exp beside NaN", logs[row:row+1], wantLogs[row:row+1])
		}
	})
}
