// Package softmax drives the softmax of rows, its logarithm and its normaliser.
package softmax

import (
	"math"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// A Result is what a call writes.
type Result int

// The results.
const (
	Probabilities Result = iota
	LogProbabilities
	LogTotals
)

const (
	// chunk is the most elements for one microkernel call. Short rows go through all passes in
	// batches of this size, within the first-level cache. Long rows are summed a chunk at a time.
	chunk = 4096

	nanosPerElement = 0.2
	nanosPerRow     = 10
)

type job struct {
	table         *micro.Table
	want          Result
	out, x        tensor.Matrix[float32]
	factor, scale float32 // their product is the caller's Scale
	rowsPerTask   int
}

var loop = parallel.NewLoop((*job).do)

// Run writes the wanted result for each row of x. The scale and the option are the caller's Scale and Threads.
func Run(want Result, out, x tensor.Matrix[float32], scale float32, option int) {
	j := job{table: isa.Active(), want: want, out: out, x: x, rowsPerTask: max(chunk/max(x.Cols, 16), 1)}
	j.factor, j.scale = splitScale(scale)
	threads := parallel.Threads(option, float64(x.Rows)*(nanosPerRow+nanosPerElement*float64(x.Cols)))
	loop.Run(&j, parallel.Pieces(x.Rows, j.rowsPerTask), threads)
}

// splitScale returns an exact factor to apply before the maximum is subtracted, and a positive scale
// for afterwards. The subtraction then overflows only if the scaled difference would.
func splitScale(scale float32) (factor, rest float32) {
	if scale == 0 {
		return 1, 1
	}
	factor = float32(math.Copysign(1, float64(scale)))
	if scale*factor < 1 {
		factor /= 2
	}
	return factor, scale / factor
}

func (j *job) do(task int, scratch *parallel.Scratch) {
	first := task * j.rowsPerTask
	rows := min(j.rowsPerTask, j.x.Rows-first)
	maxima, sums := parallel.Take[float32](scratch, rows), parallel.Take[float32](scratch, rows)
	for r := range maxima {
		maxima[r] = float32(math.Inf(-1))
	}
	clear(sums)
	args := micro.SoftmaxArgs{OutStride: j.out.Stride, XStride: j.x.Stride, Rows: rows, Max: &maxima[0], Sum: &sums[0], Factor: j.factor}
	// pass runs a kernel over the chunk that starts at a column.
	pass := func(kernel func(micro.SoftmaxArgs), column int) {
		args.X, args.Cols = &j.x.Data[first*j.x.Stride+column], min(chunk, j.x.Cols-column)
		if j.want != LogTotals {
			args.Out = &j.out.Data[first*j.out.Stride+column]
		}
		kernel(args)
	}

	for column := 0; column < j.x.Cols; column += chunk {
		pass(j.table.RowMax, column)
	}

	exp, finish := j.table.RowExp, j.table.RowDivide
	if j.want != Probabilities {
		exp, finish = j.table.RowExpSum, j.table.RowShift
	}
	args.Scale = min(j.scale*math.Log2E, math.MaxFloat32)
	total := 0.0 // of the first row, which is the only one if there are several chunks
	for column := 0; column < j.x.Cols; column += chunk {
		pass(exp, column)
		total += float64(sums[0])
	}
	sums[0] = float32(total)

	args.Scale = j.scale
	if j.want == LogTotals {
		args.Out = &j.out.Data[first]
		j.table.LogTotal(args)
		return
	}
	for column := 0; column < j.x.Cols; column += chunk {
		pass(finish, column)
	}
}
