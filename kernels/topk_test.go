package kernels_test

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
)

func TestTopKIsTheHeadOfAStableSort(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		for seed := range testkit.Rounds(200) {
			s := testkit.Seed(t, seed)
			x := testkit.Slice[float32](s, s.Between(0, testkit.Pick(s, 5, 300, 5000)))
			order, kind := make([]int, len(x)), s.IntN(4)
			for i := range x {
				special := testkit.Pick(s, testkit.NaN, -testkit.NaN, testkit.Inf, -testkit.Inf, 0, float32(math.Copysign(0, -1)))
				order[i], x[i] = i, []float32{x[i], float32(int(x[i])), float32(i), special}[kind]
			}
			// cmp puts NaN below all, so it compares the negated values.
			slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(-x[a], -x[b]) })
			got := testkit.Guarded[int](t, min(len(x), s.Between(0, testkit.Pick(s, 3, 50, 6000))), true)
			testkit.Must(t, kernels.TopK(got, x, kernels.Options{}))
			if !slices.Equal(got, order[:len(got)]) {
				t.Fatalf("seed %d: got %v, want %v", seed, got, order[:len(got)])
			}
		}
	})
}

func TestTopKChecksAndAllocatesNothing(t *testing.T) {
	indices, x := make([]int, 3), make([]float32, 1000)
	testkit.Refused(t, kernels.TopK(indices, x[:2], kernels.Options{}), "indices has 3 elements, but x only 2")
	testkit.Refused(t, kernels.TopK(indices, x, kernels.Options{Threads: -1}), "Threads")
	testkit.NoAllocs(t, func() error { return kernels.TopK(indices, x, kernels.Options{}) })
}
