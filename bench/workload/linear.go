package workload

import (
	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func init() {
	register(linear(Workload{Name: "linear-512", Limit: Compute}, 0, 512, 768, 3072))
	register(linear(Workload{Name: "linear-1", Limit: Read}, 0, 1, 4096, 4096))
	register(linear(Workload{Name: "int8-512", Limit: Integer, Tolerance: 0.02}, kernels.INT8, 512, 768, 3072))
	register(linear(Workload{Name: "bf16-512", Limit: Compute, Tolerance: 0.01}, kernels.BF16, 512, 768, 3072))
}

// linear completes the workload of a layer whose weights are float32, or quantised from that to a format.
func linear(load Workload, format kernels.Format, rows, inputs, outputs int) Workload {
	load.Prepare = func() (*Problem, error) {
		x := tensor.RowMajor(normal(1, rows*inputs), rows, inputs)
		w, bias := tensor.RowMajor(normal(2, outputs*inputs), outputs, inputs), normal(3, outputs)
		out := tensor.RowMajor(output(rows*outputs), rows, outputs)
		packed, err := packAs(format, w)
		p := linearProblem(out, x, w, bias, func(threads int) error {
			return kernels.Linear(out, x, packed, kernels.LinearOptions{Bias: bias, Threads: threads})
		})
		if format == 0 {
			p.Operands = Linear{x, w, bias}
		}
		return p, err
	}
	perOutput := map[kernels.Format]int{0: 4 * inputs, kernels.BF16: 2 * inputs, kernels.INT8: inputs + 4}[format] // as the peers count
	load.Flops, load.Bytes = 2*int64(rows)*int64(inputs)*int64(outputs), int64(4*(rows*inputs+rows*outputs+outputs)+outputs*perOutput)
	return load
}

// packAs also sets w to the weights that the result stands for.
func packAs(format kernels.Format, w tensor.Matrix[float32]) (*kernels.Weights, error) {
	if format == 0 {
		return kernels.PackWeights(w)
	}
	packed, err := kernels.NewQuantizedWeights(format, w.Rows, w.Cols)
	if err != nil {
		return nil, err
	}
	err = kernels.PackRows(packed, 0, w)
	for r := range w.Rows {
		for k, weight := range reference.Quantize(format.String(), w.Row(r)) {
			w.Row(r)[k] = float32(weight)
		}
	}
	return packed, err
}

// linearProblem returns the problem of a call that sets out to x·wᵀ + bias.
func linearProblem(out, x, w tensor.Matrix[float32], bias []float32, call func(threads int) error) *Problem {
	return &Problem{
		Call: call,
		Out:  out.Data,
		Rows: out.Rows,
		Want: func(row int) []float64 {
			want, input := reference.Widen(bias), reference.Widen(x.Row(row))
			for c := range want {
				sum, _ := reference.SumOfProducts(input, reference.Widen(w.Row(c)))
				want[c] += sum
			}
			return want
		},
		Plain: func(row int) { plainLinear(out.Row(row), x.Row(row), w, bias) },
		Parts: out.Rows,
	}
}

func plainLinear(out, x []float32, w tensor.Matrix[float32], bias []float32) {
	for c, sum := range bias {
		for k, weight := range w.Row(c) {
			sum += x[k] * weight
		}
		out[c] = sum
	}
}
