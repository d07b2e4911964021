package workload

import (
	"errors"
	"math"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/paged"
	"github.com/heed/heed/tensor"
)

func init() {
	register(attention{heads: 12, kvHeads: 12, queries: 128, keys: 128, dim: 64}.workload("enc-128"))
	register(attention{heads: 12, kvHeads: 12, queries: 512, keys: 512, dim: 64}.workload("enc-512"))
	register(attention{heads: 32, kvHeads: 8, queries: 2048, keys: 2048, dim: 128, causal: true}.sampled("prefill-2k", 64))
	register(attention{heads: 4, kvHeads: 1, queries: 16384, keys: 16384, dim: 128, causal: true, window: 4096}.sampled("swa-16k", 256))
	register(attention{heads: 32, kvHeads: 8, queries: 1, keys: 4096, dim: 128}.workload("decode-4k"))
	register(attention{heads: 32, kvHeads: 8, queries: 1, keys: 32768, dim: 128}.workload("decode-32k"))
	register(attention{heads: 32, kvHeads: 8, queries: 1, keys: 32768, dim: 128, storage: paged.Float16}.workload("decode-32k-f16"))
	register(attention{heads: 32, kvHeads: 8, queries: 1, keys: 32768, dim: 128, storage: paged.Int8}.workload("decode-32k-q8"))
	register(attention{heads: 8, kvHeads: 8, queries: 512, keys: 1024, dim: 64, causal: true, relative: true}.workload("xl-512"))
}

// An attention is one sequence, whose queries stand at the last positions of its keys.
type attention struct {
	heads, kvHeads, queries, keys, dim int
	causal                             bool
	window                             int           // counts the query's own key; 0 is none
	storage                            paged.Storage // of K and V; a lone query goes through the cache
	relative                           bool          // as in Transformer-XL
}

// visible returns the keys that a query sees.
func (a attention) visible(query int) (start, end int) {
	if end = a.keys; a.causal {
		end += query + 1 - a.queries
	}
	if a.window > 0 {
		start = max(end-a.window, 0)
	}
	return start, end
}

func (a attention) workload(name string) Workload {
	w := Workload{Name: name, Limit: Compute, Prepare: a.prepare}
	if a.queries == 1 {
		w.Limit = Read
	}
	products, kvBytes := 2, 4*a.dim
	switch a.storage {
	case paged.Float16:
		kvBytes, w.Tolerance = 2*a.dim, 0.005
	case paged.Int8:
		kvBytes, w.Tolerance = a.dim/32*34, 0.02 // as the peers count: with scales of 16 bits, not heed's 32
	}
	w.Bytes = int64(2 * (4*a.dim*a.heads*a.queries + kvBytes*a.kvHeads*a.keys))
	if a.relative {
		products++
		w.Bytes += int64(4 * a.heads * (a.keys + 2) * a.dim)
	}
	for query := range a.queries {
		start, end := a.visible(query)
		w.Flops += int64(2*products*a.heads*a.dim) * int64(end-start)
	}
	return w
}

// sampled returns a workload whose sample is its last few queries.
func (a attention) sampled(name string, queries int) Workload {
	w := a.workload(name)
	a.queries = queries
	sample := a.workload(name)
	w.Sample = &sample
	return w
}

func (a attention) prepare() (*Problem, error) {
	view := func(seed uint64, heads, tokens int) tensor.View[float32] {
		return tensor.HeadMajor(normal(seed, heads*tokens*a.dim), 1, heads, tokens, a.dim)
	}
	q, k, v := view(1, a.heads, a.queries), view(2, a.kvHeads, a.keys), view(3, a.kvHeads, a.keys)
	out := tensor.HeadMajor(output(len(q.Data)), 1, a.heads, a.queries, a.dim)
	opts := kernels.AttentionOptions{Causal: a.causal}
	if a.window > 0 {
		opts.Window = kernels.Last(a.window)
	}
	if a.relative {
		opts.Relative = kernels.Relative{
			Distances: view(4, a.heads, a.keys), ContentBias: normal(5, a.heads*a.dim), PositionBias: normal(6, a.heads*a.dim),
		}
	}

	scores := make([]float32, a.keys)
	p := &Problem{
		Call: attend(out, q, k, v, opts),
		Out:  out.Data,
		Rows: a.heads * a.queries,
		Want: func(row int) []float64 {
			want, _ := reference.Attention(q, k, v, opts, 0, row/a.queries, row%a.queries)
			return want
		},
		// Queries are the slower index, so that an even sample meets early and late ones.
		Plain: func(part int) { a.plain(out, q, k, v, opts.Relative, scores, part%a.heads, part/a.heads) },
		Parts: a.heads * a.queries,

		Operands: Attention{q, k, v, a.visible, a.storage == paged.Float16, opts.Relative},
	}
	var err error
	switch a.storage {
	case paged.Float16:
		err = errors.Join(roundToFloat16(k), roundToFloat16(v))
	case paged.Int8:
		p.Operands = nil
	}
	if a.queries == 1 && err == nil {
		p.Call, err = decodeThroughPages(out, q, k, v, a.storage)
	}
	return p, err
}

func attend(out, q, k, v tensor.View[float32], opts kernels.AttentionOptions) func(int) error {
	return func(threads int) error {
		opts.Threads = threads
		return kernels.Attention(out, q, k, v, opts)
	}
}

// roundToFloat16 gives the reference and the plain loop the numbers that the cache holds.
func roundToFloat16(v tensor.View[float32]) error {
	rows := v.Heads * v.Tokens
	wide, narrow := tensor.RowMajor(v.Data, rows, v.Dim), tensor.RowMajor(aligned[tensor.Float16](len(v.Data)), rows, v.Dim)
	return errors.Join(kernels.Narrow(narrow, wide, kernels.Options{}), kernels.Widen(wide, narrow, kernels.Options{}))
}

// plain computes one query of one head.
func (a attention) plain(out, q, k, v tensor.View[float32], xl kernels.Relative, scores []float32, head, query int) {
	start, end := a.visible(query)
	first := (head/(a.heads/a.kvHeads)*a.keys + start) * a.dim
	keys, values := k.Data[first:], v.Data[first:]
	x, scale := q.Row(0, head, query), float32(1/math.Sqrt(float64(a.dim)))

	scores = scores[:end-start]
	if a.relative {
		distances := xl.Distances.Data[((head+1)*a.keys-len(scores))*a.dim:]
		content, position := plainSum(x, xl.ContentBias[head*a.dim:]), plainSum(x, xl.PositionBias[head*a.dim:])
		for j := range scores {
			scores[j] = scale * (plainDot(content, keys[j*a.dim:]) + plainDot(position, distances[j*a.dim:]))
		}
	} else {
		for j := range scores {
			scores[j] = scale * plainDot(x, keys[j*a.dim:])
		}
	}
	plainSoftmax(scores, scores)

	total := out.Row(0, head, query)
	clear(total)
	for j, weight := range scores {
		for d, value := range values[j*a.dim:][:len(total)] {
			total[d] += weight * value
		}
	}
}

func plainDot(x, y []float32) (sum float32) {
	for i, value := range y[:len(x)] {
		sum += x[i] * value
	}
	return sum
}

func plainSum(x, y []float32) []float32 {
	sum := make([]float32, len(x))
	for i := range sum {
		sum[i] = x[i] + y[i]
	}
	return sum
}
