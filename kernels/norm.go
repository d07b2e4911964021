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
// The variance divides by the row's length. bias is nil, or as long as weight. Any finite values
// work, also when their mean dwarfs their spread. A row with a NaN or an infinity becomes NaN.
func LayerNorm(out, x tensor.Matrix[float32], weight, bias []float32, epsilon float32, opts NormOptions) error {
	p := norm.Problem{Out: out, X: x, Weight: weight, Bias: bias, Epsilon: float64(epsilon), Centred: true}
	return normalize(&p, "layer norm", opts)
}

// RMSNorm divides each row of x by its root mean square, then weights it. out may be x itself.
//
//	out[r][c] = x[r][c] / √(mean of x[r][·]² + epsilon) · weight[c]
//
// Any finite values work. A row with a NaN becomes NaN.
func RMSNorm(out, x tensor.Matrix[float32], weight []float32, epsilon float32, opts NormOptions) error {
	p := norm.Problem{Out: out, X: x, Weight: weight, Epsilon: float64(epsilon)}
	return normalize(&p, "RMS norm", opts)
}

func normalize(p *norm.Problem, name string, opts NormOptions) error {
	p.Heads = cmp.Or(opts.Heads, 1)
	err := check.Named(name,
		check.Write(check.Matrix("out", p.Out), check.Matrix("x", p.X).InPlace(), check.Slice("weight", p.Weight), check.Slice("bias", p.Bias)),
		check.SameShape("out", p.Out, "x", p.X),
		checkNorm(p),
		check.Threads(opts.Threads))
	if err == nil && p.X.Cols > 0 {
		p.Run(opts.Threads)
	}
	return err
}

func checkNorm(p *norm.Problem) error {
	cols, dim := p.X.Cols, p.X.Cols/p.Heads
	fits := len(p.Weight) == cols || len(p.Weight) == dim
	switch {
	case p.Heads < 0 || cols%p.Heads != 0:
		return fmt.Errorf("option Heads is %d, but must be 0 or a positive divisor of x's %d columns", p.Heads, cols)
	case !fits && p.Heads == 1:
		return fmt.Errorf("weight has %d elements, but needs one for each of x's %d columns", len(p.Weight), cols)
	case !fits:
		return fmt.Errorf("weight has %d elements, but needs %d for the heads to share, or %d for all of them", len(p.Weight), dim, cols)
	case !(0 <= p.Epsilon && p.Epsilon <= math.MaxFloat32):
		return fmt.Errorf("epsilon is %v, but must be finite and not negative", float32(p.Epsilon))
	}
	return checkLikeWeight("bias", p.Bias, p.Weight)
}

func checkLikeWeight(name string, values, weight []float32) error {
	if len(values) != 0 && len(values) != len(weight) {
		return fmt.Errorf("%s has %d elements, but must be nil or match weight, which has %d", name, len(values), len(weight))
	}
	return nil
}
