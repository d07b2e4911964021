package accuracy

import (
	"math"
	"slices"
)

// These are the loops that a Go programmer would write: float32 throughout, and sums in order.

func plainDot(x, y []float32) (sum float32) {
	for i := range x {
		sum += x[i] * y[i]
	}
	return sum
}

func plainMean(x []float32) (sum float32) {
	for _, v := range x {
		sum += v
	}
	return sum / float32(len(x))
}

func mapped[T any](n int, f func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

func plainSoftmax(x []float32) (probabilities, logs []float32) {
	best, sum := slices.Max(x), float32(0)
	weights := mapped(len(x), func(i int) float32 { return float32(math.Exp(float64(x[i] - best))) })
	for _, w := range weights {
		sum += w
	}
	logSum := float32(math.Log(float64(sum)))
	return mapped(len(x), func(i int) float32 { return weights[i] / sum }), mapped(len(x), func(i int) float32 { return x[i] - best - logSum })
}

// plainAttention serves one query. Keys and values are rows as long as it is.
func plainAttention(q, keys, values []float32) []float32 {
	dim, scale := len(q), float32(1/math.Sqrt(float64(len(q))))
	weights, _ := plainSoftmax(mapped(len(keys)/dim, func(j int) float32 { return scale * plainDot(q, keys[j*dim:]) }))
	out := make([]float32, dim)
	for j, w := range weights {
		for d := range out {
			out[d] += w * values[j*dim+d]
		}
	}
	return out
}

func plainRope(x []float32, frequencies []float64, position int) []float32 {
	out, half := make([]float32, len(x)), len(x)/2
	for n, f := range frequencies {
		s, c := math.Sincos(float64(float32(position) * float32(f)))
		sin, cos := float32(s), float32(c)
		out[n], out[half+n] = x[n]*cos-x[half+n]*sin, x[half+n]*cos+x[n]*sin
	}
	return out
}

func plainNorm(x, weight []float32, epsilon float32, centred bool) []float32 {
	if centred {
		mean := plainMean(x)
		x = mapped(len(x), func(i int) float32 { return x[i] - mean })
	}
	scale := float32(1 / math.Sqrt(float64(plainDot(x, x)/float32(len(x))+epsilon)))
	return mapped(len(x), func(i int) float32 { return x[i] * scale * weight[i] })
}
