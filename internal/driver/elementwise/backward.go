package elementwise

import (
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// A GateJob is the backward pass of a gated unit. Its matrices have one shape.
type GateJob struct {
	Kernel                   func(micro.GateArgs)
	DGate, DX, DOut, Gate, X tensor.Matrix[float32]
	grid                     parallel.Grid
}

// Run does the job. The option is the caller's Threads.
func (j *GateJob) Run(option int, nanosPerElement float64) {
	rows, cols := j.X.Rows, j.X.Cols
	if j.DGate.Stride == cols && j.DX.Stride == cols && j.DOut.Stride == cols && j.Gate.Stride == cols && j.X.Stride == cols {
		rows, cols = 1, rows*cols
	}
	j.grid = parallel.NewGrid(rows, cols, Block)
	gateLoop.Run(j, j.grid.Tasks(), parallel.Threads(option, nanosPerElement*float64(rows*cols)))
}

var gateLoop = parallel.NewLoop(func(j *GateJob, task int, _ *parallel.Scratch) {
	b := j.grid.Block(task)
	corner := func(m *tensor.Matrix[float32]) *float32 { return &m.Data[b.Row*m.Stride+b.Col] }
	j.Kernel(micro.GateArgs{
		DGate: corner(&j.DGate), DX: corner(&j.DX), DOut: corner(&j.DOut), Gate: corner(&j.Gate), X: corner(&j.X),
		DGateStride: j.DGate.Stride, DXStride: j.DX.Stride, DOutStride: j.DOut.Stride, GateStride: j.Gate.Stride, XStride: j.X.Stride,
		Rows: b.Rows, Cols: b.Cols,
	})
})

// AddToRows adds row i of x to row ids[i] of out, in the order of i. The option is the caller's Threads.
func AddToRows(out, x tensor.Matrix[float32], ids []int, option int) {
	const nanosPerElement = 0.3 // out's rows are seldom in cache
	j := scatterJob{out, x, ids, parallel.Threads(option, nanosPerElement*float64(x.Rows*x.Cols))}
	scatterLoop.Run(&j, j.owners, j.owners)
}

// A scatterJob gives each row of out to one task, so the number of tasks changes no sum's order.
type scatterJob struct {
	out, x tensor.Matrix[float32]
	ids    []int
	owners int
}

var scatterLoop = parallel.NewLoop(func(j *scatterJob, owner int, _ *parallel.Scratch) {
	for i, id := range j.ids {
		if id%j.owners != owner {
			continue
		}
		for to, from := j.out.Row(id), j.x.Row(i); len(to) > 0; {
			n := min(len(to), Block)
			ShortAxpy(to[:n], from[:n], 1)
			to, from = to[n:], from[n:]
		}
	}
})
