package gomlx

import (
	"slices"

	"github.com/gomlx/compute"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/pool"
	"github.com/heed/heed/tensor"
)

func (f *function) ReduceSum(x compute.Value, axes ...int) (compute.Value, error) {
	out, err := f.recorder.ReduceSum(x, axes...)
	f.offerReduction(out, x, axes, kernels.Plus)
	return out, err
}

func (f *function) ReduceMax(x compute.Value, axes ...int) (compute.Value, error) {
	out, err := f.recorder.ReduceMax(x, axes...)
	f.offerReduction(out, x, axes, kernels.Max)
	return out, err
}

// ReduceMin is taken over all axes, which is how ONNX's graphs find the range that they quantise.
func (f *function) ReduceMin(x compute.Value, axes ...int) (compute.Value, error) {
	out, err := f.recorder.ReduceMin(x, axes...)
	if err == nil && shapeOf(out).IsScalar() {
		f.offerReduction(out, x, axes, kernels.Min)
	}
	return out, err
}

func (f *function) offerReduction(result, x compute.Value, axes []int, op kernels.Operator) {
	if !f.takes(result, x) || shapeOf(x).IsScalar() {
		return
	}
	rank := shapeOf(x).Rank()
	if len(axes) == 0 {
		axes = otherAxes(nil, rank)
	}
	axes = slices.Compact(slices.Sorted(slices.Values(fromStart(axes, rank))))
	offer(result, kernel{inputs: valuesOf(x), glue: true, run: func(out, in []array, threads int) error {
		return reduce(out[0].floats(), in[0], axes, op, threads)
	}})
}

// reduce removes the sorted axes from x, a run of neighbours at a time.
func reduce(out []float32, x array, axes []int, op kernels.Operator, threads int) error {
	run := 1
	for run < len(axes) && axes[run] == axes[0]+run {
		run++
	}
	dims, first, end := x.shape.Dimensions, axes[0], axes[0]+run
	if run == len(axes) {
		return reduceMiddle(out, x.floats(), product(dims[first:end]), product(dims[end:]), op, threads)
	}
	partial := borrow(slices.Concat(dims[:first], slices.Repeat([]int{1}, run), dims[end:])...)
	defer partial.release()
	if err := reduce(partial.floats(), x, axes[:run], op, threads); err != nil {
		return err
	}
	return reduce(out, partial, axes[run:], op, threads)
}

// reduceMiddle takes x as matrices of rows × cols, and writes a row for each.
func reduceMiddle(out, x []float32, rows, cols int, op kernels.Operator, threads int) (err error) {
	const piece = 1 << 14 // of a lone row, which threads can share only in pieces
	if len(out) == 1 && op != kernels.Plus && rows >= 2*piece {
		whole := rows / piece
		extremes := append(make([]float32, whole), x[whole*piece:]...)
		err, x = kernels.Reduce(extremes[:whole], tensor.RowMajor(x[:whole*piece], whole, piece), op, kernels.Options{Threads: threads}), extremes
		rows = len(x)
	}
	if cols == 1 && err == nil {
		return kernels.Reduce(out, tensor.RowMajor(x, len(out), rows), op, kernels.Options{Threads: threads})
	}
	var oneSegment []int
	if op == kernels.Max {
		oneSegment = make([]int, rows)
	}
	for first := 0; first < len(out) && err == nil; first += cols {
		to, from := tensor.RowMajor(out[first:][:cols], 1, cols), tensor.RowMajor(x[first*rows:][:rows*cols], rows, cols)
		if op == kernels.Max {
			err = pool.SegmentMax(to, from, oneSegment, pool.Options{Threads: threads})
		} else {
			err = kernels.MatMul(to, tensor.RepeatRow(one.Data, rows), from, kernels.MatMulOptions{TransposeA: true, Threads: threads})
		}
	}
	return err
}
