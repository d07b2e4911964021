package kernels_test

import (
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
)

// adamSteps takes a few steps on guarded memory, and returns the parameters beside the reference's.
func adamSteps(t *testing.T, seed, threads int) (w []float32, want []float64) {
	s := testkit.Seed(t, seed)
	n, first, size := testkit.Pick(s, 0, 1, 37, s.Between(1, 100), 25000), testkit.Pick(s, 1, 1, 500, math.MaxInt32-9), testkit.Pick[float32](s, 1, 1e-8, 1e6)
	opts, settings := kernels.AdamWOptions{Threads: threads}, reference.AdamW{Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8}
	if s.Chance(2) {
		settings = reference.AdamW{Beta1: testkit.Pick(s, 0, 0.8), Beta2: 0.98, Epsilon: 1e-6, Decay: 0.1}
		opts.Betas, opts.Epsilon, opts.WeightDecay = kernels.NewBetas(settings.Beta1, settings.Beta2), settings.Epsilon, settings.Decay
	}
	w, mean, square := testkit.Slice[float32](s, n), testkit.Guarded[float32](t, n, true), testkit.Guarded[float32](t, n, false)
	want, states := reference.Widen(w), slices.Repeat([]reference.AdamW{settings}, n)
	for i, rate := range []float64{0, 0.1, 0.3, 0.05} {
		gradient := testkit.Slice[float32](s, n)
		for k := range gradient {
			gradient[k] *= size
			want[k] = states[k].Step(want[k], float64(gradient[k]), first+i, rate)
		}
		testkit.Must(t, kernels.AdamW(w, mean, square, gradient, first+i, rate, opts))
	}
	return w, want
}

func TestAdamW(t *testing.T) {
	testkit.Procs(t, 4)
	testkit.EachBaseISA(t, func(t *testing.T) {
		for seed := range testkit.Rounds(40) {
			w, want := adamSteps(t, seed, 1)
			testkit.Close(t, "w", w, want, 1e-6, 1e-6)
			again, _ := adamSteps(t, seed, 3)
			testkit.SameBits(t, "on threads", again, w)
		}
	})
}

func TestAdamWForgetsTinyMomentsAndKeepsNaN(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		w, mean, square := []float32{1, 1, 1}, []float32{-0x1p-120, 0, 0}, []float32{0x1p-120, 0, 0}
		opts := kernels.AdamWOptions{Epsilon: 1e-300}
		testkit.Must(t, kernels.AdamW(w, mean, square, []float32{0, 0, testkit.NaN}, 1, 0.1, opts))
		testkit.SameBits(t, "w", w, []float32{1, 1, testkit.NaN})
		testkit.SameBits(t, "the moments", slices.Concat(mean, square), []float32{0, 0, testkit.NaN, 0, 0, testkit.NaN})
	})
}

// clipped clips gradients of the given size, and returns them before and after.
func clipped(t *testing.T, size float32, limit float64, threads int) (before, after []float32, norm float64) {
	s := testkit.Seed(t, 1)
	var gradients [][]float32
	for _, n := range []int{5, 0, 300000, 77} {
		g := testkit.Slice[float32](s, n)
		testkit.Must(t, kernels.Scale(asRow(g), asRow(g), size, kernels.Options{}))
		gradients = append(gradients, g)
	}
	before = slices.Concat(gradients...)
	norm, err := kernels.ClipNorm(gradients, limit, kernels.Options{Threads: threads})
	testkit.Must(t, err)
	return before, slices.Concat(gradients...), norm
}

func TestClipNorm(t *testing.T) {
	testkit.Procs(t, 4)
	testkit.EachBaseISA(t, func(t *testing.T) {
		for _, c := range [][2]float64{{1, 1}, {1, 1000}, {1, math.Inf(1)}, {0, 1}, {1e30, 1}, {1e37, 1e9}, {1e-30, 1e-29}} {
			before, after, norm := clipped(t, float32(c[0]), c[1], 1)
			want := reference.Widen(before)
			squares, _ := reference.SumOfProducts(want, want)
			if !(math.Abs(norm-math.Sqrt(squares)) <= 1e-6*norm) {
				t.Errorf("the norm is %g, want %g", norm, math.Sqrt(squares))
			}
			for i := range want {
				want[i] *= min(c[1]/norm, 1)
			}
			testkit.Close(t, "the gradients", after, want, 0, 2e-7)
			if _, _, again := clipped(t, float32(c[0]), c[1], 3); again != norm {
				t.Errorf("the norm is %v on threads, and %v on one", again, norm)
			}
		}
		for _, bad := range []float32{testkit.NaN, testkit.Inf} {
			g := []float32{3, bad, 4}
			norm, err := kernels.ClipNorm([][]float32{g[:1], g[1:]}, 1, kernels.Options{})
			testkit.Must(t, err)
			testkit.SameBits(t, "the gradients and their norm", append(g, float32(norm)), []float32{3, bad, 4, bad})
		}
	})
}

