package kernels_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
)

func normBackwardCase(_ *testing.T, s testkit.Source) layerCase {
	sizes := sizesNear(s, 1<<16, []int{1, 16, 40, 300}, []int{1, 16, 64, 192, 768, 2048})
	return shapedNormCase(s, sizes[0], testkit.Pick(s, 1, 1, 3), sizes[1], s.Chance(2))
}

func shapedNormCase(s testkit.Source, rows, heads, dim int, centred bool) layerCase {
	const epsilon = 0.125
	x, dout := testkit.Matrix[float32](s, rows, heads*dim), testkit.Matrix[float32](s, rows, heads*dim)
	weight := testkit.Slice[float32](s, testkit.Pick(s, dim, heads*dim))
	c := layerCase{inputs: []floats{x, asRow(weight)}, set: 1}
	if centred {
		c.inputs = append(c.inputs, zeroMatrix(1, len(weight)))
	}
	c.loss = func(in [][]float64) (loss float64) {
		for i := 0; i < rows*heads && dim > 0; i++ {
			values, own := rowOf(in[0], i, dim), i%(len(weight)/dim)
			out := reference.RMSNorm(values, rowOf(in[1], own, dim), epsilon)
			if centred {
				out = reference.LayerNorm(values, rowOf(in[1], own, dim), rowOf(in[2], own, dim), epsilon)
			}
			loss += weighted(out, dout.Row(i / heads)[i%heads*dim:][:dim])
		}
		return loss
	}
	c.backward = func(d []floats, threads int) error {
		opts := kernels.NormOptions{Heads: heads, Threads: threads}
		if centred {
			return kernels.LayerNormBackward(d[0], d[1].Row(0), d[2].Row(0), dout, x, weight, epsilon, opts)
		}
		return kernels.RMSNormBackward(d[0], d[1].Row(0), dout, x, weight, epsilon, opts)
	}
	return c
}

func TestNormGradientsOfManyRowsAndHeads(t *testing.T) {
	s := testkit.Seed(t, 1)
	shapedNormCase(s, 17000, 1, 5, true).check(t, s) // more than one round of tasks
	shapedNormCase(s, 2, 140, 8, false).check(t, s)  // more than one batch of heads
}

func TestNormsTakeANilWeightAsOnes(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		for seed := range testkit.Rounds(60) {
			s := testkit.Seed(t, seed)
			rows, heads, dim := s.Between(1, 5), testkit.Pick(s, 1, 3, 140), testkit.Pick(s, 1, 16, 77)
			if heads < 100 && s.Chance(2) {
				dim = testkit.Pick(s, 768, 2048, 5000)
			}
			x, dout, opts := testkit.Matrix[float32](s, rows, heads*dim), testkit.Matrix[float32](s, rows, heads*dim), kernels.NormOptions{Heads: heads}
			bias := testkit.Slice[float32](s, testkit.Pick(s, 0, dim, heads*dim))
			results := func(weight []float32) []float32 {
				out, dbias := zeroMatrix(4*rows, x.Cols), make([]float32, len(bias))
				part := func(i int) floats { return out.SliceRows(i*rows, (i+1)*rows) }
				testkit.Must(t, kernels.LayerNorm(part(0), x, weight, bias, 1e-5, opts))
				testkit.Must(t, kernels.RMSNorm(part(1), x, weight, 1e-5, opts))
				testkit.Must(t, kernels.LayerNormBackward(part(2), nil, dbias, dout, x, weight, 1e-5, opts))
				testkit.Must(t, kernels.RMSNormBackward(part(3), nil, dout, x, weight, 1e-5, opts))
				return append(out.Data, dbias...)
			}
			testkit.SameBits(t, fmt.Sprint("seed ", seed), results(nil), results(slices.Repeat([]float32{1}, max(len(bias), dim))))
		}
	})
}

