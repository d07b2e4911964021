package kernels_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
)

func dotOf(t *testing.T, x, y []float32, threads int) []float32 {
	sum, err := kernels.Dot(x, y, kernels.Options{Threads: threads})
	testkit.Must(t, err)
	return []float32{sum}
}

func checkArgmax(t *testing.T, x []float32, want int) {
	t.Helper()
	if got, err := kernels.Argmax(x, kernels.Options{}); got != want || err != nil {
		t.Fatalf("argmax of %d values is %d with error %v, want %d", len(x), got, err, want)
	}
}

func FuzzDotAndAxpy(f *testing.F) {
	for seed := range testkit.Rounds(200) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.EachBaseISA(t, func(t *testing.T) {
			s := testkit.Seed(t, seed)
			n, alpha := s.Between(0, 200)+testkit.Pick(s, 0, 0, 0, 16300), s.Normal()
			x, y := testkit.Slice[float32](s, n), testkit.Slice[float32](s, n)
			sprinkleSpecials(s, asRow(x))
			sum, axpy := 0.0, make([]float64, n)
			for i := range x {
				sum += float64(x[i]) * float64(y[i])
				axpy[i] = float64(y[i]) + float64(alpha)*float64(x[i])
			}
			testkit.Close(t, "dot", dotOf(t, x, y, 0), []float64{sum}, 2e-6*math.Sqrt(float64(n)), 2e-7)
			testkit.Must(t, kernels.Axpy(y, x, alpha, kernels.Options{}))
			testkit.Close(t, "axpy", y, axpy, 5e-7, 2e-7)
		})
	})
}

func FuzzArgmax(f *testing.F) {
	for seed := range testkit.Rounds(300) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.EachBaseISA(t, func(t *testing.T) {
			s := testkit.Seed(t, seed)
			x := testkit.Slice[float32](s, s.Between(1, 150)+testkit.Pick(s, 0, 0, 0, 16300))
			for i := range x {
				x[i] -= 10 // so that a lane of zero past the end would win
			}
			for range s.IntN(6) {
				x[s.IntN(len(x))] = testkit.Pick(s, -1, -1, -1, 0, math.Float32frombits(1<<31), testkit.Inf, -testkit.Inf, testkit.NaN)
			}
			want := slices.IndexFunc(x, func(v float32) bool { return math.IsNaN(float64(v)) })
			if want < 0 {
				want = slices.Index(x, slices.Max(x))
			}
			checkArgmax(t, x, want)
		})
	})
}

func TestArgmaxEdges(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		checkArgmax(t, nil, -1)
		checkArgmax(t, slices.Repeat([]float32{-testkit.Inf}, 9000), 0)
		checkArgmax(t, []float32{-1, math.Float32frombits(1 << 31), 0}, 1)
		checkArgmax(t, []float32{testkit.Inf, -testkit.Inf, testkit.NaN, testkit.NaN}, 2)
	})
}

func TestLongReductions(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes millions of values to fill more than one round of blocks")
	}
	testkit.Procs(t, 4)
	s := testkit.Seed(t, 1)
	x, squares := slices.Repeat(testkit.Slice[float32](s, 100_003), 90), 0.0
	x[len(x)-5] = 100
	for _, v := range x {
		squares += float64(v) * float64(v)
	}
	testkit.EachBaseISA(t, func(t *testing.T) {
		testkit.Close(t, "dot", dotOf(t, x, x, 1), []float64{squares}, 0, 5e-7)
		testkit.SameBits(t, "dot on threads", dotOf(t, x, x, 7), dotOf(t, x, x, 1))
		checkArgmax(t, x, len(x)-5)
	})
}

func TestDotDigests(t *testing.T) {
	testkit.Digests(t, "dot", func(t *testing.T, record func(string, []float32)) {
		x := testkit.Slice[float32](testkit.Seed(t, 1), 10_000)
		for _, n := range []int{1, 15, 16, 47, 64, 65, 127, 1000, 9000} {
			record(fmt.Sprint(n, " values"), dotOf(t, x[:n], x[len(x)-n:], 0))
		}
	})
}

func TestVectorContract(t *testing.T) {
	x := make([]float32, 1<<18)
	dot := func(y []float32, threads int) error {
		_, err := kernels.Dot(x, y, kernels.Options{Threads: threads})
		return err
	}
	argmax := func(threads int) error {
		_, err := kernels.Argmax(x, kernels.Options{Threads: threads})
		return err
	}
	testkit.Refused(t, dot(x[:3], 0), "dot: y has 3 elements")
	testkit.Refused(t, dot(x, -1), "dot: option Threads")
	testkit.Refused(t, kernels.Axpy(x[:3], x[3:6], 1, kernels.Options{Threads: -1}), "axpy: option Threads")
	testkit.Refused(t, kernels.Axpy(x[2:5], x[:3], 1, kernels.Options{}), "axpy: y overlaps x")
	testkit.Refused(t, argmax(-1), "argmax: option Threads")
	testkit.Refused(t, kernels.Axpy(x[:3], x[3:7], 1, kernels.Options{}), "axpy: y has 3 elements")
	testkit.Refused(t, kernels.Axpy(x[:3], x[1:4], 1, kernels.Options{}), "axpy: y overlaps x")
	testkit.NoAllocs(t, func() error { return dot(x, 4) })
	testkit.NoAllocs(t, func() error { return argmax(4) })
	testkit.NoAllocs(t, func() error { return kernels.Axpy(x, x, 1, kernels.Options{Threads: 4}) })
}