func TestOptimizerDigests(t *testing.T) {
	testkit.Digests(t, "optimizer", func(t *testing.T, record func(string, []float32)) {
		var all []float32
		for seed := range 8 {
			w, _ := adamSteps(t, seed, 0)
			all = append(all, w...)
		}
		record("AdamW", all)
		_, usual, _ := clipped(t, 1, 1, 0)
		_, huge, _ := clipped(t, 1e30, 1, 0)
		record("ClipNorm", append(usual, huge...))
	})
}

func TestAnUpdateAllocatesNothing(t *testing.T) {
	s := testkit.Seed(t, 1)
	w, state := cloned(testkit.Matrix[float32](s, 300, 200)), zeroMatrix(2, 60000)
	gradients, panels := [][]float32{testkit.Slice[float32](s, 60000), testkit.Slice[float32](s, 9)}, packed(t, w)
	testkit.NoAllocs(t, func() error { return errorOf(kernels.ClipNorm(gradients, 1, kernels.Options{})) })
	testkit.NoAllocs(t, func() error {
		return kernels.AdamW(w.Data, state.Row(0), state.Row(1), gradients[0], 1, 0.1, kernels.AdamWOptions{})
	})
	testkit.NoAllocs(t, func() error { return kernels.PackRows(panels, 0, w) })
	testkit.SameBits(t, "the packed weights", readBack(t, panels), w.Data)
}

func TestOptimizerRefuses(t *testing.T) {
	all := testkit.Matrix[float32](testkit.Seed(t, 1), 4, 6)
	unchanged(t, all)
	w, mean, square, g, none := all.Row(0), all.Row(1), all.Row(2), all.Row(3), kernels.AdamWOptions{}
	testkit.Refused(t, kernels.AdamW(w, mean[:5], square, g, 1, 1, none), "AdamW", "5, 6 and 6", "has 6")
	testkit.Refused(t, kernels.AdamW(w, mean, nil, g, 1, 1, none), "6, 0 and 6")
	testkit.Refused(t, kernels.AdamW(w, mean, square, g[:1], 1, 1, none), "6, 6 and 1")
	testkit.Refused(t, kernels.AdamW(w, mean, mean, g, 1, 1, none), "mean overlaps square")
	testkit.Refused(t, kernels.AdamW(w, mean, square, w, 1, 1, none), "w overlaps gradient")
	testkit.Refused(t, kernels.AdamW(w, mean, square, g, 0, 1, none), "step is 0", "from 1")
	testkit.Refused(t, kernels.AdamW(w, mean, square, g, 1, math.NaN(), none), "rate is NaN")
	for phrase, opts := range map[string]kernels.AdamWOptions{
		"WeightDecay is -1": {WeightDecay: -1}, "Epsilon is +Inf": {Epsilon: math.Inf(1)}, "Threads is -1": {Threads: -1},
		"Betas is 0.9 and 1": {Betas: kernels.NewBetas(0.9, 1)}, "Betas is NaN and 0": {Betas: kernels.NewBetas(math.NaN(), 0)},
	} {
		testkit.Refused(t, kernels.AdamW(w, mean, square, g, 1, 1, opts), phrase)
	}

	testkit.Refused(t, errorOf(kernels.ClipNorm([][]float32{g[5:], w, g}, 1, kernels.Options{})), "clip norm", "gradients[0] overlaps gradients[2]")
	testkit.Refused(t, errorOf(kernels.ClipNorm([][]float32{g}, 0, kernels.Options{})), "limit is 0")
	testkit.Refused(t, errorOf(kernels.ClipNorm([][]float32{g}, math.NaN(), kernels.Options{})), "limit is NaN")
	testkit.Refused(t, errorOf(kernels.ClipNorm([][]float32{g}, 1, kernels.Options{Threads: -1})), "Threads")
}
