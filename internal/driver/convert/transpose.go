package convert

import (
	"unsafe"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// side is that of the squares that tasks transpose: one and its transpose fit the first-level cache.
const side = 64

// Transpose sets out[c][r] = x[r][c], where x is not empty. The option is the caller's Threads.
func Transpose(out, x tensor.Matrix[float32], option int) {
	j := transposeJob{isa.Active().Transpose[micro.Float32], out, x}
	tasks := parallel.Pieces(x.Rows, side) * parallel.Pieces(x.Cols, side)
	transposeLoop.Run(&j, tasks, parallel.Threads(option, 2*nanosPerElement*float64(x.Rows*x.Cols)))
}

type transposeJob struct {
	kernel func(micro.CopyArgs)
	out, x tensor.Matrix[float32]
}

var transposeLoop = parallel.NewLoop(func(j *transposeJob, task int, _ *parallel.Scratch) {
	down := parallel.Pieces(j.x.Rows, side)
	row, col := task%down*side, task/down*side
	j.kernel(micro.CopyArgs{
		Out: unsafe.Pointer(&j.out.Data[col*j.out.Stride+row]), OutStride: j.out.Stride,
		X: unsafe.Pointer(&j.x.Data[row*j.x.Stride+col]), XStride: j.x.Stride,
		Rows: min(side, j.x.Rows-row), Cols: min(side, j.x.Cols-col),
	})
})
