package pool_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	driver "github.com/heed/heed/internal/driver/pool"
	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/pool"
	"github.com/heed/heed/tensor"
)

type matrix = tensor.Matrix[float32]

var (
	nan, inf = testkit.NaN, testkit.Inf
	minus0   = float32(math.Copysign(0, -1))
)

// A problem is one sequence, with everything that the functions take besides.
type problem struct {
	testkit.Source
	t                       *testing.T
	tokens, channels, heads int
	window, segments        int
	ids                     []int
	mask                    []bool // never nil, unlike opts.Mask
	opts                    pool.Options
}

func randomProblem(t *testing.T, seed int) problem {
	p := problem{Source: testkit.Seed(t, seed), t: t}
	p.tokens, p.heads = p.Between(0, 24), p.Between(1, 3)
	p.channels = p.heads * p.Between(1, 24)
	switch p.IntN(12) {
	case 0:
		p.tokens, p.channels = p.Between(30, 45), 6*p.Between(171, 180)
	case 2, 3, 4:
		p.channels = p.heads * 16 * p.Between(1, 2)
	case 1:
		p.tokens, p.channels = p.Between(500, 600), p.heads
	}
	p.window = testkit.Pick(p.Source, 3, p.Between(1, 5), p.Between(6, 12), p.Between(6, 30), p.Between(1, 2*p.tokens+2), math.MaxInt)
	p.segments = testkit.Pick(p.Source, 1, 4, 2*p.tokens+1)
	padded, rarity := p.Chance(2), testkit.Pick(p.Source, 2, 15)
	for range p.tokens {
		p.ids, p.mask = append(p.ids, p.IntN(p.segments)), append(p.mask, !padded || !p.Chance(rarity))
	}
	if p.Chance(2) {
		slices.Sort(p.ids)
	}
	if p.opts.Threads = p.Between(0, 3); padded {
		p.opts.Mask = p.mask
	}
	return p
}

// input returns a sequence whose padding is NaN, with some of the special values among the rest.
func (p problem) input(special ...float32) matrix {
	x := testkit.Matrix[float32](p.Source, p.tokens, p.channels)
	for token := range p.tokens {
		if len(special) > 0 && p.Chance(4) {
			x.Row(token)[p.IntN(p.channels)] = testkit.Pick(p.Source, special...)
		}
		if !p.mask[token] {
			copy(x.Row(token), slices.Repeat([]float32{nan}, p.channels))
		}
	}
	return x
}

// output returns the rows that call writes, without gaps.
func (p problem) output(rows int, call func(out matrix) error) []float32 {
	out := testkit.Matrix[float32](p.Source, rows, p.channels)
	testkit.OnlyWrites(p.t, out.SplitHeads(1), func() error { return call(out) })
	return testkit.Flat(out.SplitHeads(1))
}

// maybeInPlace returns x, or for some seeds out with x's values.
func (p problem) maybeInPlace(out, x matrix) matrix {
	if p.Chance(2) {
		return x
	}
	for token := range x.Rows {
		copy(out.Row(token), x.Row(token))
	}
	return out
}

func fuzz(f *testing.F, test func(t *testing.T, p problem)) {
	for seed := range testkit.Rounds(150) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.EachBaseISA(t, func(t *testing.T) { test(t, randomProblem(t, seed)) })
	})
}

func FuzzMaxima(f *testing.F) {
	streamSmallOutputs(f)
	fuzz(f, func(t *testing.T, p problem) {
		x := p.input(nan, inf, -inf, 0, minus0)
		values := reference.Sequence(x)
		expect := func(what string, rows int, call func(out matrix) error, pooled func(row, token int) bool) {
			var want []float32
			for row := range rows {
				for _, v := range reference.MaxOver(values, p.channels, func(token int) bool { return p.mask[token] && pooled(row, token) }) {
					want = append(want, float32(v))
				}
			}
			testkit.SameBits(t, what, p.output(rows, call), want)
		}
		expect(fmt.Sprint("local max of ", p.window), p.tokens,
			func(out matrix) error { return pool.LocalMax(out, x, p.window, p.opts) },
			func(row, token int) bool { return reference.InWindow(token, row, p.window) })
		expect("segment max", p.segments,
			func(out matrix) error { return pool.SegmentMax(out, x, p.ids, p.opts) },
			func(row, token int) bool { return p.ids[token] == row })
		for token := range p.ids {
			p.ids[token] *= math.MaxInt / p.segments
		}
		expect("segment max per token", p.tokens,
			func(out matrix) error { return pool.SegmentMaxPerToken(out, p.maybeInPlace(out, x), p.ids, p.opts) },
			func(row, token int) bool { return p.ids[token] == p.ids[row] })
	})
}

