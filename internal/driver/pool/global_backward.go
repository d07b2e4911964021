package pool

import (
	"math"

	"github.com/heed/heed/internal/driver/reduce"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// GlobalBackward writes the gradients of Global's q and k.
func GlobalBackward(dq, dk tensor.Matrix[float32], dout []float32, q, k tensor.Matrix[float32], heads int, mask []bool, threads int) (err error) {
	g := global{q: q, k: k, heads: heads, threads: threads, mask: mask}
	parallel.Hold(func(scratch *parallel.Scratch) {
		if err = g.recompute(scratch); err == nil {
			g.backward(dq, dk, dout, scratch)
		}
	})
	return err
}

// recompute runs the forward pass, and keeps what the backward pass needs.
func (g *global) recompute(scratch *parallel.Scratch) error {
	g.out, g.logSumExp = parallel.Take[float32](scratch, g.q.Cols), parallel.Take[float32](scratch, g.heads)
	return g.attend(scratch)
}

// An attendJob's tasks each write fanIn rows of dk, and one of the parts of the query's gradient.
// Attention's own backward pass would leave all lanes but one idle.
type attendJob struct {
	kernels   *micro.Table
	args      micro.AttendArgs
	k         sequence
	dk, parts tensor.Matrix[float32]
}

func (g *global) backward(dq, dk tensor.Matrix[float32], dout []float32, scratch *parallel.Scratch) {
	kernels, channels, dim := isa.Active(), g.k.Cols, g.k.Cols/g.heads
	scale := func(row []float32) {
		kernels.Scaled(micro.ElementArgs{Out: &row[0], X: &row[0], Rows: 1, Cols: channels, Alpha: float32(1 / math.Sqrt(float64(dim)))})
	}
	scale(g.query)
	means := parallel.Take[float32](scratch, g.heads)
	for head := range means {
		means[head] = reduce.Dot(dout[head*dim:][:dim], g.out[head*dim:][:dim], 1)
	}

	tasks := parallel.Pieces(g.k.Rows, fanIn)
	j := attendJob{
		kernels: kernels, k: sequence{Matrix: g.k, mask: g.mask}, dk: dk,
		parts: tensor.RowMajor(parallel.Take[float32](scratch, tasks*channels), tasks, channels),
		args:  micro.AttendArgs{Query: &g.query[0], Gradient: &dout[0], LogSumExp: &g.logSumExp[0], Mean: &means[0], Rows: g.heads, Cols: dim},
	}
	attendLoop.Run(&j, tasks, parallel.Threads(g.threads, 2*nanosPerElement*float64(g.k.Rows*channels)))

	dquery := parallel.Take[float32](scratch, channels)
	sumRows(dquery, j.parts, nil, false, g.threads, scratch)
	scale(dquery)
	MeanBackward(dq, dquery, g.mask, g.threads)
}

var attendLoop = parallel.NewLoop(func(j *attendJob, task int, scratch *parallel.Scratch) {
	args, part := j.args, j.parts.Row(task)
	args.Weight, args.Slope = &parallel.Take[float32](scratch, args.Rows)[0], &parallel.Take[float32](scratch, args.Rows)[0]
	clear(part)
	for token := task * fanIn; token < min((task+1)*fanIn, j.k.Rows); token++ {
		if j.k.hidden(token) {
			clear(j.dk.Row(token))
			continue
		}
		args.Out, args.Sum, args.Key = &j.dk.Row(token)[0], &part[0], &j.k.Row(token)[0]
		j.kernels.PoolAttend(args)
	}
})
