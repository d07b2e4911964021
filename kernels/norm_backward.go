package kernels

import (
	"cmp"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/norm"
	"github.com/heed/heed/tensor"
)

// LayerNormBackward is the backward pass of [LayerNorm], given dout, the gradient of its out. It sets dx, which
// may be dout or x itself, and adds to the parameters' gradients dweight and dbias, unless they are nil.
// With z for a row of x at mean 0 and variance 1, and g = dout·weight:
//
//	dx       = (g − mean of g − z · mean of g·z) / √(variance + epsilon)
//	dweight += Σ dout·z, over the rows
//	dbias   += Σ dout
//
// A nil weight counts as ones. It measures the rows again, so the forward call need keep nothing but x.
func LayerNormBackward(dx tensor.Matrix[float32], dweight, dbias []float32, dout, x tensor.Matrix[float32], weight []float32, epsilon float32, opts NormOptions) error {
	p := norm.Problem{Out: dx, X: x, Weight: weight, Epsilon: float64(epsilon), Centred: true}
	return normBackward(&p, norm.Gradients{DOut: dout, DWeight: dweight, DBias: dbias}, "layer norm backward", opts)
}

// RMSNormBackward is [LayerNormBackward] for [RMSNorm]. With z for a row of x over its root mean square:
//
//	dx       = (g − z · mean of g·z) / √(mean of x² + epsilon)
//	dweight += Σ dout·z, over the rows
func RMSNormBackward(dx tensor.Matrix[float32], dweight []float32, dout, x tensor.Matrix[float32], weight []float32, epsilon float32, opts NormOptions) error {
	p := norm.Problem{Out: dx, X: x, Weight: weight, Epsilon: float64(epsilon)}
	return normBackward(&p, norm.Gradients{DOut: dout, DWeight: dweight}, "RMS norm backward", opts)
}

func normBackward(p *norm.Problem, g norm.Gradients, name string, opts NormOptions) error {
	p.Heads = cmp.Or(opts.Heads, 1)
	dx, dout, x, weight := check.Matrix("dx", p.Out), check.Matrix("dout", g.DOut), check.Matrix("x", p.X), check.Slice("weight", p.Weight)
	err := check.Named(name,
		check.Write(dx, dout.InPlace(), x.InPlace(), weight),
		check.Outputs(2, check.Slice("dweight", g.DWeight), check.Slice("dbias", g.DBias), dx, dout, x, weight),
		check.SameShape("dx", p.Out, "x", p.X), check.SameShape("dout", g.DOut, "x", p.X),
		checkNorm(p, parameter{"weight", len(p.Weight)}, parameter{"dweight", len(g.DWeight)}, parameter{"dbias", len(g.DBias)}),
		check.Threads(opts.Threads))
	if err == nil && p.X.Cols > 0 {
		p.Backward(g, opts.Threads)
	}
	return err
}
