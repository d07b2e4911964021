// Package elementwise drives the kernels that treat each element on its own.
package elementwise

import (
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// Block is the most elements for one microkernel call: a whole number of steps of every ISA's loop.
const Block = 15 * 512

// Estimates of the nanoseconds for each element.
const (
	Arithmetic     = 0.07
	Transcendental = 0.25
)

// A Job applies a kernel to matrices of one shape. If it has one input, Y repeats X.
// An input may have a single column, if the kernel reads no other.
type Job struct {
	Kernel      func(micro.ElementArgs)
	Out, X, Y   tensor.Matrix[float32]
	Alpha, Beta float32
	grid        parallel.Grid
}

// ShortAxpy adds alpha·x to y, without the cost of a Job. Both have one length, from 1 to Block.
func ShortAxpy(y, x []float32, alpha float32) {
	isa.Active().AddScaled(micro.ElementArgs{Out: &y[0], X: &x[0], Y: &y[0], Rows: 1, Cols: len(y), Alpha: alpha})
}

var loop = parallel.NewLoop((*Job).do)

// Run does the job. The option is the caller's Threads.
func (j *Job) Run(option int, nanosPerElement float64) {
	rows, cols := j.Out.Rows, j.Out.Cols
	if j.Out.Stride == cols && j.X.Stride == cols && j.Y.Stride == cols && j.X.Cols == j.Y.Cols {
		rows, cols = 1, rows*cols // one long row has one partial vector
	}
	j.grid = parallel.NewGrid(rows, cols, Block)
	if tasks := j.grid.Tasks(); tasks == 1 {
		j.apply(parallel.Block{Rows: rows, Cols: cols})
	} else {
		loop.Run(j, tasks, parallel.Threads(option, nanosPerElement*float64(rows*cols)))
	}
}

func (j *Job) do(task int, _ *parallel.Scratch) { j.apply(j.grid.Block(task)) }

func (j *Job) apply(b parallel.Block) {
	corner := func(m *tensor.Matrix[float32]) *float32 {
		if m.Cols < j.Out.Cols {
			return &m.Data[b.Row*m.Stride]
		}
		return &m.Data[b.Row*m.Stride+b.Col]
	}
	j.Kernel(micro.ElementArgs{
		Out: corner(&j.Out), X: corner(&j.X), Y: corner(&j.Y),
		OutStride: j.Out.Stride, XStride: j.X.Stride, YStride: j.Y.Stride,
		Rows: b.Rows, Cols: b.Cols, Alpha: j.Alpha, Beta: j.Beta,
	})
}
