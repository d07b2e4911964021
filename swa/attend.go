package swa

import (
	"context"
	"fmt"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/attention"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// AttendOptions adjusts a cache's attention. The zero value is the usual case, and each field
// means what it does in [kernels.AttentionOptions].
type AttendOptions struct {
	Scale     float32
	Relative  kernels.Relative
	Softcap   float32
	ALiBi     []float32
	Sinks     []float32
	LogSumExp []float32
	Context   context.Context
	Threads   int
}

// Attend computes causal [kernels.Attention] for the next tokens of the text, over the cache and
// themselves, and then adds their keys and values to the cache. A prompt, a chunk of any length
// and a single token are all alike. The shapes, as [batch, head, token, dim], are
//
//	q    [Batch, H, queries, Dim]           k  [Batch, KVHeads, tokens, Dim]
//	out  [Batch, H, queries, ValueDim]      v  [Batch, KVHeads, tokens, ValueDim]
//
// With fewer queries than tokens, they are those of the last tokens. With none, the call only
// fills the cache. The new keys and values count as rounded to T, however the text is cut.
// out must share no memory with any input.
func (c *Cache[T]) Attend(out, q, k, v tensor.View[float32], opts AttendOptions) error {
	err := c.serve(&call{out: out, q: q, k: k, v: v, opts: opts}, c.cfg.ValueDim)
	if err == nil {
		c.commit(&k, &v)
	}
	return check.Named("cache attend", err)
}

// Weights writes the probabilities that [Cache.Attend] would give to each key, for the listed
// queries of q or, if the list is nil, for all. It leaves the cache alone, so call it first.
// The shape of out is [batch, head, listed query, Len() + k's tokens]: a column for each position
// in the text, with 0 outside the window.
func (c *Cache[T]) Weights(out, q, k tensor.View[float32], queries []int, opts AttendOptions) error {
	return check.Named("cache weights", c.serve(&call{result: weights, out: out, q: q, k: k, v: k, queries: queries, opts: opts}, c.cfg.Dim))
}

// Mass writes the sum of [Cache.Weights] over each span of positions, without holding the weights.
// The shape of out is [batch, head, listed query, span].
func (c *Cache[T]) Mass(out, q, k tensor.View[float32], queries []int, spans []kernels.Span, opts AttendOptions) error {
	return check.Named("cache mass", c.serve(&call{result: mass, out: out, q: q, k: k, v: k, queries: queries, spans: spans, opts: opts}, c.cfg.Dim))
}

// A result is what a call writes to out.
type result int

const (
	output result = iota
	weights
	mass
)

// A call is the arguments of Attend, Weights or Mass. The last two have k in the place of v.
type call struct {
	result       result
	out, q, k, v tensor.View[float32]
	queries      []int
	spans        []kernels.Span
	opts         AttendOptions
}

func (c *Cache[T]) serve(a *call, valueDim int) error {
	if err := a.check(&c.cfg, valueDim); err != nil {
		return err
	}
	if err := c.checkRoom(a.k.Tokens); err != nil {
		return err
	}
	return c.compute(a)
}

// check covers the chunk as the caller gave it. The attention driver checks the rest.
func (a *call) check(cfg *CacheConfig, valueDim int) error {
	k, v := check.View("k", a.k), check.View("v", a.v)
	if err := check.Write(check.View("out", a.out), check.View("q", a.q), k, v); err != nil {
		return err
	}
	if a.opts.LogSumExp != nil {
		if err := check.Write(check.Slice("LogSumExp", a.opts.LogSumExp), k, v); err != nil {
			return err
		}
	}
	if got, want := shapeOf(&a.k), [4]int{cfg.Batch, cfg.KVHeads, a.k.Tokens, cfg.Dim}; got != want {
		return fmt.Errorf("k has [batch, head, token, dim] %v, but the cache needs %v", got, want)
	}
	if got, want := shapeOf(&a.v), [4]int{cfg.Batch, cfg.KVHeads, a.k.Tokens, valueDim}; got != want {
		return fmt.Errorf("v has [batch, head, token, dim] %v, but the cache and k need %v", got, want)
	}
	if a.q.Tokens > a.k.Tokens {
		return fmt.Errorf("q has %d tokens, but k has only %d", a.q.Tokens, a.k.Tokens)
	}
	return nil
}

func shapeOf(v *tensor.View[float32]) [4]int { return [4]int{v.Batch, v.Heads, v.Tokens, v.Dim} }

func (c *Cache[T]) compute(a *call) error {
	o := &a.opts
	p := attention.Problem{
		Out: a.out, Q: a.q, Left: attention.Unlimited,
		Scale: o.Scale, Softcap: o.Softcap, ALiBi: o.ALiBi, Sinks: o.Sinks,
		Distances: o.Relative.Distances, ContentBias: o.Relative.ContentBias, PositionBias: o.Relative.PositionBias,
		LogSumExp: o.LogSumExp, Context: o.Context, Threads: o.Threads,
	}
	if c.cfg.Window > 0 {
		p.Left = c.cfg.Window - 1
	}
	position := max(c.end-p.Left, 0) // the first that the chunk can see
	if a.result != output && position > 0 {
		// The window hides these, so any one key can stand for them all and keep their columns.
		hidden := c.k
		hidden.Tokens, hidden.TokenStride = position, 0
		attention.AddKeys(&p, &hidden, &hidden)
	}
	for position < c.end {
		k, v := c.run(position, c.end)
		if a.result != output {
			v = k
		}
		attention.AddKeys(&p, &k, &v)
		position += k.Tokens
	}
	attention.AddKeysAs[T](&p, &a.k, &a.v)

	switch a.result {
	case weights:
		return p.Weights(a.queries)
	case mass:
		return p.Mass(a.queries, a.spans)
	}
	return p.Run()
}
