package kernels_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// A recurrence is a random problem with a state for each of three sequences.
type recurrence struct {
	bounds    []int
	stateSize int
	out       tensor.View[float32]
	call      func(first, end int, states [][]float32, bounds []int, threads int) error
	want      func(first, end int) []float64 // token by token
}

func threeSequences(s testkit.Source) (bounds []int, tokens int) {
	bounds = []int{0}
	for range 3 {
		tokens += testkit.Pick(s, 0, 1, 2, 7, 70)
		bounds = append(bounds, tokens)
	}
	return bounds, tokens
}

func randomCausalConv(s testkit.Source) (r recurrence) {
	bounds, tokens := threeSequences(s)
	channels, taps := testkit.Pick(s, 1, 19, 100, 1030), testkit.Pick(s, 1, 3, 4, 4, 40)
	x, out, weights := testkit.Matrix[float32](s, tokens, channels), testkit.Matrix[float32](s, tokens, channels), testkit.Matrix[float32](s, taps, channels)
	opts := kernels.CausalConvOptions{Bias: testkit.Pick(s, nil, testkit.Slice[float32](s, channels)), Activation: testkit.Pick(s, kernels.Identity, kernels.SiLU)}
	return recurrence{bounds, (taps - 1) * channels, out.SplitHeads(1), func(first, end int, states [][]float32, bounds []int, threads int) error {
		opts.Bounds, opts.Threads = bounds, threads
		return kernels.CausalConv(out.SliceRows(first, end), x.SliceRows(first, end), weights, states, opts)
	}, func(first, end int) (want []float64) {
		rows, ofTaps := rowsOf(x.SliceRows(first, end)), rowsOf(weights)
		for t := range rows {
			want = append(want, reference.Activate(opts.Activation.String(), reference.CausalConv(rows[:t+1], ofTaps, reference.Widen(opts.Bias)))...)
		}
		return want
	}}
}

func randomDeltaRule(s testkit.Source) recurrence {
	bounds, tokens := threeSequences(s)
	keyHeads, group, dim, valueDim := s.Between(1, 2), s.Between(1, 2), testkit.Pick(s, 1, 7, 32), testkit.Pick(s, 1, 16, 37, 70, 128)
	heads := keyHeads * group
	q, k := testkit.View[float32](s, 1, keyHeads, tokens, dim), testkit.View[float32](s, 1, keyHeads, tokens, dim)
	v, out := testkit.View[float32](s, 1, heads, tokens, valueDim), testkit.View[float32](s, 1, heads, tokens, valueDim)
	logDecay, beta := testkit.Matrix[float32](s, tokens, heads), testkit.Matrix[float32](s, tokens, heads)
	for t := range tokens {
		for h := range heads {
			logDecay.Row(t)[h], beta.Row(t)[h] = testkit.Pick(s, 0, -s.Float32(), -s.Float32(), -200), s.Float32()
		}
	}
	testkit.EachRow(k, func(row []float32, _, _, _ int) { // short keys keep the state bounded
		for i := range row {
			row[i] = float32(s.Between(-8, 8)) / 8 / float32(dim/4+1)
		}
	})
	return recurrence{bounds, heads * dim * valueDim, out, func(first, end int, states [][]float32, bounds []int, threads int) error {
		return kernels.GatedDeltaRule(out.SliceTokens(first, end), q.SliceTokens(first, end), k.SliceTokens(first, end), v.SliceTokens(first, end),
			logDecay.SliceRows(first, end), beta.SliceRows(first, end), states, kernels.DeltaOptions{Bounds: bounds, Threads: threads})
	}, func(first, end int) (want []float64) {
		for h := range heads {
			state := slices.Collect(slices.Chunk(make([]float64, dim*valueDim), valueDim))
			for t := first; t < end; t++ {
				for _, y := range reference.DeltaStep(state, reference.Widen(q.Row(0, h/group, t)), reference.Widen(k.Row(0, h/group, t)),
					reference.Widen(v.Row(0, h, t)), float64(logDecay.Row(t)[h]), float64(beta.Row(t)[h])) {
					want = append(want, y/math.Sqrt(float64(dim)))
				}
			}
		}
		return want
	}}
}

