package gomlx

import (
	"cmp"
	"fmt"

	"github.com/gomlx/compute"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func (f *function) Add(x, y compute.Value) (compute.Value, error) {
	return f.binary(f.recorder.Add, x, y, kernels.Plus)
}

func (f *function) Sub(x, y compute.Value) (compute.Value, error) {
	return f.binary(f.recorder.Sub, x, y, kernels.Minus)
}

func (f *function) Mul(x, y compute.Value) (compute.Value, error) {
	return f.binary(f.recorder.Mul, x, y, kernels.Times)
}

func (f *function) Div(x, y compute.Value) (compute.Value, error) {
	return f.binary(f.recorder.Div, x, y, kernels.Over)
}

func (f *function) Max(x, y compute.Value) (compute.Value, error) {
	return f.binary(f.recorder.Max, x, y, kernels.Max)
}

func (f *function) Min(x, y compute.Value) (compute.Value, error) {
	return f.binary(f.recorder.Min, x, y, kernels.Min)
}

// Pow is taken if it squares, which is how ONNX's graphs find a variance.
func (f *function) Pow(x, y compute.Value) (compute.Value, error) {
	out, err := f.recorder.Pow(x, y)
	if f.takes(out, x, y) && shapeOf(x).Equal(shapeOf(out)) && y.(*value).is(2) {
		return f.Mul(x, x)
	}
	return out, err
}

func (f *function) binary(record func(x, y compute.Value) (compute.Value, error), x, y compute.Value, op kernels.Operator) (compute.Value, error) {
	result, err := record(x, y)
	if !f.takes(result, x, y) {
		return result, err
	}
	// Beside a whole operand, a broadcast need never be written out.
	inputs := valuesOf(x, y)
	if inputs[1].repeats != nil && shapeOf(x).Equal(shapeOf(result)) {
		inputs[1] = inputs[1].repeats
	} else if shapeOf(y).Equal(shapeOf(result)) {
		inputs[0] = inputs[0].beforeBroadcast()
	}
	offer(result, kernel{inputs: inputs, form: op, glue: true, run: func(out, in []array, threads int) error {
		return combine(out[0], in[0], in[1], op, threads)
	}})
	return result, nil
}

// combine applies op to x and y, which are scalars or have out's rank. Their axes of size 1 repeat.
func combine(out, x, y array, op kernels.Operator, threads int) error {
	dims := out.shape.Dimensions
	for _, operand := range []array{x, y} {
		for axis, size := range operand.shape.Dimensions {
			if size != 1 && size != dims[axis] {
				return fmt.Errorf("the shapes %s and %s do not match", x.shape, y.shape)
			}
		}
	}
	w := newWalk(dims, stridesOf(dims), stridesOf(x.shape.Dimensions), stridesOf(y.shape.Dimensions))
	cols := w.takeLast()
	rows := w.takeLongest()
	return w.each(place{}, func(at place) error {
		return kernels.Combine(plane(out, 0, at, rows, cols), plane(x, 1, at, rows, cols), plane(y, 2, at, rows, cols), op, kernels.Options{Threads: threads})
	})
}

type unaryFunc func(out, x matrix, opts kernels.Options) error

func (f *function) Neg(x compute.Value) (compute.Value, error) {
	return f.unary(f.recorder.Neg, x, func(out, x matrix, opts kernels.Options) error { return kernels.Scale(out, x, -1, opts) })
}

func (f *function) Sqrt(x compute.Value) (compute.Value, error) {
	return f.unary(f.recorder.Sqrt, x, kernels.Sqrt)
}

func (f *function) Rsqrt(x compute.Value) (compute.Value, error) {
	return f.unary(f.recorder.Rsqrt, x, func(out, x matrix, opts kernels.Options) error {
		return cmp.Or(kernels.Sqrt(out, x, opts), kernels.Combine(out, one, out, kernels.Over, opts))
	})
}

func (f *function) Erf(x compute.Value) (compute.Value, error) {
	return f.unary(f.recorder.Erf, x, kernels.Erf)
}

func (f *function) Exp(x compute.Value) (compute.Value, error) {
	return f.unary(f.recorder.Exp, x, activate(kernels.Exp))
}

func (f *function) Tanh(x compute.Value) (compute.Value, error) {
	return f.unary(f.recorder.Tanh, x, activate(kernels.Tanh))
}

func (f *function) Logistic(x compute.Value) (compute.Value, error) {
	return f.unary(f.recorder.Logistic, x, activate(kernels.Sigmoid))
}

// one stands for a row of ones in kernels.Combine.
var one = tensor.RowMajor([]float32{1}, 1, 1)

func activate(activation kernels.Activation) unaryFunc {
	return func(out, x matrix, opts kernels.Options) error { return kernels.Activate(out, x, activation, opts) }
}

func (f *function) unary(record func(compute.Value) (compute.Value, error), x compute.Value, apply unaryFunc) (compute.Value, error) {
	out, err := record(x)
	if f.takes(out, x) {
		offer(out, kernel{inputs: valuesOf(x), glue: true, run: apply.run})
	}
	return out, err
}

func (apply unaryFunc) run(out, in []array, threads int) error {
	return apply(out[0].row(), in[0].row(), kernels.Options{Threads: threads})
}