// Without an epsilon, a norm ignores its input's scale, and LayerNorm its mean too.
func TestNormGradientsAtAnyScale(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		s := testkit.Seed(t, 1)
		x, dout, weight := testkit.Matrix[float32](s, 3, 77), testkit.Matrix[float32](s, 3, 77), testkit.Slice[float32](s, 77)
		gradients := func(scale, mean float32) []float32 {
			moved, dweight := cloned(x), make([]float32, 77)
			for i, value := range moved.Data {
				moved.Data[i] = (float32(math.Round(float64(value)*8)) + mean) * scale
			}
			testkit.Must(t, kernels.LayerNormBackward(moved, dweight, nil, dout, moved, weight, 0, kernels.NormOptions{}))
			testkit.Must(t, kernels.Scale(moved, moved, scale, kernels.Options{}))
			return slices.Concat(moved.Data, dweight)
		}
		want := gradients(1, 0)
		for _, change := range [][2]float32{{0x1p100, 0}, {0x1p-100, 0}, {1, 1e6}, {0x1p90, -1e6}} {
			testkit.Close(t, fmt.Sprint("with scale and mean ", change), gradients(change[0], change[1]), want, 2e-6, 2e-6)
		}
	})
}

func TestNormGradientOfARowSpoilsNoOther(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		s := testkit.Seed(t, 1)
		x, dout, weight, want := testkit.Matrix[float32](s, 3, 21), testkit.Matrix[float32](s, 3, 21), testkit.Slice[float32](s, 21), zeroMatrix(3, 21)
		testkit.Must(t, kernels.RMSNormBackward(want, nil, dout, x, weight, 1e-5, kernels.NormOptions{}))
		x.Row(1)[20] = testkit.NaN
		copy(want.Row(1), slices.Repeat([]float32{testkit.NaN}, 21))
		testkit.Must(t, kernels.RMSNormBackward(dout, nil, dout, x, weight, 1e-5, kernels.NormOptions{}))
		testkit.SameBits(t, "dx, over dout", elementsOf(dout), want.Data)
	})
}

func TestNormGradientsRefuse(t *testing.T) {
	s, opts := testkit.Seed(t, 1), kernels.NormOptions{}
	dx, dout, x, p := testkit.Matrix[float32](s, 1, 8), testkit.Matrix[float32](s, 1, 8), testkit.Matrix[float32](s, 1, 8), testkit.Matrix[float32](s, 3, 8)
	dweight, dbias, weight := p.Row(0), p.Row(1), p.Row(2)
	unchanged(t, dx, dout, x, p)
	testkit.Refused(t, kernels.LayerNormBackward(zeroMatrix(2, 8), dweight, dbias, dout, x, weight, 0, opts), "layer norm backward", "dx is 2 × 8")
	testkit.Refused(t, kernels.LayerNormBackward(dx, dweight, dbias, zeroMatrix(1, 7), x, weight, 0, opts), "dout is 1 × 7")
	testkit.Refused(t, kernels.LayerNormBackward(dx, dweight[:7], dbias, dout, x, weight, 0, opts), "dweight has 7")
	testkit.Refused(t, kernels.LayerNormBackward(dx, dweight, dbias[:7], dout, x, weight, 0, opts), "dbias has 7")
	testkit.Refused(t, kernels.LayerNormBackward(dx, dweight, dweight, dout, x, weight, 0, opts), "dweight overlaps dbias")
	testkit.Refused(t, kernels.RMSNormBackward(dx, weight, dout, x, weight, 0, opts), "RMS norm backward", "dweight overlaps weight")
	testkit.Refused(t, kernels.RMSNormBackward(dx, x.Row(0), dout, x, weight, 0, opts), "dweight overlaps x")
	testkit.Refused(t, kernels.RMSNormBackward(asRow(weight), dweight, dout, x, weight, 0, opts), "dx overlaps weight")
	testkit.Refused(t, kernels.RMSNormBackward(dx, nil, dout, x, weight[:7], 0, opts), "weight has 7")
	testkit.Refused(t, kernels.RMSNormBackward(dx, dweight, dout, x, weight, -1, opts), "epsilon is -1")
	testkit.Refused(t, kernels.RMSNormBackward(dx, dweight, dout, x, weight, 0, kernels.NormOptions{Heads: 3}), "Heads is 3")
	testkit.Refused(t, kernels.RMSNormBackward(dx, dweight, dout, x, weight, 0, kernels.NormOptions{Threads: -1}), "Threads")
}
