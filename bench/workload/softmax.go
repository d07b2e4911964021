package workload

import (
	"math"
	"slices"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/softmax"
	"github.com/heed/heed/tensor"
)

func init() {
	register(softmaxRows("softmax-1k", 64, 1024))
	register(softmaxRows("softmax-vocab", 16, 50265))
}

func softmaxRows(name string, rows, cols int) Workload {
	return Workload{Name: name, Limit: Copy, Bytes: int64(2 * 4 * rows * cols), Prepare: func() (*Problem, error) {
		x := tensor.RowMajor(normal(1, rows*cols), rows, cols)
		out := tensor.RowMajor(output(rows*cols), rows, cols)
		return &Problem{
			Call:  func(threads int) error { return softmax.Rows(out, x, softmax.Options{Threads: threads}) },
			Out:   out.Data,
			Rows:  rows,
			Want:  func(row int) []float64 { return reference.Softmax(reference.Widen(x.Row(row)), 1) },
			Plain: func(row int) { plainSoftmax(out.Row(row), x.Row(row)) },
			Parts: rows,

			Operands: Softmax{x},
		}, nil
	}}
}

func plainSoftmax(out, x []float32) {
	best, sum := slices.Max(x), float32(0)
	for i, score := range x {
		out[i] = float32(math.Exp(float64(score - best)))
		sum += out[i]
	}
	for i := range out {
		out[i] /= sum
	}
}
