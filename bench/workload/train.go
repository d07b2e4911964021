package workload

import (
	"cmp"
	"math"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func init() {
	register(training{attention{heads: 12, kvHeads: 12, queries: 512, keys: 512, dim: 64}}.workload("train-enc-512"))
	register(training{attention{heads: 8, kvHeads: 2, queries: 2048, keys: 2048, dim: 64, causal: true}}.sampled("train-causal-2k", 128))
	register(training{attention{heads: 8, kvHeads: 2, queries: 8192, keys: 8192, dim: 64, causal: true, window: 1024}}.sampled("train-swa-8k", 256))
}

// A training is attention's forward pass and then its backward pass. The output is the rows of out,
// dK, dV and dQ, in that order.
type training struct{ attention }

// workload counts six products. Computing the scores again is heed's own choice, and does not count.
func (a training) workload(name string) Workload {
	w := a.attention.workload(name)
	w.Flops, w.Bytes, w.Prepare = 3*w.Flops, 2*w.Bytes, a.prepare
	return w
}

// sampled returns a workload whose sample is its last few queries, with the keys that they see.
func (a training) sampled(name string, queries int) Workload {
	w := a.workload(name)
	unseen, _ := a.visible(a.queries - queries)
	a.queries, a.keys = queries, a.keys-unseen
	sample := a.workload(name)
	w.Sample = &sample
	return w
}

func (a training) prepare() (*Problem, error) {
	rows, kvRows := a.heads*a.queries, a.kvHeads*a.keys
	byQuery := func(data []float32) tensor.View[float32] {
		return tensor.HeadMajor(data[:rows*a.dim], 1, a.heads, a.queries, a.dim)
	}
	byKey := func(data []float32) tensor.View[float32] {
		return tensor.HeadMajor(data[:kvRows*a.dim], 1, a.kvHeads, a.keys, a.dim)
	}
	q, k, v, dout := byQuery(normal(1, rows*a.dim)), byKey(normal(2, kvRows*a.dim)), byKey(normal(3, kvRows*a.dim)), byQuery(normal(4, rows*a.dim))
	all := output(2 * (rows + kvRows) * a.dim)
	out := byQuery(all)
	grads := kernels.AttentionGradients{K: byKey(all[rows*a.dim:]), V: byKey(all[(rows+kvRows)*a.dim:]), Q: byQuery(all[(rows+2*kvRows)*a.dim:])}
	opts := kernels.AttentionOptions{Causal: a.causal, LogSumExp: make([]float32, rows)}
	if a.window > 0 {
		opts.Window = kernels.Last(a.window)
	}

	exact, weights := reference.NewAttentionGradients(dout, q, k, v, a.visible), make([]float32, a.keys)
	return &Problem{
		Call: func(threads int) error {
			opts.Threads = threads
			return cmp.Or(kernels.Attention(out, q, k, v, opts), kernels.AttentionBackward(grads, dout, out, q, k, v, opts))
		},
		Out:  all,
		Rows: 2 * (rows + kvRows),
		Want: func(row int) []float64 {
			switch key := row - rows; {
			case key < 0:
				want, _ := reference.Attention(q, k, v, opts, 0, row/a.queries, row%a.queries)
				return want
			case key < 2*kvRows:
				return exact.OfKey(key%kvRows/a.keys, key%a.keys)[key/kvRows]
			}
			row -= rows + 2*kvRows
			return exact.OfQuery(row/a.queries, row%a.queries)
		},
		Plain: func(part int) {
			if part == 0 {
				clear(grads.K.Data)
				clear(grads.V.Data)
			}
			a.plain(out, q, k, v, kernels.Relative{}, weights, part%a.heads, part/a.heads)
			a.plainBackward(grads, dout, out, q, k, v, weights, part%a.heads, part/a.heads)
		},
		Parts: rows,
	}, nil
}

// plainBackward adds the gradients of one query of one head, given its weights.
func (a training) plainBackward(grads kernels.AttentionGradients, dout, out, q, k, v tensor.View[float32], weights []float32, head, query int) {
	start, end := a.visible(query)
	x, dx, incoming := q.Row(0, head, query), grads.Q.Row(0, head, query), dout.Row(0, head, query)
	mean, scale := plainDot(incoming, out.Row(0, head, query)), float32(1/math.Sqrt(float64(a.dim)))
	clear(dx)
	for j, weight := range weights[:end-start] {
		at := (head/(a.heads/a.kvHeads)*a.keys + start + j) * a.dim
		dk, dv, slope := grads.K.Data[at:][:len(x)], grads.V.Data[at:][:len(x)], scale*weight*(plainDot(incoming, v.Data[at:])-mean)
		for d, key := range k.Data[at:][:len(x)] {
			dx[d] += slope * key
			dk[d] += slope * x[d]
			dv[d] += weight * incoming[d]
		}
	}
}
