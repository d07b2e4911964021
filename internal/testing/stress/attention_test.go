package stress

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/heed/heed/internal/driver/attention"
	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func FuzzAttention(f *testing.F) {
	fuzz(f, tryAttention[float32], tryAttention[tensor.Float16], tryAttention[tensor.BFloat16])
}

func FuzzAttentionWeights(f *testing.F) {
	fuzz(f, tryAttentionWeights[float32], tryAttentionWeights[tensor.Float16], tryAttentionWeights[tensor.BFloat16])
}

func FuzzMergeAttention(f *testing.F) { fuzz(f, tryMerge) }

// An attentionCall is the inputs of one call.
type attentionCall[T tensor.Float] struct {
	q    tensor.View[float32]
	k, v tensor.View[T]
	opts kernels.AttentionOptions
}

func drawAttention[T tensor.Float](t *trial) (c attentionCall[T]) {
	batch, kvHeads, group := t.between(1, 2), t.between(1, 2), t.between(1, 3)
	queries, keys, dim, valueDim := t.between(0, 24), t.between(0, 140), t.between(0, 20), t.between(0, 20)
	if t.chance(8) { // keys enough to be split
		batch, kvHeads, queries, keys, dim, valueDim = 1, 1, queries%4, keys+2048, dim%4, valueDim%4
	}
	c.q = view[float32](t, batch, kvHeads*group, queries, dim)
	c.k, c.v = view[T](t, batch, kvHeads, keys, dim), view[T](t, batch, kvHeads, keys, valueDim)

	o := t.scoring(c.q, max(keys, 40)+queries)
	o.Causal = o.Causal || t.chance(2)
	o.Window, o.Offset = t.window(), t.offset()
	if t.chance(5) {
		o.Mask = view[bool](t, pick(t, 1, batch), pick(t, 1, c.q.Heads), pick(t, 1, queries), keys)
	}
	if t.chance(5) {
		o.Bias = view[float32](t, pick(t, 1, batch), pick(t, 1, c.q.Heads), pick(t, 1, queries), keys)
	}
	sequences, shortest := batch, keys
	if batch == 1 && t.chance(3) {
		o.Packed = kernels.Packing{Queries: t.boundaries(queries), Keys: t.boundaries(keys)}
		sequences, shortest = 3, keys/3
	}
	if t.chance(4) {
		o.KeyLengths = t.ints(sequences, func(int) int { return shortest / (1 + t.next()%4) })
	}
	c.opts = o
	attention.ForcedPath = pick(t, attention.ByShape, attention.ByTiles, attention.ByRows)
	t.Cleanup(func() { attention.ForcedPath = attention.ByShape })
	return c
}

// scoring draws the options that caches have too.
func (t *trial) scoring(q tensor.View[float32], distances int) kernels.AttentionOptions {
	o := kernels.AttentionOptions{
		Scale: t.float32(pick[float32](t, 0, 0.3, -0.25)), Softcap: t.float32(pick[float32](t, 0, 0, 3)),
		Sinks: optional[float32](t, q.Heads), Threads: t.threads(),
	}
	if t.chance(4) {
		o.ALiBi = make([]float32, t.length(q.Heads))
		if err := kernels.ALiBiSlopes(o.ALiBi, t.float64(8)); err != nil && !t.wild {
			t.Fatal(err)
		}
		if len(o.ALiBi) > 0 {
			o.ALiBi[0] = t.float32(o.ALiBi[0])
		}
	}
	if t.chance(5) {
		o.Causal, o.Relative = true, kernels.Relative{
			Distances:   view[float32](t, 1, q.Heads, distances, q.Dim),
			ContentBias: optional[float32](t, q.Heads*q.Dim), PositionBias: optional[float32](t, q.Heads*q.Dim),
		}
	}
	return o
}

func (t *trial) window() kernels.Window {
	switch t.next() % 4 {
	case 1:
		return kernels.Last(t.between(1, 40))
	case 2:
		return kernels.Around(t.between(0, 40), t.between(0, 40))
	}
	return kernels.Window{}
}

func (t *trial) offset() kernels.Offset {
	if t.chance(3) {
		return kernels.At(t.between(-10, 40))
	}
	return kernels.Offset{}
}

// boundaries cuts n into thirds.
func (t *trial) boundaries(n int) []int { return t.ints(4, func(i int) int { return n - (3-i)*n/3 }) }

// tolerance grows with the scores' size, since each is rounded to float32.
func (c *attentionCall[T]) tolerance() float64 {
	size := math.Abs(float64(c.opts.Scale)) * 10 * float64(c.q.Dim)
	distance := math.Abs(float64(c.opts.Offset.Position(0, 0))) + float64(c.q.Tokens) + float64(c.k.Tokens)
	for _, slope := range c.opts.ALiBi {
		size = max(size, math.Abs(float64(slope))*distance)
	}
	if !(size < 1e5) || c.opts.Softcap > 1e30 {
		return unknowable
	}
	return 2e-5 + 1e-6*size
}

// work bounds what the reference would have to do.
func (c *attentionCall[T]) work() float64 {
	return product(c.q.Batch, c.q.Heads, c.q.Tokens, c.k.Tokens) * (1 + float64(c.q.Dim) + float64(c.v.Dim))
}

