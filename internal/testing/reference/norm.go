package reference

import "math"

// LayerNorm returns x with mean 0 and variance 1, times weight, plus bias unless that is empty.
func LayerNorm(x, weight, bias []float64, epsilon float64) []float64 {
	sum, centred := 0.0, make([]float64, len(x))
	for _, v := range x {
		sum += v
	}
	for i, v := range x {
		centred[i] = v - sum/float64(len(x))
	}
	out := RMSNorm(centred, weight, epsilon)
	for i, b := range bias {
		out[i] += b
	}
	return out
}

// RMSNorm returns x over its root mean square, times weight.
func RMSNorm(x, weight []float64, epsilon float64) []float64 {
	squares, out := 0.0, make([]float64, len(x))
	for _, v := range x {
		squares += v * v
	}
	for i, v := range x {
		out[i] = v / math.Sqrt(squares/float64(len(x))+epsilon) * weight[i]
	}
	return out
}
