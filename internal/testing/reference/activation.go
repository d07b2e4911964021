package reference

import "math"

// Activations holds each activation under the name of its constant in package kernels.
var Activations = map[string]func(x float64) float64{
	"Identity": func(x float64) float64 { return x },
	"ReLU":     func(x float64) float64 { return max(x, 0) },
	"GELU":     func(x float64) float64 { return share(x, math.Erfc(-x/math.Sqrt2)/2) },
	"GELUTanh": func(x float64) float64 {
		return share(x, (1+math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x)))/2)
	},
	"SiLU":    func(x float64) float64 { return share(x, 1/(1+math.Exp(-x))) },
	"Tanh":    math.Tanh,
	"Exp":     math.Exp,
	"Sigmoid": func(x float64) float64 { return 1 / (1 + math.Exp(-x)) },
}

// share returns x·fraction, where the fraction vanishes faster than x grows.
func share(x, fraction float64) float64 {
	if fraction == 0 {
		return 0
	}
	return x * fraction
}

// Activate returns the named activation of each of xs.
func Activate(name string, xs []float64) []float64 {
	f, ys := Activations[name], make([]float64, len(xs))
	for i, x := range xs {
		ys[i] = f(x)
	}
	return ys
}
