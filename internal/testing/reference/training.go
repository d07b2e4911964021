package reference

import "math"

// SlopeAlong returns the derivative of f at x along a direction, by central differences.
func SlopeAlong(direction, x []float64, f func([]float64) float64) float64 {
	const step = 1e-5
	at := func(distance float64) float64 {
		moved := make([]float64, len(x))
		for i := range moved {
			moved[i] = x[i] + distance*direction[i]
		}
		return f(moved)
	}
	return (at(step) - at(-step)) / (2 * step)
}

// Affine returns x·wᵀ + bias for one row x. w has a row for each of bias's values.
func Affine(x, w, bias []float64) []float64 {
	out := make([]float64, len(bias))
	for c := range out {
		sum, _ := SumOfProducts(x, w[c*len(x):])
		out[c] = sum + bias[c]
	}
	return out
}

// CrossEntropy returns the loss of one row of logits.
func CrossEntropy(logits []float64, label int, smoothing float64) float64 {
	logs, _ := LogSoftmax(logits, 1)
	loss := -(1 - smoothing) * logs[label]
	for i := 0; i < len(logs) && smoothing > 0; i++ {
		loss -= smoothing / float64(len(logs)) * logs[i]
	}
	return loss
}

// AdamW is the optimiser's settings, and its state for one parameter.
type AdamW struct {
	Beta1, Beta2, Epsilon, Decay float64
	Mean, Square                 float64
}

// Step returns the parameter after a step.
func (a *AdamW) Step(w, gradient float64, step int, rate float64) float64 {
	a.Mean = a.Beta1*a.Mean + (1-a.Beta1)*gradient
	a.Square = a.Beta2*a.Square + (1-a.Beta2)*gradient*gradient
	mean, square := a.Mean/(1-math.Pow(a.Beta1, float64(step))), a.Square/(1-math.Pow(a.Beta2, float64(step)))
	return w - rate*(a.Decay*w+mean/(math.Sqrt(square)+a.Epsilon))
}
