// Package convert drives the copies from one element type to another.
package convert

import (
	"unsafe"

	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// Run copies x to out, which has its shape and is not empty. The option is the caller's Threads.
func Run[To, From tensor.Float](kernel func(micro.CopyArgs), out tensor.Matrix[To], x tensor.Matrix[From], option int) {
	j := job{
		kernel: kernel, to: micro.StorageOf[To](), from: micro.StorageOf[From](),
		whole: micro.CopyArgs{Out: unsafe.Pointer(&out.Data[0]), X: unsafe.Pointer(&x.Data[0]), OutStride: out.Stride, XStride: x.Stride},
		grid:  parallel.NewGrid(x.Rows, x.Cols, blockElements),
	}
	loop.Run(&j, j.grid.Tasks(), parallel.Threads(option, nanosPerElement*float64(x.Rows*x.Cols)))
}

const (
	blockElements   = 16384
	nanosPerElement = 0.06
)

type job struct {
	kernel   func(micro.CopyArgs)
	to, from micro.Storage
	whole    micro.CopyArgs
	grid     parallel.Grid
}

var loop = parallel.NewLoop(func(j *job, task int, _ *parallel.Scratch) {
	args, block := j.whole, j.grid.Block(task)
	args.Out = j.to.Skip(args.Out, block.Row*args.OutStride+block.Col)
	args.X = j.from.Skip(args.X, block.Row*args.XStride+block.Col)
	args.Rows, args.Cols = block.Rows, block.Cols
	j.kernel(args)
})
