package attention

import (
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// A Partial is the result of attention over some of the keys.
type Partial struct {
	Out       tensor.View[float32]
	LogSumExp []float32
}

// Combine adds part to total, which has its shape and is not empty. The option is the caller's Threads.
func Combine(total, part Partial, option int) {
	const blockElements, nanosPerElement = 1 << 14, 0.1
	out := &total.Out
	j := combineJob{table: isa.Active(), total: total, part: part, rowsPerTask: blockElements/(out.Dim+64) + 1}
	threads := parallel.Threads(option, nanosPerElement*float64(len(total.LogSumExp))*float64(out.Dim+64))
	combineLoop.Run(&j, out.Batch*out.Heads*parallel.Pieces(out.Tokens, j.rowsPerTask), threads)
}

type combineJob struct {
	table       *micro.Table
	total, part Partial
	rowsPerTask int
}

var combineLoop = parallel.NewLoop(func(j *combineJob, task int, _ *parallel.Scratch) {
	a, b := &j.total.Out, &j.part.Out
	chunks := parallel.Pieces(a.Tokens, j.rowsPerTask)
	token, head, batch := task%chunks*j.rowsPerTask, task/chunks%a.Heads, task/chunks/a.Heads
	row := (batch*a.Heads+head)*a.Tokens + token
	args := micro.MergeArgs{
		OutStride: a.TokenStride, OtherStride: b.TokenStride, OutLog: &j.total.LogSumExp[row], OtherLog: &j.part.LogSumExp[row],
		Rows: min(j.rowsPerTask, a.Tokens-token), Cols: a.Dim,
	}
	if a.Dim > 0 {
		args.Out, args.Other = &a.Row(batch, head, token)[0], &b.Row(batch, head, token)[0]
	}
	j.table.Merge(args)
})
