package kernels_test

import (
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func isSubnormal(x float32) bool { return x != 0 && math.Abs(float64(x)) < 0x1p-126 }

// Only some processors are slow on subnormal numbers, so these tests show by the bits that none is multiplied.
func TestLinearMultipliesNoSubnormalWeight(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		subnormalWeights[float32](t, 512, 512)
		subnormalWeights[float32](t, 3, 2100)
		subnormalWeights[tensor.BFloat16](t, 35, 301)
	})
}

func subnormalWeights[T tensor.Float](t *testing.T, rows, cols int) {
	s := testkit.Seed(t, rows)
	w, zeroed := tensor.RowMajor(make([]T, rows*cols), rows, cols), tensor.RowMajor(make([]T, rows*cols), rows, cols)
	for i := range w.Data {
		if s.Chance(100) || i == len(w.Data)-1 {
			w.Data[i] = testkit.Round[T](testkit.Pick[float32](s, 1e-40, -1e-40, 1.1e-38))
		} else { // small enough for a subnormal neighbour to show
			w.Data[i] = testkit.Round[T](testkit.Pick[float32](s, 0, 0x1p-126, -3e-38))
			zeroed.Data[i] = w.Data[i]
		}
	}
	x := tensor.RepeatRow(slices.Repeat([]float32{1e30}, cols), 7)
	ids := s.Perm(rows)
	packed, err := kernels.NewWeights[T](rows, cols)
	testkit.Must(t, err)
	var products [2][]float32
	for i, source := range []tensor.Matrix[T]{w, zeroed} { // the second must leave no trace of the first
		testkit.Must(t, kernels.PackRows(packed, 0, source))
		products[i] = make([]float32, x.Rows*rows)
		testkit.Must(t, kernels.Linear(tensor.RowMajor(products[i], x.Rows, rows), x, packed, kernels.LinearOptions{}))
		embedded := tensor.RowMajor(make([]float32, rows*cols), rows, cols)
		testkit.Must(t, kernels.Embed(embedded, packed, ids, kernels.Options{}))
		for r, id := range ids {
			testkit.Close(t, "the embedding", embedded.Row(r), reference.Widen(source.Row(id)), 0, 0)
		}
	}
	testkit.SameBits(t, "the product", products[0], products[1])
	if !slices.ContainsFunc(products[1], func(x float32) bool { return x != 0 }) {
		t.Error("the smallest normal weights were dropped too")
	}
}

// The best key's value is 0, so the result is the other keys' weights times their values.
func TestAttentionMakesNoSubnormalProduct(t *testing.T) {
	eachPath(t, func(t *testing.T) {
		for gap := range 110 {
			for _, value := range []float32{1e-9, 0x1p-62} {
				for _, others := range []int{1, 128} { // in the best key's block, and in the one before
					out, k, v := tokens(0), slices.Repeat([]float32{float32(-gap)}, others), slices.Repeat([]float32{value}, others)
					testkit.Must(t, kernels.Attention(out, tokens(1), tokens(append(k, 0)...), tokens(append(v, 0)...), kernels.AttentionOptions{}))
					if got := out.Data[0]; isSubnormal(got) || (got == 0) != (gap >= 45) {
						t.Fatalf("%d keys that are %d below the best with the value %g, give %g", others, gap, value, got)
					}
				}
			}
		}
	})
}
