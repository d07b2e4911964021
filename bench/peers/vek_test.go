package peers

import (
	"math"
	"testing"

	"github.com/viterin/vek/vek32"

	"github.com/heed/heed/bench/workload"
	"github.com/heed/heed/tensor"
)

func vek(_ testing.TB, p *workload.Problem) *formulation {
	out := tensor.RowMajor(p.Out, p.Rows, len(p.Out)/p.Rows)
	eachRow := func(compute func(out []float32, r int)) *formulation {
		return &formulation{call: func() {
			for r := range out.Rows {
				compute(out.Row(r), r)
			}
		}}
	}
	switch in := p.Operands.(type) {
	case workload.Attention:
		return tiledAttention(p.Out, in, products{
			scores: func(k matrix) func(out, q matrix) {
				k = transposed(k)
				return func(out, q matrix) { vekMultiply(out, q, k) }
			},
			softmax:  vekSoftmax,
			multiply: vekMultiply,
		})
	case workload.Linear:
		return vekLinear(out, in)
	case workload.Softmax:
		return eachRow(func(out []float32, r int) { vekSoftmax(out, in.X.Row(r), 1) })
	case workload.LayerNorm:
		return eachRow(func(out []float32, r int) {
			vek32.SubNumber_Into(out, in.X.Row(r), vek32.Mean(in.X.Row(r)))
			vek32.MulNumber_Inplace(out, float32(1/math.Sqrt(float64(vek32.Dot(out, out)/float32(len(out))+in.Epsilon))))
			vek32.Mul_Inplace(out, in.Weight)
			vek32.Add_Inplace(out, in.Bias)
		})
	case workload.Rotary:
		pairs := in.X.Dim / 2
		term := make([]float32, pairs)
		return eachRow(func(out []float32, token int) {
			sin, cos := in.SinCos.Row(token)[:pairs], in.SinCos.Row(token)[pairs:]
			for head := range in.X.Heads {
				x, y := in.X.Row(0, head, token), out[head*in.X.Dim:][:in.X.Dim]
				vek32.Sub_Inplace(vek32.Mul_Into(y[:pairs], x[:pairs], cos), vek32.Mul_Into(term, x[pairs:], sin))
				vek32.Add_Inplace(vek32.Mul_Into(y[pairs:], x[pairs:], cos), vek32.Mul_Into(term, x[:pairs], sin))
			}
		})
	case workload.LocalMax:
		return eachRow(func(out []float32, r int) {
			vekMax(out, in.X.SliceRows(max(r-in.Window/2, 0), min(r+in.Window/2+1, in.X.Rows)))
		})
	case workload.SegmentMax:
		return eachRow(func(row []float32, r int) {
			if r%in.Length == 0 {
				vekMax(row, in.X.SliceRows(r, r+in.Length))
			} else {
				copy(row, out.Row(r-1))
			}
		})
	}
	return nil
}

func vekMultiply(out, a, b matrix) { vek32.MatMul_Into(out.Data, a.Data, b.Data, a.Cols) }

func vekLinear(out matrix, in workload.Linear) *formulation {
	a, b := in.W, transposed(in.X) // vek has a path of its own for a matrix times a column
	if in.X.Rows > 1 {
		a, b = in.X, transposed(in.W)
	}
	return &formulation{call: func() {
		vekMultiply(out, a, b)
		for r := range out.Rows {
			vek32.Add_Inplace(out.Row(r), in.Bias)
		}
	}}
}

// vekSoftmax can work in place.
func vekSoftmax(out, x []float32, scale float32) {
	copy(out, x)
	vek32.SubNumber_Inplace(out, vek32.Max(out))
	if scale != 1 {
		vek32.MulNumber_Inplace(out, scale)
	}
	vek32.Exp_Inplace(out)
	vek32.MulNumber_Inplace(out, 1/vek32.Sum(out))
}

func vekMax(out []float32, x matrix) {
	copy(out, x.Row(0))
	for r := 1; r < x.Rows; r++ {
		vek32.Maximum_Inplace(out, x.Row(r))
	}
}
