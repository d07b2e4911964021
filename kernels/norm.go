package kernels

import (
	"cmp"
	"fmt"
	"math"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/norm"
	"github.com/heed/heed/tensor"
)

// NormOptions adjusts [LayerNorm] and [RMSNorm]. The zero value is the usual case.
type NormOptions struct {
	// Heads cuts each row into that many equal parts, and normalises each on its own, as QK-Norm does.
	// The weight is then either one head long, and shared, or a whole row long. Left at zero, it is 1.
	Heads int
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// LayerNorm gives each row of x mean 0 and variance 1, then weights it. out may be x itself.
//
//	out[r][c] = (x[r][c] − mean) / √(variance + epsilon) · weight[c] + bias[c]
//
// The variance divides by the row's length. A nil weight counts as ones, and a nil bias as zeros. Any finite
// values work, also when their mean dwarfs their standard deviation. A row with a NaN or an infinity becomes NaN.
func LayerNorm(out, x tensor.Matrix[float32], weight, bias []float32, epsilon float32, opts NormOptions) error {
	p := norm.Problem{Out: out, X: x, Weight: weight, Bias: bias, Epsilon: float64(epsilon), Centred: true}
	return normalize(&p, "layer norm", opts)
}

// RMSNorm divides each row of x by its root mean square, then weights it. out may be x itself.
//
//	out[r][c] = x[r][c] / √(mean of x[r][·]² + epsilon) · weight[c]
//
// A nil weight counts as ones. Any finite values work. A row with a NaN becomes NaN.
func RMSNorm(out, x tensor.Matrix[float32], weight []float32, epsilon float32, opts NormOptions) error {
	p := norm.Problem{Out: out, X: x, Weight: weight, Epsilon: float64(epsilon)}
	return normalize(&p, "RMS norm", opts)
}

func normalize(p *norm.Problem, name string, opts NormOptions) error {
	p.Heads = cmp.Or(opts.Heads, 1)
	err := check.Named(name,
		check.Write(check.Matrix("out", p.Out), check.Matrix("x", p.X).InPlace(), check.Slice("weight", p.Weight), check.Slice("bias", p.Bias)),
		check.SameShape("out", p.Out, "x", p.X),
		checkNorm(p, parameter{"weight", len(p.Weight)}, parameter{"bias", len(p.Bias)}),
		check.Threads(opts.Threads))
	if err == nil && p.X.Cols > 0 {
		p.Run(opts.Threads)
	}
	return err
}

// A parameter is the name and length of a norm's weight or bias, or of the gradient of one.
type parameter struct {
	name   string
	length int
}

// checkNorm also sets the length of p's parameters, on which all that are not nil must agree.
func checkNorm(p *norm.Problem, parameters ...parameter) error {
	cols, dim := p.X.Cols, p.X.Cols/p.Heads
	if p.Heads < 0 || cols%p.Heads != 0 {
		return fmt.Errorf("option Heads is %d, but must be 0 or a positive divisor of x's %d columns", p.Heads, cols)
	}
	var first parameter
	for _, next := range parameters {
		switch {
		case next.length == 0, next.length == first.length:
		case first.length != 0:
			return fmt.Errorf("%s has %d elements, but must be nil or match %s, which has %d", next.name, next.length, first.name, first.length)
		case next.length == cols, next.length == dim:
			first = next
		case p.Heads == 1:
			return fmt.Errorf("%s has %d elements, but needs one for each of x's %d columns", next.name, next.length, cols)
		default:
			return fmt.Errorf("%s has %d elements, but needs %d for the heads to share, or %d for all of them", next.name, next.length, dim, cols)
		}
	}
	if !(0 <= p.Epsilon && p.Epsilon <= math.MaxFloat32) {
		return fmt.Errorf("epsilon is %v, but must be finite and not negative", float32(p.Epsilon))
	}
	p.Parameters = cmp.Or(first.length, dim)
	return nil
}
