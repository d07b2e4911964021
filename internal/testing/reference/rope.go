package reference

import "math"

// Frequencies returns theta^(−2n/dim) for each pair n.
func Frequencies(dim int, theta float64) []float64 {
	frequencies := make([]float64, dim/2)
	for n := range frequencies {
		frequencies[n] = math.Pow(theta, -2*float64(n)/float64(dim))
	}
	return frequencies
}

// Rope returns x with each pair turned by position times its frequency, and multiplied by factor.
// The elements beyond the pairs stay as they are.
func Rope(x, frequencies []float64, position int, factor float64, interleaved bool) []float64 {
	out := append([]float64(nil), x...)
	for n, f := range frequencies {
		u, w := pair(n, len(frequencies), interleaved)
		sin, cos := math.Sincos(float64(position) * f)
		out[u], out[w] = factor*(x[u]*cos-x[w]*sin), factor*(x[w]*cos+x[u]*sin)
	}
	return out
}

// Sinusoid returns the sine and cosine of position times each frequency.
func Sinusoid(frequencies []float64, position int, interleaved bool) []float64 {
	out := make([]float64, 2*len(frequencies))
	for n, f := range frequencies {
		u, w := pair(n, len(frequencies), interleaved)
		out[u], out[w] = math.Sincos(float64(position) * f)
	}
	return out
}

func pair(n, pairs int, interleaved bool) (u, w int) {
	if interleaved {
		return 2 * n, 2*n + 1
	}
	return n, n + pairs
}
