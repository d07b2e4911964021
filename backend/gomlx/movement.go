package gomlx

import (
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/heed/heed/kernels"
)

// takesStatic is takes for operations that heed runs only without dynamic axes.
func (f *function) takesStatic(out compute.Value, operands ...compute.Value) bool {
	return f.takes(out, operands...) && !isDynamic(out.(*value)) && !slices.ContainsFunc(valuesOf(operands...), isDynamic)
}

// Reshape stays the stock backend's, but a kernel reads its operand in its place.
func (f *function) Reshape(x compute.Value, dimensions ...int) (compute.Value, error) {
	out, err := f.recorder.Reshape(x, dimensions...)
	if f.takesStatic(out, x) {
		out.(*value).reshapes = x.(*value)
	}
	return out, err
}

// Identity is seen through as Reshape is.
func (f *function) Identity(x compute.Value) (compute.Value, error) {
	out, err := f.recorder.Identity(x)
	if f.takes(out, x) {
		out.(*value).reshapes = x.(*value)
	}
	return out, err
}

// ConvertDType only copies, as every kernel reads and writes 16-bit floats.
func (f *function) ConvertDType(x compute.Value, dtype dtypes.DType) (compute.Value, error) {
	return f.unary(func(x compute.Value) (compute.Value, error) { return f.recorder.ConvertDType(x, dtype) }, x, kernels.Widen[float32])
}

func (f *function) BroadcastInDim(x compute.Value, shape shapes.Shape, axes []int) (compute.Value, error) {
	result, err := f.recorder.BroadcastInDim(x, shape, axes)
	if !f.takesStatic(result, x) || !slices.IsSorted(axes) {
		return result, err
	}
	dims := aligned(shapeOf(x).Dimensions, axes, shape.Rank())
	repeated := &value{shape: shapes.Make(shapeOf(x).DType, dims...), reshapes: x.(*value)}
	result.(*value).repeats = repeated
	offer(result, kernel{inputs: []*value{repeated}, glue: true, run: func(out, in []array, threads int) error {
		return gather(out[0], in[0], 0, stridesOf(dims), threads)
	}})
	return result, nil
}

// aligned puts dims at the given axes of a larger rank, whose other axes have size 1.
func aligned(dims, axes []int, rank int) []int {
	all := slices.Repeat([]int{1}, rank)
	for i, axis := range axes {
		all[axis] = dims[i]
	}
	return all
}

func (f *function) Transpose(x compute.Value, permutation ...int) (compute.Value, error) {
	result, err := f.recorder.Transpose(x, permutation...)
	if !f.takes(result, x) {
		return result, err
	}
	order := fromStart(permutation, len(permutation))
	offer(result, kernel{inputs: valuesOf(x), form: transposition(order), glue: true, run: func(out, in []array, threads int) error {
		return gather(out[0], in[0], 0, pick(stridesOf(in[0].shape.Dimensions), order), threads)
	}})
	return result, nil
}

func (f *function) Slice(x compute.Value, starts, limits, steps []int) (compute.Value, error) {
	result, err := f.recorder.Slice(x, starts, limits, steps)
	if !f.takesStatic(result, x) || slices.ContainsFunc(starts, func(start int) bool { return start < 0 }) {
		return result, err
	}
	first, strides := 0, stridesOf(shapeOf(x).Dimensions)
	for axis, start := range starts {
		first += start * strides[axis]
	}
	for axis, step := range steps {
		strides[axis] *= step
	}
	if w := newWalk(shapeOf(result).Dimensions, strides); w.takeLast().strides[0] != 1 {
		return result, nil // no vector would hold two of its elements
	}
	offer(result, kernel{inputs: valuesOf(x), form: placement{first, shapeOf(result).Dimensions, strides}, glue: true, run: func(out, in []array, threads int) error {
		return gather(out[0], in[0], first, strides, threads)
	}})
	return result, nil
}

// gather fills out with the elements of x that lie at the given strides, from first on.
// The last axis that is longer than 1 must repeat, or else some axis must be dense.
func gather(out, x array, first int, strides []int, threads int) error {
	w, opts := newWalk(out.shape.Dimensions, stridesOf(out.shape.Dimensions), strides), kernels.Options{Threads: threads}
	cols := w.takeLast()
	if cols.strides[1] > 1 {
		rows := w.take(slices.IndexFunc(w, func(a axis) bool { return a.strides[1] == 1 }))
		return w.each(place{0, first}, func(at place) error {
			return kernels.Transpose(plane(out, 0, at, rows, cols), plane(x, 1, at, cols, rows), opts)
		})
	}
	rows := w.takeLongest()
	return w.each(place{0, first}, func(at place) error {
		to, from := plane(out, 0, at, rows, cols), plane(x, 1, at, rows, cols)
		if from.Cols == to.Cols {
			return kernels.Widen(to, from, opts)
		}
		return broadcastColumn(to, from, opts)
	})
}

var ones = slices.Repeat([]float32{1}, 4096)

// broadcastColumn copies a column to every column of out.
func broadcastColumn(out, column matrix, opts kernels.Options) (err error) {
	for first := 0; first < out.Cols && err == nil; first += len(ones) {
		band := out.SliceCols(first, min(first+len(ones), out.Cols))
		err = kernels.Combine(band, column, matrix{Data: ones, Rows: band.Rows, Cols: band.Cols}, kernels.Times, opts)
	}
	return err
}

func (f *function) Concatenate(axis int, operands ...compute.Value) (compute.Value, error) {
	result, err := f.recorder.Concatenate(axis, operands...)
	if !f.takesStatic(result, operands...) || axis < 0 {
		return result, err
	}
	offer(result, kernel{inputs: valuesOf(operands...), glue: true, run: func(out, in []array, threads int) error {
		rest := out[0].rows(product(out[0].shape.Dimensions[axis:]))
		for _, operand := range in {
			part := operand.rows(operand.shape.Size() / rest.Rows)
			if err := kernels.Widen(rest.SliceCols(0, part.Cols), part, kernels.Options{Threads: threads}); err != nil {
				return err
			}
			rest = rest.SliceCols(part.Cols, rest.Cols)
		}
		return nil
	}})
	return result, nil
}
