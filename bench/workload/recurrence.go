package workload

import (
	"math"
	"slices"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// The first two have the shapes of Qwen3.5's smallest model, and the third that of whisper-base's second layer.
func init() {
	register(deltaRule("delta-512", 512, 16, 128))
	register(causalConv("causalconv-512", 512, 6144, 4))
	register(conv("conv-3k", 3000, 512, 3, 2))
}

func deltaRule(name string, tokens, heads, dim int) Workload {
	size := tokens * heads * dim
	return Workload{Name: name, Limit: Compute, Flops: 7 * int64(size) * int64(dim), Bytes: int64(4 * (4*size + 2*tokens*heads)), Prepare: func() (*Problem, error) {
		view := func(data []float32) tensor.View[float32] { return tensor.TokenMajor(data, 1, tokens, heads, dim) }
		q, k, v, out := view(normal(1, size)), view(normal(2, size)), view(normal(3, size)), view(output(size))
		logDecay, beta := tensor.RowMajor(normal(4, tokens*heads), tokens, heads), tensor.RowMajor(normal(5, tokens*heads), tokens, heads)
		scale, states := float32(1/math.Sqrt(float64(dim))), [][]float32{aligned[float32](heads * dim * dim)}
		for i := range k.Data {
			k.Data[i] *= scale
		}
		for i, x := range logDecay.Data {
			logDecay.Data[i], beta.Data[i] = -x*x/10, 0.5+beta.Data[i]/8
		}
		return &Problem{
			Call: func(threads int) error {
				clear(states[0])
				return kernels.GatedDeltaRule(out, q, k, v, logDecay, beta, states, kernels.DeltaOptions{Threads: threads})
			},
			Out: out.Data, Rows: tokens * heads, Parts: heads,
			Want: func(row int) (want []float64) {
				h, state := row%heads, slices.Collect(slices.Chunk(make([]float64, dim*dim), dim))
				for t := range row/heads + 1 {
					want = reference.DeltaStep(state, reference.Widen(q.Row(0, h, t)), reference.Widen(k.Row(0, h, t)), reference.Widen(v.Row(0, h, t)),
						float64(logDecay.Row(t)[h]), float64(beta.Row(t)[h]))
				}
				for i := range want {
					want[i] *= float64(scale)
				}
				return want
			},
			Plain: func(h int) {
				columns := slices.Collect(slices.Chunk(make([]float32, dim*dim), dim))
				for t := range tokens {
					decay := float32(math.Exp(float64(logDecay.Row(t)[h])))
					for c, column := range columns {
						out.Row(0, h, t)[c] = scale * plainDeltaStep(column, q.Row(0, h, t), k.Row(0, h, t), v.Row(0, h, t)[c], decay, beta.Row(t)[h])
					}
				}
			},
		}, nil
	}}
}

func plainDeltaStep(column, q, k []float32, v, decay, beta float32) (out float32) {
	for i := range column {
		column[i] *= decay
		v -= k[i] * column[i]
	}
	for i := range column {
		column[i] += k[i] * beta * v
		out += q[i] * column[i]
	}
	return out
}

func causalConv(name string, tokens, channels, taps int) Workload {
	return Workload{Name: name, Limit: Copy, Bytes: int64(4 * (2*tokens + taps) * channels), Prepare: func() (*Problem, error) {
		x, out := tensor.RowMajor(normal(1, tokens*channels), tokens, channels), tensor.RowMajor(output(tokens*channels), tokens, channels)
		weights, states := tensor.RowMajor(normal(2, taps*channels), taps, channels), [][]float32{make([]float32, (taps-1)*channels)}
		wide := func(m tensor.Matrix[float32]) [][]float64 {
			return slices.Collect(slices.Chunk(reference.Widen(m.Data[:m.Rows*channels]), channels))
		}
		return &Problem{
			Call: func(threads int) error {
				clear(states[0])
				return kernels.CausalConv(out, x, weights, states, kernels.CausalConvOptions{Threads: threads})
			},
			Out: out.Data, Rows: tokens, Parts: tokens,
			Want: func(row int) []float64 {
				return reference.CausalConv(wide(x.SliceRows(max(row+1-taps, 0), row+1)), wide(weights), nil)
			},
			Plain: func(row int) {
				sums := out.Row(row)
				clear(sums)
				for tap := max(taps-1-row, 0); tap < taps; tap++ {
					inputs := x.Row(row - taps + 1 + tap)
					for c, weight := range weights.Row(tap) {
						sums[c] += weight * inputs[c]
					}
				}
			},
		}, nil
	}}
}

// conv has one step of padding, and as many outputs as channels.
func conv(name string, steps, channels, size, stride int) Workload {
	rows, depth := (steps+2-size)/stride+1, size*channels
	load := Workload{Name: name, Limit: Compute, Flops: 2 * int64(rows*channels) * int64(depth), Bytes: int64(4 * channels * (steps + rows + depth + 1))}
	load.Prepare = func() (*Problem, error) {
		padded, w, bias := normal(1, (steps+2)*channels), tensor.RowMajor(normal(2, channels*depth), channels, depth), normal(3, channels)
		clear(padded[:channels])
		clear(padded[(steps+1)*channels:])
		x, out := tensor.RowMajor(padded[channels:], steps, channels), tensor.RowMajor(output(rows*channels), rows, channels)
		packed, err := kernels.PackWeights(w)
		return linearProblem(out, tensor.Matrix[float32]{Data: padded, Rows: rows, Cols: depth, Stride: stride * channels}, w, bias, func(threads int) error {
			return kernels.Conv1D(out, x, packed, kernels.ConvOptions{Stride: stride, Padding: 1, Bias: bias, Threads: threads})
		}), err
	}
	return load
}
