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

// activationInputs returns an activation, its input away from ReLU's corner, and a maker of more such matrices.
func activationInputs(s testkit.Source) (kernels.Activation, floats, func() floats) {
	sizes := sizesNear(s, 1<<16, []int{1, 5, 300}, []int{1, 16, 64, 200, 7680})
	another := func() floats { return testkit.Matrix[float32](s, sizes[0], sizes[1]) }
	x := another()
	testkit.EachRow(x.SplitHeads(1), func(row []float32, _, _, _ int) {
		for i, value := range row {
			row[i] += float32(math.Copysign(0x1p-10, float64(value)))
		}
	})
	return kernels.Activation(s.IntN(len(activationBounds))), x, another
}

func activateCase(_ *testing.T, s testkit.Source) layerCase {
	f, x, another := activationInputs(s)
	dout := another()
	return layerCase{
		inputs: []floats{x}, set: 1,
		loss: func(in [][]float64) float64 { return weighted(reference.Activate(f.String(), in[0]), elementsOf(dout)) },
		backward: func(d []floats, threads int) error {
			return kernels.ActivateBackward(d[0], dout, x, f, kernels.Options{Threads: threads})
		},
	}
}

func gatedCase(_ *testing.T, s testkit.Source) layerCase {
	f, gate, another := activationInputs(s)
	x, dout := another(), another()
	return layerCase{
		inputs: []floats{gate, x}, set: 2,
		loss: func(in [][]float64) float64 {
			out := reference.Activate(f.String(), in[0])
			for i := range out {
				out[i] *= in[1][i]
			}
			return weighted(out, elementsOf(dout))
		},
		backward: func(d []floats, threads int) error {
			return kernels.GatedBackward(d[0], d[1], dout, gate, x, f, kernels.Options{Threads: threads})
		},
	}
}

// derivatives returns f′ at each of xs, on which both backward kernels must agree.
func derivatives(t *testing.T, f kernels.Activation, xs ...float32) []float32 {
	ones, plain, gated, values := asRow(slices.Repeat([]float32{1}, len(xs))), zeroMatrix(1, len(xs)), zeroMatrix(1, len(xs)), zeroMatrix(1, len(xs))
	testkit.Must(t, kernels.ActivateBackward(plain, ones, asRow(xs), f, kernels.Options{}))
	testkit.Must(t, kernels.GatedBackward(gated, values, ones, asRow(xs), ones, f, kernels.Options{}))
	testkit.SameBits(t, "the gate's derivatives", gated.Data, plain.Data)
	testkit.SameBits(t, "the gate's values", values.Data, activated(t, f, xs...))
	return plain.Data
}

// TestDerivativeErrors logs the figure of docs/gradients.md.
func TestDerivativeErrors(t *testing.T) {
	xs := floatsBetween(0x1p-12, 80, testkit.Rounds(1<<15))
	for f := kernels.Identity; f <= kernels.Sigmoid; f++ {
		var want []float64
		for _, x := range reference.Widen(xs) {
			want = append(want, reference.SlopeAlong([]float64{1}, []float64{x}, func(at []float64) float64 { return reference.Activate(f.String(), at)[0] }))
		}
		testkit.EachBaseISA(t, func(t *testing.T) {
			worst := 0.0
			for i, slope := range reference.Widen(derivatives(t, f, xs...)) {
				worst = max(worst, math.Abs(slope-want[i])/max(math.Abs(want[i]), 1))
			}
			if t.Logf("%v: %.1e", f, worst); !(worst <= 4e-7) {
				t.Errorf("the derivative of %v is off by %g", f, worst)
			}
		})
	}
}

