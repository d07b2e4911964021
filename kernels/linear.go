package kernels

import (
	"cmp"
	"fmt"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/linear"
	"github.com/heed/heed/tensor"
)

// LinearOptions adjusts [Linear]. The zero value is the product alone.
type LinearOptions struct {
	// Bias, unless it is nil, has a value for each output.
	Bias []float32
	// Activation is applied after the bias.
	Activation Activation
	// Residual, unless it is the zero Matrix, is added last. It has out's shape, and may be out itself.
	Residual tensor.Matrix[float32]
	// PreActivation, unless it is the zero Matrix, is a second output of out's shape. It gets the sums
	// with their bias, which spares [LinearBackward] from computing them again.
	PreActivation tensor.Matrix[float32]
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// Linear applies a linear layer to each row of x:
//
//	out[r][c] = Activation(Σ x[r][k]·w[c][k] + Bias[c]) + Residual[r][c]
//
// A weight of a magnitude below 2⁻¹²⁶ counts as zero, since some processors are slow to multiply it.
// A row's result has the same bits alone as in any batch. out must not overlap x.
//
// If w is quantised, x is first rounded to 8 bits in blocks of 32, or of 128 for [INT8], each in steps
// of its largest magnitude over 127. A NaN or an infinity in a row of x makes all of that row's sums NaN.
// For [BF16], x is instead rounded to bfloat16, an infinity stays one, and an input or a weight below 2⁻⁵⁶ counts as zero.
func Linear(out, x tensor.Matrix[float32], w *Weights, opts LinearOptions) error {
	if err := check.Named("linear", checkLinear(out, x, w, &opts), opts.Activation.check(), check.Threads(opts.Threads)); err != nil {
		return err
	}
	l := w.layer(opts.Bias, opts.Activation)
	l.Residual, l.Before = opts.Residual, opts.PreActivation
	l.Apply(out, x, opts.Threads)
	return nil
}

func (w *Weights) layer(bias []float32, f Activation) linear.Layer {
	return linear.Layer{Floats: &w.packed, Blocks: w.blocks, Bias: bias, Activation: int(f)}
}

func checkLinear(out, x tensor.Matrix[float32], w *Weights, opts *LinearOptions) error {
	output, input, bias, residual := check.Matrix("out", out), check.Matrix("x", x), check.Slice("Bias", opts.Bias), check.Matrix("Residual", opts.Residual)
	err := check.Write(output, input, bias, residual.InPlace())
	if err == nil && given(opts.PreActivation) {
		err = check.Write(check.Matrix("PreActivation", opts.PreActivation), output, input, bias, residual)
	}
	return cmp.Or(err, checkLayer("out", out, x, w, opts))
}

// checkLayer checks the shapes of a layer whose output, or its gradient, has the given name.
func checkLayer(name string, out, x tensor.Matrix[float32], w *Weights, opts *LinearOptions) error {
	if err := w.takes(x, opts.Bias); err != nil {
		return err
	}
	if out.Rows != x.Rows || out.Cols != w.Rows() {
		return fmt.Errorf("%s is %d × %d, but must be %d × %d: x's rows by w's outputs", name, out.Rows, out.Cols, x.Rows, w.Rows())
	}
	return cmp.Or(checkOptional("option Residual", opts.Residual, name, out), checkOptional("option PreActivation", opts.PreActivation, name, out))
}

// takes checks that w is a layer for the given input and bias.
func (w *Weights) takes(x tensor.Matrix[float32], bias []float32) error {
	switch {
	case w == nil:
		return errNoWeights
	case x.Cols != w.Cols():
		return fmt.Errorf("x has %d columns, but w takes %d inputs", x.Cols, w.Cols())
	case bias != nil && len(bias) != w.Rows():
		return fmt.Errorf("option Bias has %d values, but w has %d outputs", len(bias), w.Rows())
	}
	return nil
}

// given reports whether m is other than the zero Matrix.
func given(m tensor.Matrix[float32]) bool { return m.Data != nil || m.Rows != 0 || m.Cols != 0 }

// checkOptional checks that m is the zero Matrix, or has another's shape.
func checkOptional(name string, m tensor.Matrix[float32], otherName string, other tensor.Matrix[float32]) error {
	if !given(m) {
		return nil
	}
	return check.SameShape(name, m, otherName, other)
}
