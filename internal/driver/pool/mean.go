package pool

import (
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// Mean writes each channel's mean over the real tokens.
func Mean(out []float32, x tensor.Matrix[float32], mask []bool, threads int) {
	parallel.Hold(func(scratch *parallel.Scratch) { sumRows(out, x, mask, true, threads, scratch) })
}

// fanIn is how many rows go into one sum. The sums are then summed in the same way, so rounding
// errors grow only with the logarithm of the length.
const fanIn = 64

// sumRows writes the sum of the real tokens, or their mean.
func sumRows(out []float32, x tensor.Matrix[float32], mask []bool, mean bool, threads int, scratch *parallel.Scratch) {
	level, count := sumJob{x: x}, x.Rows
	if mask != nil {
		level.tokens = realTokens(mask, scratch)
		count = len(level.tokens)
	}
	if count == 0 {
		clear(out)
		return
	}
	for rows := count; ; rows = parallel.Pieces(rows, fanIn) {
		summed := rows
		if x.Stride == 0 {
			level.tokens = repeatedTokens(rows, scratch)
			summed = len(level.tokens)
		}
		if rows <= fanIn {
			if level.out = tensor.RowMajor(out, 1, x.Cols); mean {
				level.divisor = float32(count)
			}
			level.run(summed, threads)
			return
		}
		sums := parallel.Pieces(summed, fanIn)
		level.out = tensor.RowMajor(parallel.Take[float32](scratch, sums*x.Cols), sums, x.Cols)
		level.run(summed, threads)
		level = sumJob{x: level.out}
	}
}

// repeatedTokens stands for any number of rows that all equal row 0, but for the last, which is
// row 1. Their sums are alike in the same way, so it names only the first sum's rows and the last's.
func repeatedTokens(rows int, scratch *parallel.Scratch) []int {
	tokens := parallel.Take[int](scratch, min(rows, fanIn+(rows-1)%fanIn+1))
	clear(tokens)
	tokens[len(tokens)-1] = 1
	return tokens
}

func realTokens(mask []bool, scratch *parallel.Scratch) []int {
	tokens := parallel.Take[int](scratch, len(mask))[:0]
	for token, isReal := range mask {
		if isReal {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// A sumJob adds each fanIn rows of x into a row of out.
type sumJob struct {
	tiling  tiling
	out, x  tensor.Matrix[float32]
	tokens  []int   // the rows of x that count, or nil for all
	divisor float32 // of the sums, unless it is zero
}

func (j *sumJob) run(rows, threads int) {
	j.tiling = newTiling(rows, j.x.Cols, fanIn, 1, threads)
	sumLoop.Run(j, j.tiling.tasks(), j.tiling.threads)
}

var sumLoop = parallel.NewLoop(func(j *sumJob, task int, _ *parallel.Scratch) {
	t := j.tiling.tile(task)
	sum := fold{tile: t, kernel: t.kernels.PoolSum, out: t.rows(&j.out, t.first/fanIn)}
	for i := t.first; i < t.end; {
		token, n := i, t.end-i
		if j.tokens != nil {
			token, n = j.tokens[i], consecutive(j.tokens[i:], n)
		}
		sum.add(n, t.rows(&j.x, token))
		i += n
	}
	sum.flush()
	if j.divisor != 0 {
		args := t.args(1, sum.out, sum.out)
		args.Divisor = j.divisor
		t.kernels.PoolDivide(args)
	}
})
