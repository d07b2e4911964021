// Package slots lays out and fills the memory in which a cache keeps keys or values.
package slots

import (
	"unsafe"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/memory"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// Line is the bytes in a cache line. Each head starts on one.
const Line = memory.Line

// Layout returns a head-major view, still without its data, and the elements that it needs.
func Layout[T tensor.Float](batch, heads, tokens, dim int) (v tensor.View[T], elements int) {
	size := micro.StorageOf[T]().Size()
	v = tensor.HeadMajor[T](nil, batch, heads, tokens, dim)
	v.HeadStride = parallel.Pieces(tokens*dim, Line/size) * (Line / size)
	v.BatchStride = heads * v.HeadStride
	return v, batch * v.BatchStride
}

// New returns a Layout in new memory.
func New[T tensor.Float](batch, heads, tokens, dim int) tensor.View[T] {
	v, elements := Layout[T](batch, heads, tokens, dim)
	v.Data = memory.Streamed[T](elements)
	return v
}

// Copy copies the first tokens of each head between two views from [New].
func Copy[T tensor.Float](to, from tensor.View[T], tokens int) {
	for head := range from.Batch * from.Heads {
		copy(to.Data[head*to.HeadStride:], from.Data[head*from.HeadStride:][:tokens*from.Dim])
	}
}

// Fill fills out with the tokens of x from first on, rounded to T.
func Fill[T tensor.Float](out *tensor.View[T], x *tensor.View[float32], first int) {
	const elementsPerCall = 16384
	kernel, grid := isa.Active().Narrow[micro.StorageOf[T]()], parallel.NewGrid(out.Tokens, out.Dim, elementsPerCall)
	for task := range grid.Tasks() {
		block := grid.Block(task)
		args := micro.CopyArgs{OutStride: out.TokenStride, XStride: x.TokenStride, Rows: block.Rows, Cols: block.Cols}
		for batch := range out.Batch {
			for head := range out.Heads {
				args.Out = unsafe.Pointer(&out.Row(batch, head, block.Row)[block.Col])
				args.X = unsafe.Pointer(&x.Row(batch, head, first+block.Row)[block.Col])
				kernel(args)
			}
		}
	}
}
