package peers

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/heed/heed/bench/workload"
	"github.com/heed/heed/tensor"
)

func gonum(_ testing.TB, p *workload.Problem) *formulation {
	switch in := p.Operands.(type) {
	case workload.Attention:
		return tiledAttention(p.Out, in, products{
			scores: func(k matrix) func(out, q matrix) {
				return func(out, q matrix) { gemm(out, q, k, blas.Trans, 0) }
			},
			softmax:  gonumSoftmax,
			multiply: func(out, a, b matrix) { gemm(out, a, b, blas.NoTrans, 0) },
		})
	case workload.Linear:
		out := tensor.RowMajor(p.Out, in.X.Rows, in.W.Rows)
		return &formulation{call: func() {
			for r := range out.Rows {
				copy(out.Row(r), in.Bias)
			}
			gemm(out, in.X, in.W, blas.Trans, 1) // for one row too, as its Sgemv uses only one thread
		}}
	}
	return nil
}

func gemm(out, a, b matrix, transposeB blas.Transpose, beta float32) {
	general := func(m matrix) blas32.General {
		return blas32.General{Rows: m.Rows, Cols: m.Cols, Stride: m.Stride, Data: m.Data}
	}
	blas32.Gemm(blas.NoTrans, transposeB, 1, general(a), general(b), beta, general(out))
}

// gonumSoftmax uses package math, as gonum has no float32 exponential.
func gonumSoftmax(out, x []float32, scale float32) {
	best, sum := slices.Max(x), float32(0)
	for i, score := range x {
		out[i] = float32(math.Exp(float64(scale * (score - best))))
		sum += out[i]
	}
	blas32.Scal(1/sum, blas32.Vector{N: len(out), Inc: 1, Data: out})
}
