package workload

import (
	"math/rand/v2"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func init() {
	// Few rows go through 16 matrices, so that those come from memory as a model's do.
	for _, q := range []quantized{
		{name: "q8-1", format: kernels.Q8_0, matrices: 16, rows: 1, inputs: 4096, outputs: 4096},
		{name: "q4-1", format: kernels.Q4_0, matrices: 16, rows: 1, inputs: 4096, outputs: 4096},
		{name: "q4k-1", format: kernels.Q4_K, matrices: 16, rows: 1, inputs: 4096, outputs: 4096},
		{name: "q8-8", format: kernels.Q8_0, matrices: 16, rows: 8, inputs: 4096, outputs: 4096},
		{name: "q4-8", format: kernels.Q4_0, matrices: 16, rows: 8, inputs: 4096, outputs: 4096},
		{name: "q8-512", format: kernels.Q8_0, matrices: 1, rows: 512, inputs: 2048, outputs: 2048},
		{name: "q4-512", format: kernels.Q4_0, matrices: 1, rows: 512, inputs: 2048, outputs: 2048},
		{name: "q4k-512", format: kernels.Q4_K, matrices: 1, rows: 512, inputs: 2048, outputs: 2048},
	} {
		register(q.workload())
	}
}

// quantized multiplies each of some matrices by rows of its own.
type quantized struct {
	name                            string
	format                          kernels.Format
	matrices, rows, inputs, outputs int
}

func (q quantized) blockFormat() reference.BlockFormat {
	return reference.BlockFormats[q.format.String()]
}
func (q quantized) rowBytes() int { return q.inputs / q.blockFormat().Weights * q.blockFormat().Bytes }

func (q quantized) workload() Workload {
	w := Workload{Name: q.name, Limit: Integer, Prepare: q.prepare, Tolerance: 0.01}
	if q.matrices > 1 {
		w.Limit = Read
	}
	w.Flops = 2 * int64(q.matrices*q.rows) * int64(q.inputs*q.outputs)
	w.Bytes = int64(q.matrices * (q.outputs*q.rowBytes() + 4*q.rows*(q.inputs+q.outputs)))
	return w
}

func (q quantized) prepare() (*Problem, error) {
	// Every matrix is a copy of the same blocks, which saves time and changes nothing for the caches.
	format := q.blockFormat()
	blocks := make([]byte, q.outputs*q.rowBytes())
	format.Randomize(blocks, rand.NewPCG(2, 0))
	bias, opts := make([]float32, q.outputs), kernels.LinearOptions{}
	matrices := make([]*kernels.Weights, q.matrices)
	for i := range matrices {
		var err error
		if matrices[i], err = kernels.NewQuantizedWeights(q.format, q.outputs, q.inputs); err != nil {
			return nil, err
		}
		if err := kernels.PackBlocks(matrices[i], 0, blocks); err != nil {
			return nil, err
		}
	}
	w := narrowed(format.Decode(blocks), q.inputs)
	rows := q.matrices * q.rows
	x, out := tensor.RowMajor(normal(1, rows*q.inputs), rows, q.inputs), tensor.RowMajor(output(rows*q.outputs), rows, q.outputs)
	return linearProblem(out, x, w, bias, func(threads int) error {
		opts.Threads = threads
		for i, packed := range matrices {
			own := func(m tensor.Matrix[float32]) tensor.Matrix[float32] {
				return tensor.RowMajor(m.Data[i*q.rows*m.Cols:], q.rows, m.Cols)
			}
			if err := kernels.Linear(own(out), own(x), packed, opts); err != nil {
				return err
			}
		}
		return nil
	}), nil
}