// together runs all sequences in one call, from states of zero.
func (r recurrence) together(t *testing.T) (out []float32, states [][]float32) {
	for i := range 3 {
		states = append(states, testkit.Guarded[float32](t, r.stateSize, i%2 == 0))
		clear(states[i])
	}
	testkit.OnlyWrites(t, r.out, func() error { return r.call(0, r.bounds[3], states, r.bounds, 0) })
	return testkit.Flat(r.out), states
}

func TestRecurrencesMatchTheReferenceInAnyCut(t *testing.T) {
	testkit.Procs(t, 4)
	testkit.EachBaseISA(t, func(t *testing.T) {
		for seed := range testkit.Rounds(60) {
			s := testkit.Seed(t, seed)
			r := []func(testkit.Source) recurrence{randomCausalConv, randomDeltaRule}[seed%2](s)
			whole, states := r.together(t)
			for i, want := range states {
				first, end, state := r.bounds[i], r.bounds[i+1], make([]float32, r.stateSize)
				testkit.Close(t, fmt.Sprint("seed ", seed), testkit.Flat(r.out.SliceTokens(first, end)), r.want(first, end), 1e-5, 1e-5)
				for first < end {
					next := min(first+testkit.Pick(s, 0, 1, 2, 9), end)
					testkit.Must(t, r.call(first, next, [][]float32{state}, nil, 1))
					first = next
				}
				testkit.SameBits(t, "the state", state, want)
			}
			testkit.SameBits(t, "in pieces", testkit.Flat(r.out), whole)
		}
	})
}

func TestRecurrenceDigests(t *testing.T) {
	testkit.Digests(t, "recurrence", func(t *testing.T, record func(string, []float32)) {
		for seed := range 8 {
			convolved, _ := randomCausalConv(testkit.Seed(t, seed)).together(t)
			out, states := randomDeltaRule(testkit.Seed(t, seed)).together(t)
			record(fmt.Sprint(seed, ": causal convolution"), convolved)
			record(fmt.Sprint(seed, ": delta rule"), slices.Concat(out, slices.Concat(states...)))
		}
	})
}

func TestRecurrencesRefuseAndAllocateNothing(t *testing.T) {
	s := testkit.Seed(t, 1)
	out, x, weights := testkit.Matrix[float32](s, 6, 4), testkit.Matrix[float32](s, 6, 4), testkit.Matrix[float32](s, 3, 4)
	gates, one := testkit.Matrix[float32](s, 6, 2), [][]float32{make([]float32, 8)}
	for _, call := range []func(states [][]float32, bounds ...int) error{
		func(states [][]float32, bounds ...int) error {
			return kernels.CausalConv(out, x, weights, states, kernels.CausalConvOptions{Bounds: bounds})
		},
		func(states [][]float32, bounds ...int) error {
			heads := x.SplitHeads(2)
			return kernels.GatedDeltaRule(out.SplitHeads(2), heads, heads, heads, gates, gates, states, kernels.DeltaOptions{Bounds: bounds})
		},
	} {
		testkit.NoAllocs(t, func() error { return call(one) })
		testkit.Refused(t, call(nil), "one state")
		testkit.Refused(t, call([][]float32{one[0][1:]}), "states[0] has 7 numbers, but needs 8")
		testkit.Refused(t, call([][]float32{x.Data[:8]}), "a state")
		testkit.Refused(t, call(one, 0, 2, 6), "3 boundaries")
		testkit.Refused(t, call(one, 0, 5), "6 tokens")
		testkit.Refused(t, call([][]float32{one[0], one[0]}, 0, 2, 6), "states[0] overlaps states[1]")
	}
	testkit.Refused(t, kernels.CausalConv(x, x, weights, one, kernels.CausalConvOptions{}), "out", "x")
	testkit.Refused(t, kernels.CausalConv(out, x, weights.SliceCols(0, 3), one, kernels.CausalConvOptions{}), "3 × 3")
	testkit.Refused(t, kernels.GatedDeltaRule(out.SplitHeads(2), x.SplitHeads(4), x.SplitHeads(4), x.SplitHeads(2), gates, gates, one, kernels.DeltaOptions{}), "4 heads")
}