// judge makes a call. One that is too large for the reference must heed its context, and keep to its outputs.
func (c *attentionCall[T]) judge(t *trial, out tensor.View[float32], call func() error, verify func()) {
	t.Helper()
	if c.work() <= 4*affordable {
		t.judge(call, verify)
		return
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	c.opts.Context = ctx
	t.judge(func() error {
		if err := call(); !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		return nil
	}, func() {
		eachRow(out, func(row []float32, _, _, _ int) { t.expect(row, nil, unknowable) })
		t.expect(c.opts.LogSumExp, nil, unknowable)
	})
}

func tryAttention[T tensor.Float](t *trial) {
	c := drawAttention[T](t)
	out := view[float32](t, c.q.Batch, c.q.Heads, c.q.Tokens, c.v.Dim)
	c.opts.LogSumExp = optional[float32](t, c.q.Batch*c.q.Heads*c.q.Tokens)
	c.judge(t, out, func() error { return kernels.Attention(out, c.q, c.k, c.v, c.opts) }, func() { c.expectOutput(t, out) })
}

func (c *attentionCall[T]) expectOutput(t *trial, out tensor.View[float32]) {
	t.Helper()
	eachRow(out, func(row []float32, b, h, i int) {
		want, _ := reference.Attention(c.q, c.k, c.v, c.opts, b, h, i)
		tolerance := c.tolerance()
		if slices.ContainsFunc(want, func(x float64) bool { return math.IsInf(x, 0) }) && c.hasFaintKey(b, h, i) {
			tolerance = unknowable
		}
		t.expect(row, want, tolerance)
	})
	t.expect(c.opts.LogSumExp, each(len(c.opts.LogSumExp), func(i int) float64 {
		head := i / c.q.Tokens
		_, _, want := reference.AttentionWeights(c.q, c.k, c.opts, head/c.q.Heads, head%c.q.Heads, i%c.q.Tokens)
		return want
	}), c.tolerance())
}

// hasFaintKey reports whether a weight may count as zero, which makes NaN of an infinite value.
func (c *attentionCall[T]) hasFaintKey(batch, head, query int) bool {
	weights, visible, _ := reference.AttentionWeights(c.q, c.k, c.opts, batch, head, query)
	return slices.ContainsFunc(visible, func(key int) bool { return weights[key] < 0x1p-99 })
}

// A probe is the queries whose weights are wanted, and the spans to sum them over, if any.
type probe struct {
	queries []int
	spans   []kernels.Span
	summed  bool
	out     tensor.View[float32]
}

func (t *trial) probe(q tensor.View[float32], keys int) (p probe) {
	rows, cols := q.Tokens, keys
	if t.chance(2) {
		p.queries = t.ints(min(q.Tokens, 3), func(int) int { return t.next() % max(q.Tokens, 1) })
		rows = len(p.queries)
	}
	if p.summed = t.chance(2); p.summed {
		for cols = t.next() % 4; len(p.spans) < cols; {
			start := t.between(0, keys)
			p.spans = append(p.spans, kernels.Span{Start: start, End: t.between(start, keys)})
		}
	}
	p.out = view[float32](t, q.Batch, q.Heads, rows, cols)
	return p
}

func tryAttentionWeights[T tensor.Float](t *trial) {
	c := drawAttention[T](t)
	p := t.probe(c.q, c.k.Tokens)
	c.v = c.k
	c.judge(t, p.out, func() error {
		if p.summed {
			return kernels.AttentionMass(p.out, c.q, c.k, p.queries, p.spans, c.opts)
		}
		return kernels.AttentionWeights(p.out, c.q, c.k, p.queries, c.opts)
	}, func() { c.expectWeights(t, p) })
}

func (c *attentionCall[T]) expectWeights(t *trial, p probe) {
	t.Helper()
	eachRow(p.out, func(row []float32, b, h, query int) {
		if p.queries != nil {
			query = p.queries[query]
		}
		weights, _, logSumExp := reference.AttentionWeights(c.q, c.k, c.opts, b, h, query)
		want := weights
		if p.summed {
			want = each(len(p.spans), func(i int) (mass float64) {
				for _, weight := range weights[p.spans[i].Start:p.spans[i].End] {
					mass += weight
				}
				return mass
			})
		}
		if math.IsNaN(logSumExp) { // the row is NaN, and its hidden keys may be too
			got := reference.Widen(arenaOf[float32](t).take(row))
			for i := range got {
				if !math.IsNaN(got[i]) && got[i] != want[i] && c.tolerance() != unknowable {
					t.Fatalf("weight %d of a row with NaN is %v, want %v", i, got[i], want[i])
				}
			}
			return
		}
		t.expect(row, want, c.tolerance())
	})
}

func tryMerge(t *trial) {
	batch, heads, tokens, dim := t.between(0, 2), t.between(1, 3), t.between(0, 20), t.between(0, 40)
	draw := func() kernels.PartialAttention {
		return kernels.PartialAttention{Out: view[float32](t, batch, heads, tokens, dim), LogSumExp: slice[float32](t, batch*heads*tokens)}
	}
	total, part, opts := draw(), draw(), t.options()
	t.judge(func() error { return kernels.MergeAttention(total, part, opts) }, func() {
		for i := range total.LogSumExp {
			logs := []float64{float64(total.LogSumExp[i]), float64(part.LogSumExp[i])}
			shares, logSumExp := reference.LogSoftmax(logs, 1)
			t.expect(total.LogSumExp[i:i+1], []float64{logSumExp}, 1e-6)
			head, token := i/total.Out.Tokens, i%total.Out.Tokens
			b, h := head/total.Out.Heads, head%total.Out.Heads
			t.expect(total.Out.Row(b, h, token), each(total.Out.Dim, func(d int) (want float64) {
				for n, v := range []tensor.View[float32]{total.Out, part.Out} {
					if !math.IsInf(logs[n], -1) {
						want += math.Exp(shares[n]) * float64(v.Row(b, h, token)[d])
					}
				}
				return want
			}), 2e-6)
		}
	})
}
