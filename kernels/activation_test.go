package kernels_test

import (
	"math"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

const leastNormal = 0x1p-126

// activationBounds holds each activation's promised error, and the size of result from which on that
// error is relative. For smaller results it is relative to that size.
var activationBounds = []struct {
	f            kernels.Activation
	bound, floor float64
}{
	{kernels.Identity, 0, leastNormal},
	{kernels.ReLU, 0, leastNormal},
	{kernels.GELU, 3e-7, 1},
	{kernels.GELUTanh, 2e-7, 1},
	{kernels.SiLU, 2e-7, 1},
	{kernels.Tanh, 3e-7, leastNormal},
	{kernels.Exp, 2e-7, leastNormal},
	{kernels.Sigmoid, 2e-7, 1},
}

func asRow(xs []float32) tensor.Matrix[float32] { return tensor.RowMajor(xs, 1, len(xs)) }

func activated(t *testing.T, f kernels.Activation, xs ...float32) []float32 {
	out := make([]float32, len(xs))
	testkit.Must(t, kernels.Activate(asRow(out), asRow(xs), f, kernels.Options{}))
	return out
}

// floatsBetween returns about n floats from low to high, evenly spread over their bits, and their negatives.
func floatsBetween(low, high float32, n int) (xs []float32) {
	first, last := math.Float32bits(low), math.Float32bits(high)
	for bits := first; bits <= last; bits += (last-first)/uint32(n) | 1 {
		xs = append(xs, math.Float32frombits(bits), -math.Float32frombits(bits))
	}
	return xs
}

// TestActivationErrors logs the table of docs/layers.md.
func TestActivationErrors(t *testing.T) {
	points := 1 << 19
	if testing.Short() {
		points = 1 << 8
	}
	xs := append(floatsBetween(0x1p-6, 128, points), floatsBetween(0, math.MaxFloat32, points/16)...)
	for _, a := range activationBounds {
		want := reference.Activate(a.f.String(), reference.Widen(xs))
		for i := range want {
			if a.f == kernels.Exp && want[i] < leastNormal {
				want[i] = 0
			}
		}
		t.Run(a.f.String(), func(t *testing.T) {
			testkit.EachBaseISA(t, func(t *testing.T) { checkWorstError(t, activated(t, a.f, xs...), want, a.floor, a.bound) })
		})
	}
}

// checkWorstError logs the largest |got − want| / max(|want|, floor), and holds it to the bound.
func checkWorstError(t *testing.T, got []float32, want []float64, floor, bound float64) {
	worst := 0.0
	for i := range want {
		if got[i] == testkit.Inf && want[i] > math.MaxFloat32 {
			continue
		}
		off := math.Abs(float64(got[i])-want[i]) / max(math.Abs(want[i]), floor)
		if worst = max(worst, off); !(off <= bound) {
			t.Fatalf("element %d is %g, want %g: the error %.2g is over %g", i, got[i], want[i], off, bound)
		}
	}
	t.Logf("worst error of %d: %.1e", len(want), worst)
}

func TestActivationLimits(t *testing.T) {
	const most, tiny = math.MaxFloat32, 0x1p-100
	nan, inf := testkit.NaN, testkit.Inf
	xs := []float32{nan, -inf, -most, -200, -tiny, 0, tiny, 200, most, inf}
	smooth := []float32{nan, 0, 0, 0, -tiny / 2, 0, tiny / 2, 200, most, inf}
	testkit.EachBaseISA(t, func(t *testing.T) {
		for f, want := range map[kernels.Activation][]float32{
			kernels.Identity: xs,
			kernels.ReLU:     {nan, 0, 0, 0, 0, 0, tiny, 200, most, inf},
			kernels.GELU:     smooth,
			kernels.GELUTanh: smooth,
			kernels.SiLU:     smooth,
			kernels.Tanh:     {nan, -1, -1, -1, -tiny, 0, tiny, 1, 1, 1},
			kernels.Exp:      {nan, 0, 0, 0, 1, 1, 1, inf, inf, inf},
			kernels.Sigmoid:  {nan, 0, 0, 0, 0.5, 0.5, 0.5, 1, 1, 1},
		} {
			testkit.Close(t, f.String(), activated(t, f, xs...), want, 0, 0)
		}
		// The last arguments with normal results, and their neighbours.
		testkit.Close(t, "the ends of Exp", activated(t, kernels.Exp, -87.33655, -87.33654, 88.72283, 88.72284),
			[]float64{0, math.Exp(float64(float32(-87.33654))), math.Exp(float64(float32(88.72283))), math.Inf(1)}, 0, 2e-7)
	})
}