// mixed is a problem's inputs to Mix, and the results of the functions that round.
type mixed struct {
	in                pool.Projections
	special           []bool
	mean, global, out []float32
}

func (p problem) mix(k matrix) mixed {
	m := mixed{special: make([]bool, p.tokens), in: pool.Projections{
		Q: p.input(), K: k, Gate: p.input(nan), Segment: p.input(-inf, -2e4), Local: p.input(nan, -2e4),
	}}
	opts := pool.MixOptions{Window: p.window, Mask: p.opts.Mask, Threads: p.opts.Threads}
	if p.Chance(2) {
		for token := range m.special {
			m.special[token] = p.Chance(4)
		}
		opts.Special = m.special
	}
	m.mean = p.output(1, func(out matrix) error { return pool.Mean(out.Row(0), m.in.Q, p.opts) })
	m.global = p.output(1, func(out matrix) error { return pool.Global(out.Row(0), m.in.Q, m.in.K, p.heads, p.opts) })
	m.out = p.output(p.tokens, func(out matrix) error {
		in := m.in
		in.Q = p.maybeInPlace(out, in.Q)
		return pool.Mix(out, in, p.heads, p.ids, opts)
	})
	return m
}

func FuzzMix(f *testing.F) {
	fuzz(f, func(t *testing.T, p problem) {
		m := p.mix(p.input())
		q, k := reference.Sequence(m.in.Q), reference.Sequence(m.in.K)
		want := reference.PoNet{
			Global: reference.GlobalPool(q, k, p.channels, p.heads, p.mask),
			Gate:   reference.Sequence(m.in.Gate), Segment: reference.Sequence(m.in.Segment), Local: reference.Sequence(m.in.Local),
			Segments: p.ids, Mask: p.mask, Special: m.special, Window: p.window,
		}
		testkit.Close(t, "mean", m.mean, reference.Mean(q, p.channels, p.mask), 5e-7, 0)
		testkit.Close(t, "global", m.global, want.Global, 5e-6, 0)
		for token := range p.tokens {
			testkit.Close(t, fmt.Sprint("mix of token ", token), m.out[token*p.channels:][:p.channels], want.Mix(token), 2e-5, 1e-5)
		}
	})
}

func TestDigests(t *testing.T) {
	testkit.Digests(t, "pool", func(t *testing.T, record func(string, []float32)) {
		for seed := range 24 {
			p := randomProblem(t, seed)
			m := p.mix(matrix{Data: make([]float32, p.channels), Rows: p.tokens, Cols: p.channels}) // attention has its own digests
			record(fmt.Sprintf("seed %d, %d × %d", seed, p.tokens, p.channels), slices.Concat(m.mean, m.out))
		}
	})
}

func TestNaNAndZerosInMaxima(t *testing.T) {
	const channels = 17
	wide := func(values []float32) (x []float32) {
		for _, v := range values {
			x = append(x, slices.Repeat([]float32{v}, channels)...)
		}
		return x
	}
	testkit.EachBaseISA(t, func(t *testing.T) {
		for _, c := range []struct {
			x    []float32
			want float32
		}{
			{[]float32{nan, 0}, nan}, {[]float32{0, nan}, nan}, {[]float32{1, nan, 3}, nan},
			{[]float32{minus0, 0}, 0}, {[]float32{0, minus0}, 0}, {[]float32{minus0, -1}, minus0},
		} {
			x := tensor.RowMajor(wide(c.x), len(c.x), channels)
			out, want := tensor.RowMajor(wide(c.x), len(c.x), channels), slices.Repeat([]float32{c.want}, len(x.Data))
			testkit.Must(t, pool.LocalMax(out, x, 3, pool.Options{}))
			testkit.SameBits(t, fmt.Sprint("local max of ", c.x), out.Data, want)
			testkit.Must(t, pool.SegmentMaxPerToken(x, x, make([]int, x.Rows), pool.Options{}))
			testkit.SameBits(t, fmt.Sprint("segment max of ", c.x), x.Data, want)
		}
	})
}

func TestMeanOfLongSequences(t *testing.T) {
	tokens := testkit.Rounds(300_000)
	testkit.EachBaseISA(t, func(t *testing.T) {
		x, got := testkit.Matrix[float32](testkit.Seed(t, 1), tokens, 2), make([]float32, 2)
		for token := range tokens {
			x.Row(token)[0] += 1000
			x.Row(token)[1] = 0.1
		}
		testkit.Must(t, pool.Mean(got, x, pool.Options{}))
		testkit.Close(t, "mean", got, reference.Mean(reference.Sequence(x), 2, slices.Repeat([]bool{true}, tokens)), 0, 1e-6)
	})
}

