package gomlx

import (
	"cmp"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// The places of a layer's inputs.
const (
	weightsInput   = 1                // after x
	biasInput      = weightsInput + 1 // one for each band
	residualInput  = biasInput + len(weightLayout{}.widths)
	scaleInput     = residualInput + 1 // of x, if that is to be rounded
	zeroPointInput = scaleInput + 1
)

// A layer is a call of kernels.Linear for each band of the weights, which each have an output.
type layer struct {
	layout     weightLayout
	activation kernels.Activation
	inputs     [zeroPointInput + 1]*value
	scales     *value // of the weights' outputs, which are packed with their codes
}

func newLayer(layout weightLayout, activation kernels.Activation, x, weights compute.Value, biases ...compute.Value) layer {
	l := layer{layout: layout, activation: activation}
	copy(l.inputs[:], append(valuesOf(x, weights), valuesOf(biases...)...))
	if shapeOf(x).DType == dtypes.BFloat16 && shapeOf(weights).DType == dtypes.BFloat16 {
		l.layout.format = kernels.BF16
	}
	return l
}

func (l layer) offer(result compute.Value) {
	for i, width := range l.layout.widths {
		if bias := l.inputs[biasInput+i]; bias != nil && (bias.shape.IsDynamic() || bias.shape.Size() != width) {
			return
		}
	}
	offer(result, l.kernel())
}

func (l layer) kernel() kernel {
	layout, activation := l.layout, l.activation
	return kernel{inputs: l.inputs[:], weights: &layout, scales: l.scales, form: l, run: func(out, in []array, threads int) (err error) {
		x := in[0].rows(layout.inputs)
		for i := 0; i < len(out) && err == nil; i++ {
			y, opts := out[i].rows(layout.widths[i]), kernels.LinearOptions{Bias: in[biasInput+i].floats(), Activation: activation, Threads: threads}
			if in[residualInput].flat != nil {
				opts.Residual = in[residualInput].rows(y.Cols)
			}
			if in[scaleInput].flat != nil {
				err = integerLinear(y, x, in[scaleInput], in[zeroPointInput], in[weightsInput].packed.bands[i], opts)
			} else {
				err = linear(y, x, in[weightsInput], layout, i, opts)
			}
		}
		return err
	}}
}

// linear is kernels.Linear for band i of weights, which are not packed if they change between executions.
func linear(out, x matrix, w array, layout weightLayout, i int, opts kernels.LinearOptions) (err error) {
	if w.packed != nil {
		return kernels.Linear(out, x, w.packed.bands[i], opts)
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
	if err == nil && opts.Residual.Data != nil {
		err = kernels.Add(out, out, opts.Residual, kernels.Options{Threads: opts.Threads})
	}
	return err
}
