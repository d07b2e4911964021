package dense

import (
	"unsafe"

	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/tensor"
)

// The bytes in a float32, in a float64, and in a row of a panel of either.
const single, double, cacheLine = 4, 8, 64

// An Operand is a matrix whose element (r, c) lies r·rowStep + c·colStep after the first.
// One of the steps is 1.
type Operand struct {
	first            unsafe.Pointer
	rowStep, colStep int
	size             int // single or double
}

// View returns m, or its transpose, as an operand.
func View(m tensor.Matrix[float32], transpose bool) Operand { return view(m.Data, m.Stride, transpose) }

// View64 is View for float64.
func View64(m tensor.Matrix64, transpose bool) Operand { return view(m.Data, m.Stride, transpose) }

func view[T float32 | float64](data []T, stride int, transpose bool) Operand {
	o := Operand{unsafe.Pointer(unsafe.SliceData(data)), stride, 1, int(unsafe.Sizeof(data[0]))}
	if transpose {
		return o.transposed()
	}
	return o
}

func (o Operand) transposed() Operand { return Operand{o.first, o.colStep, o.rowStep, o.size} }

// from returns the part of o that starts at an element, which must exist.
func (o Operand) from(row, col int) Operand {
	o.first = unsafe.Add(o.first, (row*o.rowStep+col*o.colStep)*o.size)
	return o
}

// floats returns the first n elements of a float32 operand's memory.
func (o Operand) floats(n int) []float32 { return unsafe.Slice((*float32)(o.first), n) }

// clear sets the first n elements of o's memory to zero.
func (o Operand) clear(n int) { clear(unsafe.Slice((*byte)(o.first), n*o.size)) }

// copyFrom copies rows × cols elements from any layout.
func (o Operand) copyFrom(table *micro.Table, from Operand, rows, cols int) {
	if o.colStep != 1 {
		o, from, rows, cols = o.transposed(), from.transposed(), cols, rows
	}
	args := micro.CopyArgs{Out: o.first, X: from.first}
	if words := o.size / single; from.colStep == 1 || cols == 1 {
		args.OutStride, args.XStride, args.Rows, args.Cols = words*o.rowStep, words*from.rowStep, rows, words*cols
		table.Widen[micro.Float32](args)
		return
	}
	args.OutStride, args.XStride, args.Rows, args.Cols = o.rowStep, from.colStep, cols, rows
	if o.size == double {
		table.Transpose64(args)
	} else {
		table.Transpose[micro.Float32](args)
	}
}
