package reference

import "math"

// SumOfProducts returns Σ x[k]·y[k], and the sum of the terms' magnitudes, which scales its error.
func SumOfProducts(x, y []float64) (sum, magnitude float64) {
	for k := range x {
		sum += x[k] * y[k]
		magnitude += math.Abs(x[k] * y[k])
	}
	return sum, magnitude
}
