package gomlx

import (
	"math/bits"
	"sync"
	"unsafe"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/heed/heed/tensor"
)

// An array is the content of a slot during an execution. The zero array is an absent operand.
type array struct {
	shape  shapes.Shape
	flat   any
	packed *packedWeights // in place of flat, for constant weights

	escapes   bool           // a piece or the caller gets it, so it needs a buffer
	buffer    compute.Buffer // the stock backend's, over flat
	ours      bool           // the buffer was made by this execution
	donatable bool
	scratch   *[]float32 // the pooled memory under flat, if it has no buffer
	spares    *sync.Pool // buffers of its shape that earlier steps or executions are done with, unless that is dynamic
}

func load(b compute.Buffer) (a array, err error) {
	if a.shape, err = b.Shape(); err != nil {
		return a, err
	}
	a.buffer = b
	a.flat, err = b.Data()
	return a, err
}

// scratchPools[n] holds slices of 2ⁿ elements.
var scratchPools [bits.UintSize]sync.Pool

func sizeClass(size int) int { return bits.Len(uint(max(size, 1) - 1)) }

// allocate makes room, which it need not clear.
func (a *array) allocate(stock compute.Backend, shape shapes.Shape) (err error) {
	a.shape = shapes.Make(shape.DType, shape.Dimensions...)
	if !a.escapes {
		a.takeScratch()
		return nil
	}
	a.ours = true
	if a.spares != nil {
		if a.buffer, _ = a.spares.Get().(compute.Buffer); a.buffer != nil {
			a.flat, err = a.buffer.Data()
			return err
		}
	}
	a.buffer, a.flat, err = stock.NewSharedBuffer(0, a.shape)
	return err
}

// takeOver moves the scratch memory of from to a, if it is as large and a needs no buffer.
func (a *array) takeOver(from *array, shape shapes.Shape) bool {
	if a.escapes || from.scratch == nil || from.shape.Size() != shape.Size() {
		return false
	}
	a.shape, a.flat, a.scratch, from.scratch = shape, from.flat, from.scratch, nil
	return true
}

// borrow returns an array of float32 from the pool, until release.
func borrow(dims ...int) array {
	a := array{shape: shapes.Make(dtypes.Float32, dims...)}
	a.takeScratch()
	return a
}

func (a *array) takeScratch() {
	class := sizeClass((a.shape.Size()*a.shape.DType.Size() + 3) / 4)
	if a.scratch, _ = scratchPools[class].Get().(*[]float32); a.scratch == nil {
		a.scratch = new(make([]float32, 1<<class))
	}
	a.flat = dtypes.UnsafeAnySliceFromBytes(unsafe.Pointer(&(*a.scratch)[0]), a.shape.DType, a.shape.Size())
}

func (a *array) release() {
	if a.scratch != nil {
		scratchPools[sizeClass(len(*a.scratch))].Put(a.scratch)
	} else if a.ours && a.spares != nil {
		a.spares.Put(a.buffer)
	}
	*a = array{}
}

// floats returns nil for an absent operand.
func (a array) floats() []float32 {
	flat, _ := a.flat.([]float32)
	return flat
}

func (a array) row() matrix { return oneRow(a.floats()) }

// rows views a as a matrix with cols columns, which must not be zero.
func (a array) rows(cols int) matrix {
	return tensor.RowMajor(a.floats(), a.shape.Size()/cols, cols)
}

func product(dims []int) int {
	size := 1
	for _, d := range dims {
		size *= d
	}
	return size
}