func TestDerivativesAtTheEdges(t *testing.T) {
	nan, inf := testkit.NaN, testkit.Inf
	xs := slices.Repeat([]float32{-inf, -math.MaxFloat32, 0, math.MaxFloat32, inf, nan}, 15) // through bodies and tails
	testkit.EachBaseISA(t, func(t *testing.T) {
		for f, want := range [][]float32{
			kernels.Identity: {1, 1, 1, 1, 1, 1},
			kernels.ReLU:     {0, 0, 0, 1, 1, nan},
			kernels.GELU:     {0, 0, 0.5, 1, 1, nan},
			kernels.GELUTanh: {0, 0, 0.5, 1, 1, nan},
			kernels.SiLU:     {0, 0, 0.5, 1, 1, nan},
			kernels.Tanh:     {0, 0, 1, 0, 0, nan},
			kernels.Exp:      {0, 0, 1, inf, inf, nan},
			kernels.Sigmoid:  {0, 0, 0.25, 0, 0, nan},
		} {
			testkit.Close(t, fmt.Sprint(kernels.Activation(f)), derivatives(t, kernels.Activation(f), xs...), slices.Repeat(want, 15), 0, 0)
		}
	})
}

func TestActivationGradientsInPlace(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		s, opts := testkit.Seed(t, 1), kernels.Options{}
		fused, dout, want := testkit.Matrix[float32](s, 3, 170), testkit.Matrix[float32](s, 3, 85), zeroMatrix(3, 170)
		gate, x := fused.SliceCols(0, 85), fused.SliceCols(85, 170)
		testkit.Must(t, kernels.GatedBackward(want.SliceCols(0, 85), want.SliceCols(85, 170), dout, gate, x, kernels.SiLU, opts))
		testkit.Must(t, kernels.GatedBackward(gate, x, dout, gate, x, kernels.SiLU, opts))
		testkit.SameBits(t, "over the inputs", elementsOf(fused), want.Data)

		testkit.Must(t, kernels.ActivateBackward(gate, dout, x, kernels.GELU, opts))
		testkit.Must(t, kernels.ActivateBackward(dout, dout, x, kernels.GELU, opts))
		testkit.SameBits(t, "over dout", elementsOf(dout), elementsOf(gate))
	})
}

func TestActivationGradientsRefuse(t *testing.T) {
	s, f, opts := testkit.Seed(t, 1), kernels.GELU, kernels.Options{}
	a, b, c, narrow := testkit.Matrix[float32](s, 3, 8), testkit.Matrix[float32](s, 3, 8), testkit.Matrix[float32](s, 3, 8), zeroMatrix(3, 7)
	unchanged(t, a, b, c, narrow)
	testkit.Refused(t, kernels.ActivateBackward(narrow, b, c, f, opts), "activate backward", "dx is 3 × 7")
	testkit.Refused(t, kernels.ActivateBackward(a, narrow, c, f, opts), "dout is 3 × 7")
	testkit.Refused(t, kernels.ActivateBackward(a.SliceCols(1, 8), a.SliceCols(0, 7), narrow, f, opts), "dx overlaps dout in part")
	testkit.Refused(t, kernels.ActivateBackward(a, b, c, -1, opts), "activation is -1")
	testkit.Refused(t, kernels.ActivateBackward(a, b, c, f, kernels.Options{Threads: -1}), "Threads")
	testkit.Refused(t, kernels.GatedBackward(a, a, c, c, c, f, opts), "gated backward", "dgate overlaps dx")
	testkit.Refused(t, kernels.GatedBackward(narrow, b, c, c, c, f, opts), "dgate is 3 × 7")
	testkit.Refused(t, kernels.GatedBackward(a, narrow, c, c, c, f, opts), "dx is 3 × 7")
	testkit.Refused(t, kernels.GatedBackward(a, b, narrow, c, c, f, opts), "dout is 3 × 7")
	testkit.Refused(t, kernels.GatedBackward(a, b, c, c, narrow, f, opts), "x is 3 × 7")
	testkit.Refused(t, kernels.GatedBackward(a, b, c, c, c, 8, opts), "activation is 8")
	testkit.Refused(t, kernels.GatedBackward(a, b, c, c, c, f, kernels.Options{Threads: -1}), "Threads")
}
