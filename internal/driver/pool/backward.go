package pool

import (
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// room returns rows of a tile's width, with arbitrary contents.
func (t *tile) room(rows int, scratch *parallel.Scratch) band {
	return band{parallel.Take[float32](scratch, rows*t.cols), t.cols}
}

// eachRun cuts the tokens from first up to end into short runs, which are of one kind in x.
func (t *tile) eachRun(x *sequence, first, end int, do func(token, n int)) {
	for token, n := first, 0; token < end; token += n {
		n = x.run(token, min(end-token, t.bandRows()), onward)
		do(token, n)
	}
}

// MeanBackward shares dout equally among the real tokens.
func MeanBackward(dx tensor.Matrix[float32], dout []float32, mask []bool, threads int) {
	j := shareJob{newTiling(dx.Rows, dx.Cols, rowsPerTask(dx.Cols), 1, threads), sequence{Matrix: dx, mask: mask}, dout, dx.Rows}
	for _, isReal := range mask {
		if !isReal {
			j.count--
		}
	}
	shareLoop.Run(&j, j.tasks(), j.threads)
}

type shareJob struct {
	tiling
	dx    sequence
	dout  []float32
	count int
}

var shareLoop = parallel.NewLoop(func(j *shareJob, task int, scratch *parallel.Scratch) {
	t := j.tile(task)
	share := repeated(t.room(1, scratch).data)
	args := t.args(1, share, repeated(j.dout[t.col:]))
	args.Divisor = float32(j.count)
	t.kernels.PoolDivide(args)
	stream := streams(j.dx.Matrix)
	t.eachRun(&j.dx, t.first, t.end, func(token, n int) {
		switch dx := t.rows(&j.dx.Matrix, token); {
		case j.dx.hidden(token):
			t.max(n, dx, repeated(zeros[:]))
		case stream:
			t.stream(n, dx, share, share)
		default:
			t.max(n, dx, share)
		}
	})
	if stream {
		t.kernels.PoolFence(micro.PoolArgs{})
	}
})
