package testkit

import (
	"math"
	"testing"

	"github.com/heed/heed/tensor"
)

// A Slope is how fast a loss changes along one direction of an input, by finite differences.
// The direction moves every element, so a fault in any element of a gradient shows.
type Slope struct {
	direction []float64
	value     float64
}

// SlopeOf moves each element of x a little up or down, and puts it back. loss must read x anew.
func SlopeOf(s Source, x tensor.View[float32], loss func() float64) Slope {
	const step = 0x1p-16 // adds to normal test values without rounding
	original := Flat(x)
	direction := make([]float64, len(original))
	for i := range direction {
		direction[i] = Pick(s, -1.0, 1)
	}
	move := func(distance float64) {
		i := 0
		EachRow(x, func(row []float32, _, _, _ int) {
			for d := range row {
				row[d] = original[i] + float32(distance*direction[i])
				i++
			}
		})
	}
	defer move(0)
	move(step)
	above := loss()
	move(-step)
	return Slope{direction, (above - loss()) / (2 * step)}
}

// Check holds a gradient to the slope, within 2e-5 of the gradient's length, or of 1 if it is shorter.
func (s Slope) Check(t testing.TB, what string, gradient []float32) {
	t.Helper()
	if len(gradient) != len(s.direction) {
		t.Fatalf("%s has %d values, want %d", what, len(gradient), len(s.direction))
	}
	var got, squares float64
	for i, g := range gradient {
		got, squares = got+float64(g)*s.direction[i], squares+float64(g)*float64(g)
	}
	if tolerance := 2e-5 * math.Sqrt(max(squares, 1)); !(math.Abs(got-s.value) <= tolerance) || math.IsInf(got, 0) {
		t.Fatalf("%s gives the slope %g, but finite differences give %g; the tolerance is %g", what, got, s.value, tolerance)
	}
}

// Weighted returns Σ out·dout, the loss whose gradients a backward kernel writes.
func Weighted(out []float64, dout []float32) (sum float64) {
	for i, x := range out {
		sum += x * float64(dout[i])
	}
	return sum
}
