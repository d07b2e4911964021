package recurrence

import (
	"sort"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// Convolution is the checked arguments of a short causal convolution. A state is the last rows of its sequence.
type Convolution struct {
	Sequences
	Out, X, Weights tensor.Matrix[float32]
	Bias            []float32
	Activation      int
}

// A task's size keeps its weights, and the rows that its windows share, in the first-level cache.
const taskRows, taskCols = 32, 1024

// Run computes the convolution, and then moves the states on. The option is the caller's Threads.
func (c *Convolution) Run(option int) {
	const nanosPerElement = 0.3
	threads, across := parallel.Threads(option, nanosPerElement*float64(c.X.Rows*c.X.Cols)), parallel.Pieces(c.X.Cols, taskCols)
	convolveLoop.Run(c, parallel.Pieces(c.X.Rows, taskRows)*across, threads)
	rememberLoop.Run(c, len(c.States), threads)
}

var convolveLoop = parallel.NewLoop(func(c *Convolution, task int, scratch *parallel.Scratch) {
	table, across, past := isa.Active(), parallel.Pieces(c.X.Cols, taskCols), c.Weights.Rows-1
	row, col := task/across*taskRows, task%across*taskCols
	cols, last := min(taskCols, c.X.Cols-col), min(row+taskRows, c.X.Rows)
	bias, joined := parallel.Take[float32](scratch, cols), parallel.Take[float32](scratch, (past+min(past, taskRows))*cols)
	if clear(bias); c.Bias != nil {
		copy(bias, c.Bias[col:])
	}
	args := micro.ConvolveArgs{OutStride: c.Out.Stride, Weights: &c.Weights.Data[col], WeightsStride: c.Weights.Stride, Bias: &bias[0], Cols: cols, Taps: past + 1}
	for ; row < last; row += args.Rows {
		sequence := max(sort.SearchInts(c.Bounds, row+1)-1, 0)
		first, end := c.rows(sequence, c.X.Rows)
		args.Out, args.Rows = &c.Out.Row(row)[col], min(end, last, row+4)-row
		if row-past >= first {
			args.X, args.XStride = &c.X.Row(row - past)[col], c.X.Stride
		} else { // the windows reach into the state
			args.X, args.XStride, args.Rows = &joined[0], cols, min(args.Rows, first+past-row)
			for i := range past + args.Rows {
				copy(joined[i*cols:][:cols], c.input(sequence, first, row-past+i)[col:])
			}
		}
		if table.ConvolveRows(args); c.Activation != micro.Identity {
			table.Activate[c.Activation](micro.ElementArgs{Out: args.Out, X: args.Out, OutStride: c.Out.Stride, XStride: c.Out.Stride, Rows: args.Rows, Cols: cols})
		}
	}
})

// input returns a row of a sequence that starts at first, or one before that from its state.
func (c *Convolution) input(sequence, first, row int) []float32 {
	if row >= first {
		return c.X.Row(row)
	}
	return c.States[sequence][(row-first+c.Weights.Rows-1)*c.X.Cols:][:c.X.Cols]
}

var rememberLoop = parallel.NewLoop(func(c *Convolution, sequence int, _ *parallel.Scratch) {
	first, end := c.rows(sequence, c.X.Rows)
	for i, past := 0, c.Weights.Rows-1; i < past && c.X.Cols > 0; i++ {
		copy(c.States[sequence][i*c.X.Cols:], c.input(sequence, first, end-past+i))
	}
})
