package gomlx

import (
	"cmp"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// linear is kernels.Linear for band i of weights, which are not packed if they change between executions.
func linear(out, x matrix, w array, layout weightLayout, i int, opts kernels.LinearOptions) (err error) {
	if w.packed != nil {
		return kernels.Linear(out, x, w.packed[i], opts)
	}
	product := kernels.MatMulOptions{TransposeB: layout.inputsLast, Threads: opts.Threads}
	switch flat := heedTyped(w.flat).(type) {
	case []tensor.Float16:
		err = halfProduct(out, x, band(layout, flat, i), product)
	case []tensor.BFloat16:
		err = halfProduct(out, x, band(layout, flat, i), product)
	default:
		err = kernels.MatMul(out, x, band(layout, w.floats(), i), product)
	}
	return cmp.Or(err, finishLinear(out, opts))
}

// halfProduct widens a few rows of w at a time, so that they are still in the cache when they are used.
func halfProduct[T tensor.Float](out, x matrix, w tensor.Matrix[T], opts kernels.MatMulOptions) (err error) {
	const elements = 1 << 17
	step := min(max(elements/w.Cols, 4*x.Rows, 16), w.Rows)
	memory := borrow(step, w.Cols)
	defer memory.release()
	for first := 0; first < w.Rows && err == nil; first += step {
		end := min(first+step, w.Rows)
		wide := memory.rows(w.Cols).SliceRows(0, end-first)
		if err := kernels.Widen(wide, w.SliceRows(first, end), kernels.Options{Threads: opts.Threads}); err != nil {
			return err
		}
		if opts.TransposeB {
			err = kernels.MatMul(out.SliceCols(first, end), x, wide, opts)
		} else {
			err = kernels.MatMul(out, x.SliceCols(first, end), wide, opts)
			opts.Blend = kernels.AlphaBeta(1, 1)
		}
	}
	return err
}

// finishLinear does to a bare product what kernels.Linear would have done.
func finishLinear(out matrix, opts kernels.LinearOptions) (err error) {
	if opts.Bias != nil {
		err = kernels.Add(out, out, tensor.RepeatRow(opts.Bias, out.Rows), kernels.Options{Threads: opts.Threads})
	}
	if err == nil && opts.Activation != kernels.Identity {
		err = kernels.Activate(out, out, opts.Activation, kernels.Options{Threads: opts.Threads})
	}
	return err
}
