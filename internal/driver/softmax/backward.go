package softmax

import (
	"cmp"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

type backwardJob struct {
	sum, finish   func(micro.SoftmaxGradientArgs)
	dx, dout, out tensor.Matrix[float32]
	scale         float32
	rowsPerTask   int
}

// Backward writes the gradient of x, given out, which is the result of Run, and its gradient.
func Backward(of Result, dx, dout, out tensor.Matrix[float32], scale float32, option int) {
	table := isa.Active()
	j := backwardJob{table.RowDots, table.RowSlopes, dx, dout, out, cmp.Or(scale, 1), max(chunk/max(dx.Cols, 16), 1)}
	if of == LogProbabilities {
		j.sum, j.finish = table.RowSums, table.RowLogSlopes
	}
	threads := parallel.Threads(option, float64(dx.Rows)*(nanosPerRow+nanosPerElement*float64(dx.Cols)))
	backwardLoop.Run(&j, parallel.Pieces(dx.Rows, j.rowsPerTask), threads)
}

var backwardLoop = parallel.NewLoop(func(j *backwardJob, task int, scratch *parallel.Scratch) {
	first := task * j.rowsPerTask
	sums := parallel.Take[float32](scratch, min(j.rowsPerTask, j.dx.Rows-first))
	pass := func(kernel func(micro.SoftmaxGradientArgs), column int) {
		kernel(micro.SoftmaxGradientArgs{
			Out: &j.dx.Row(first)[column], X: &j.dout.Row(first)[column], Y: &j.out.Row(first)[column],
			OutStride: j.dx.Stride, XStride: j.dout.Stride, YStride: j.out.Stride,
			Rows: len(sums), Cols: min(chunk, j.dx.Cols-column), Sum: &sums[0], Scale: j.scale,
		})
	}
	total := 0.0 // of the first row, which is the only one if there are several chunks
	for column := 0; column < j.dx.Cols; column += chunk {
		pass(j.sum, column)
		total += float64(sums[0])
	}
	sums[0] = float32(total)
	for column := 0; column < j.dx.Cols; column += chunk {
		pass(j.finish, column)
	}
})
