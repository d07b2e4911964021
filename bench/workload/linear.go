package workload

import (
	"cmp"
	"unsafe"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func init() {
	register(linear[float32]("linear-512", Compute, 512, 768, 3072))
	register(linear[float32]("linear-1", Read, 1, 4096, 4096))
	register(linear[tensor.BFloat16]("bf16-512", Compute, 512, 768, 3072))
}

// linear is a layer whose weights are stored as T.
func linear[T tensor.Float](name string, limit Limit, rows, inputs, outputs int) Workload {
	prepare := func() (*Problem, error) {
		x := tensor.RowMajor(normal(1, rows*inputs), rows, inputs)
		w, bias := tensor.RowMajor(normal(2, outputs*inputs), outputs, inputs), normal(3, outputs)
		out, stored := tensor.RowMajor(output(rows*outputs), rows, outputs), tensor.RowMajor(make([]T, outputs*inputs), outputs, inputs)
		if err := cmp.Or(kernels.Narrow(stored, w, kernels.Options{}), kernels.Widen(w, stored, kernels.Options{})); err != nil {
			return nil, err
		}
		packed, err := kernels.PackWeights(stored)
		p := linearProblem(out, x, w, bias, func(threads int) error {
			return kernels.Linear(out, x, packed, kernels.LinearOptions{Bias: bias, Threads: threads})
		})
		p.Operands = Linear{x, w, bias}
		return p, err
	}
	return Workload{
		Name: name, Limit: limit, Prepare: prepare,
		Flops: 2 * int64(rows) * int64(inputs) * int64(outputs),
		Bytes: 4*int64(rows*inputs+rows*outputs+outputs) + int64(outputs*inputs)*int64(unsafe.Sizeof(*new(T))),
	}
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
