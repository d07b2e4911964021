package workload

import (
	"math"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func init() {
	register(layerNorm("layernorm-512", 512, 768))
	register(gelu("gelu-512", 512, 3072))
}

func layerNorm(name string, rows, cols int) Workload {
	const epsilon = 1e-5
	return Workload{Name: name, Limit: Copy, Bytes: int64(2 * 4 * (rows + 1) * cols), Prepare: func() (*Problem, error) {
		x, weight, bias := tensor.RowMajor(normal(1, rows*cols), rows, cols), normal(2, cols), normal(3, cols)
		out := tensor.RowMajor(output(rows*cols), rows, cols)
		return &Problem{
			Call: func(threads int) error {
				return kernels.LayerNorm(out, x, weight, bias, epsilon, kernels.NormOptions{Threads: threads})
			},
			Out:  out.Data,
			Rows: rows,
			Want: func(row int) []float64 {
				return reference.LayerNorm(reference.Widen(x.Row(row)), reference.Widen(weight), reference.Widen(bias), epsilon)
			},
			Plain: func(row int) { plainLayerNorm(out.Row(row), x.Row(row), weight, bias, epsilon) },
			Parts: rows,

			Operands: LayerNorm{x, weight, bias, epsilon},
		}, nil
	}}
}

func plainLayerNorm(out, x, weight, bias []float32, epsilon float32) {
	var mean, squares float32
	for _, v := range x {
		mean += v
	}
	mean /= float32(len(x))
	for _, v := range x {
		squares += (v - mean) * (v - mean)
	}
	scale := float32(1 / math.Sqrt(float64(squares/float32(len(x))+epsilon)))
	for i, v := range x {
		out[i] = (v-mean)*scale*weight[i] + bias[i]
	}
}

func gelu(name string, rows, cols int) Workload {
	return Workload{Name: name, Limit: Copy, Bytes: int64(2 * 4 * rows * cols), Prepare: func() (*Problem, error) {
		x := tensor.RowMajor(normal(1, rows*cols), rows, cols)
		out := tensor.RowMajor(output(rows*cols), rows, cols)
		return &Problem{
			Call: func(threads int) error {
				return kernels.Activate(out, x, kernels.GELU, kernels.Options{Threads: threads})
			},
			Out:   out.Data,
			Rows:  rows,
			Want:  func(row int) []float64 { return reference.Activate("GELU", reference.Widen(x.Row(row))) },
			Plain: func(row int) { plainGELU(out.Row(row), x.Row(row)) },
			Parts: rows,

			Operands: GELU{x},
		}, nil
	}}
}

func plainGELU(out, x []float32) {
	for i, v := range x {
		out[i] = v / 2 * float32(1+math.Erf(float64(v)/math.Sqrt2))
	}
}
