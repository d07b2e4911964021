package kernels

import (
	"cmp"
	"fmt"
	"math"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/tensor"
)

// ConvOptions adjusts [Conv1D].
type ConvOptions struct {
	// Stride is the distance from one window to the next. Left at zero, it is 1.
	Stride int
	// Padding is the rows of zeros before x, and again after it.
	Padding int
	// Bias, unless it is nil, has a value for each output. Activation is applied after it.
	Bias       []float32
	Activation Activation
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// Conv1D convolves over time. x has a row for each step and a column for each channel. A row of w is
// the weights of one output for a window of some size: all channels of its first step, then of the next.
// So PyTorch's [output, channel, step] must have its last two axes exchanged.
//
//	out[t] = Linear(the size rows of x from t·Stride − Padding on, side by side)
//
// out has (x.Rows + 2·Padding − size)/Stride + 1 rows, or none if no window fits. It must not overlap x.
func Conv1D(out, x tensor.Matrix[float32], w *Weights, opts ConvOptions) error {
	const name, most = "convolution", math.MaxInt32 / 4
	memory := check.Write(check.Matrix("out", out), check.Matrix("x", x), check.Slice("Bias", opts.Bias))
	if err := check.Named(name, memory, w.present(), opts.Activation.check(), check.Threads(opts.Threads)); err != nil {
		return err
	}
	switch {
	case opts.Stride < 0 || opts.Stride > most || opts.Padding < 0 || opts.Padding > most:
		return fmt.Errorf("%s: options Stride and Padding are %d and %d, but must be from 0 to %d", name, opts.Stride, opts.Padding, most)
	case x.Cols == 0 || w.Cols() == 0 || w.Cols()%x.Cols != 0:
		return fmt.Errorf("%s: w takes %d inputs, which is no whole number of steps of x's %d channels", name, w.Cols(), x.Cols)
	}
	size, stride, rows := w.Cols()/x.Cols, cmp.Or(opts.Stride, 1), 0
	if x.Rows+2*opts.Padding >= size {
		rows = (x.Rows+2*opts.Padding-size)/stride + 1
	}
	if out.Rows != rows || out.Cols != w.Rows() {
		return fmt.Errorf("%s: out is %d × %d, but must be %d × %d: the windows of %d steps by w's outputs", name, out.Rows, out.Cols, rows, w.Rows(), size)
	}
	if err := check.Named(name, w.takes(tensor.Matrix[float32]{Cols: w.Cols()}, opts.Bias)); err != nil {
		return err
	}
	l := w.layer(opts.Bias, opts.Activation)
	l.Convolve(out, x, size, stride, opts.Padding, opts.Threads)
	return nil
}