func TestMeanOfRepeatedRow(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		row, got, want := testkit.Slice[float32](testkit.Seed(t, 2), 9), make([]float32, 9), make([]float32, 9)
		for _, tokens := range []int{1, 3, 64, 65, 128, 4099} {
			testkit.Must(t, pool.Mean(got, matrix{Data: row, Rows: tokens, Cols: 9}, pool.Options{}))
			testkit.Must(t, pool.Mean(want, tensor.RowMajor(slices.Repeat(row, tokens), tokens, 9), pool.Options{}))
			testkit.SameBits(t, fmt.Sprint("mean of ", tokens), got, want)
		}
		testkit.Must(t, pool.Mean(got, matrix{Data: row, Rows: math.MaxInt / 9, Cols: 9}, pool.Options{}))
		testkit.Close(t, "mean of very many", got, row, 0, 1e-5)
	})
}

// wideProblem is large enough for several threads.
func wideProblem(t *testing.T, segments int) (problem, pool.Projections) {
	p := problem{Source: testkit.Seed(t, 3), t: t, tokens: 450, channels: 520}
	p.ids, p.mask = make([]int, p.tokens), slices.Repeat([]bool{true}, p.tokens)
	testkit.Must(t, pool.SplitEvenly(p.ids, segments))
	x := p.input()
	return p, pool.Projections{Q: x, K: x, Gate: x, Segment: x, Local: x}
}

func TestThreadsAndPaddingChangeNothing(t *testing.T) {
	testkit.Procs(t, 7)
	testkit.EachBaseISA(t, func(t *testing.T) {
		p, in := wideProblem(t, 2)
		out := [2]matrix{tensor.RowMajor(make([]float32, p.tokens*p.channels), p.tokens, p.channels), p.input()}
		for _, window := range []int{3, 301} {
			for i, threads := range []int{1, 7} {
				testkit.Must(t, pool.Mix(out[i], in, 4, p.ids, pool.MixOptions{Window: window, Threads: threads}))
			}
			testkit.SameBits(t, "mix", testkit.Flat(out[1].SplitHeads(1)), out[0].Data)
		}
		clear(p.mask[:77])
		testkit.Must(t, pool.Mean(out[0].Row(0), in.Q, pool.Options{Mask: p.mask}))
		testkit.Must(t, pool.Mean(out[1].Row(0), in.Q.SliceRows(77, p.tokens), pool.Options{}))
		testkit.SameBits(t, "mean", out[0].Row(0), out[1].Row(0))
	})
}

func TestStreamedOutputs(t *testing.T) {
	const tokens, channels = 80, 1056
	testkit.Procs(t, 4)
	testkit.EachBaseISA(t, func(t *testing.T) {
		x, ids := tensor.RowMajor(testkit.Slice[float32](testkit.Seed(t, 4), tokens*channels), tokens, channels), make([]int, tokens)
		testkit.Must(t, pool.SplitEvenly(ids, 5))
		results := func() (all []float32) {
			out := tensor.RowMajor(testkit.Guarded[float32](t, tokens*channels, true), tokens, channels)
			for window := 1; window <= 5; window++ {
				testkit.Must(t, pool.LocalMax(out, x, window, pool.Options{}))
				all = append(all, out.Data...)
			}
			testkit.Must(t, pool.SegmentMaxPerToken(out, x, ids, pool.Options{}))
			return append(all, out.Data...)
		}
		cached := results()
		streamSmallOutputs(t)
		testkit.SameBits(t, "maxima", results(), cached)
	})
}

func TestNoAllocations(t *testing.T) {
	p, in := wideProblem(t, 20)
	slices.Reverse(p.ids)
	out := p.input()
	for _, opts := range []pool.Options{{Threads: 1}, {Threads: 4, Mask: p.mask}} {
		testkit.NoAllocs(t, func() error { return pool.LocalMax(out, in.Q, 9, opts) })
		testkit.NoAllocs(t, func() error { return pool.SegmentMax(out, in.Q, p.ids, opts) })
		testkit.NoAllocs(t, func() error { return pool.SegmentMaxPerToken(out, in.Q, p.ids, opts) })
		testkit.NoAllocs(t, func() error { return pool.Mean(out.Row(0), in.Q, opts) })
		testkit.NoAllocs(t, func() error { return pool.Global(out.Row(0), in.Q, in.K, 4, opts) })
		testkit.NoAllocs(t, func() error {
			return pool.Mix(out, in, 4, p.ids, pool.MixOptions{Mask: opts.Mask, Threads: opts.Threads})
		})
	}
}

// streamSmallOutputs sends outputs of any size down the path for large ones, until t ends.
func streamSmallOutputs(t testing.TB) {
	previous := driver.LeastStreamed
	driver.LeastStreamed = 0
	t.Cleanup(func() { driver.LeastStreamed = previous })
}
