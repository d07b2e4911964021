package stress

import (
	"cmp"
	"math"
	"math/big"
	"testing"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/swa"
	"github.com/heed/heed/tensor"
)

func FuzzMask(f *testing.F) { fuzz(f, tryMask) }

func FuzzCache(f *testing.F) {
	fuzz(f, tryCache[float32], tryCache[tensor.Float16], tryCache[tensor.BFloat16])
}

func tryMask(t *trial) {
	scores := view[float32](t, t.between(0, 2), t.between(1, 2), t.between(0, 20), t.between(0, 70))
	opts := swa.MaskOptions{Causal: t.chance(2), Window: t.window(), Offset: t.offset(), Threads: t.threads()}
	left, right := opts.Window.Sides()
	if opts.Causal {
		right = 0
	}
	beyond := func(distance *big.Int, side int) bool {
		return side != kernels.Unlimited && distance.Cmp(big.NewInt(int64(side))) > 0
	}
	t.judge(func() error { return swa.Mask(scores, opts) }, func() {
		position := big.NewInt(int64(opts.Offset.Position(scores.Tokens, scores.Dim)))
		eachRow(scores, func(row []float32, _, _, query int) {
			t.expect(row, each(len(row), func(key int) float64 {
				back := new(big.Int).Add(position, big.NewInt(int64(query-key)))
				if beyond(back, left) || beyond(back.Neg(back), right) {
					return math.Inf(-1)
				}
				return float64(row[key])
			}), 0)
		})
	})
}

// A text is a cache, beside every key and value that it has been given.
type text[T tensor.Float] struct {
	cache *swa.Cache[T]
	cfg   swa.CacheConfig
	k, v  []T // [token, batch, head, dim]
	len   int
}

// tryCache takes a cache through a few steps of any kind.
func tryCache[T tensor.Float](t *trial) {
	cfg := swa.CacheConfig{
		Batch: t.between(0, 2), KVHeads: t.between(1, 2), Dim: t.between(1, 18), ValueDim: t.between(0, 18),
		Window: t.between(0, 12), Spare: t.between(0, 3),
	}
	schedule := swa.Schedule{Layers: t.between(0, 8), Period: t.between(0, 4), Cache: cfg}
	if size, err := swa.CacheBytes[T](schedule, t.between(0, 100)); size < 0 || err != nil && !t.wild {
		t.Fatalf("%+v takes %d bytes, with the error %v", schedule, size, err)
	}
	cache, err := swa.NewCache[T](cfg)
	if t.judge(func() error { return err }, func() {}); err != nil {
		return
	}
	cfg.Batch, cfg.ValueDim = max(cfg.Batch, 1), cmp.Or(cfg.ValueDim, cfg.Dim)
	x := text[T]{cache: cache, cfg: cfg}
	for step := 0; step < 8 && len(t.bytes) > 0; step++ {
		t.reset()
		t.wild = t.wild && step == 0 || x.elements(1) > 1000
		pick(t, x.attend, x.attend, x.attend, x.attend, x.probe, x.drop, x.manage)(t)
		if x.cache.Len() != x.len {
			t.Fatalf("after step %d the cache has %d tokens, want %d", step, x.cache.Len(), x.len)
		}
	}
}

func (x *text[T]) elements(tokens int) float64 {
	return product(x.cfg.Batch, x.cfg.KVHeads, tokens, max(x.cfg.Dim, x.cfg.ValueDim))
}

// chunk draws the next tokens.
func (x *text[T]) chunk(t *trial) (c attentionCall[T], k, v tensor.View[float32]) {
	cfg, tokens := x.cfg, t.between(0, 15)
	c.q = view[float32](t, cfg.Batch, cfg.KVHeads*t.between(1, 2), pick(t, tokens, tokens, tokens/2), cfg.Dim)
	k, v = view[float32](t, cfg.Batch, cfg.KVHeads, tokens, cfg.Dim), view[float32](t, cfg.Batch, cfg.KVHeads, tokens, cfg.ValueDim)
	if size := x.elements(max(k.Tokens, 1)); size <= mostElements {
		if size > arenaSize || product(c.q.Batch, c.q.Heads, c.q.Tokens, c.q.Dim)*float64(x.len+k.Tokens) > affordable {
			t.Skip("too much work for a trial")
		}
	}
	c.opts = t.scoring(c.q, x.len+tokens)
	if c.opts.Causal = true; cfg.Window > 0 {
		c.opts.Window = kernels.Last(cfg.Window)
	}
	return c, k, v
}

func attendOptions(o kernels.AttentionOptions) swa.AttendOptions {
	return swa.AttendOptions{
		Scale: o.Scale, Relative: o.Relative, Softcap: o.Softcap, ALiBi: o.ALiBi, Sinks: o.Sinks, LogSumExp: o.LogSumExp, Threads: o.Threads,
	}
}

// extend returns the first tokens of history, followed by the chunk.
func extend[T tensor.Float](history []T, tokens int, chunk tensor.View[float32]) tensor.View[T] {
	v := tensor.View[T]{Batch: chunk.Batch, Heads: chunk.Heads, Tokens: tokens + chunk.Tokens, Dim: chunk.Dim}
	v.HeadStride, v.BatchStride, v.TokenStride = v.Dim, v.Heads*v.Dim, v.Batch*v.Heads*v.Dim
	v.Data = history[:tokens*v.TokenStride]
	for token := range chunk.Tokens {
		for i := range v.Batch * v.Heads {
			v.Data = append(v.Data, rounded[T](chunk.Row(i/v.Heads, i%v.Heads, token))...)
		}
	}
	return v
}

func (x *text[T]) attend(t *trial) {
	c, k, v := x.chunk(t)
	out := view[float32](t, c.q.Batch, c.q.Heads, c.q.Tokens, v.Dim)
	c.opts.LogSumExp = optional[float32](t, c.q.Batch*c.q.Heads*c.q.Tokens)
	t.judge(func() error { return x.cache.Attend(out, c.q, k, v, attendOptions(c.opts)) }, func() {
		c.k, c.v = extend(x.k, x.len, k), extend(x.v, x.len, v)
		x.k, x.v, x.len = c.k.Data, c.v.Data, c.k.Tokens
		c.expectOutput(t, out)
	})
}

func (x *text[T]) probe(t *trial) {
	c, k, _ := x.chunk(t)
	p := t.probe(c.q, x.len+k.Tokens)
	t.judge(func() error {
		if p.summed {
			return x.cache.Mass(p.out, c.q, k, p.queries, p.spans, attendOptions(c.opts))
		}
		return x.cache.Weights(p.out, c.q, k, p.queries, attendOptions(c.opts))
	}, func() {
		c.k = extend(x.k, x.len, k)
		c.expectWeights(t, p)
	})
}

func (x *text[T]) drop(t *trial) {
	if n := t.between(0, 4); x.cache.Drop(n) == nil {
		x.len -= n
	}
}

func (x *text[T]) manage(t *trial) {
	switch t.next() % 3 {
	case 0:
		x.cache = x.cache.Clone()
	case 1:
		x.cache.Reset()
		x.len = 0
	case 2:
		tokens := t.between(0, 100)
		if t.skipIfLarge(x.elements(tokens)); x.cfg.Window > 0 {
			t.skipIfLarge(x.elements(min(tokens, x.cfg.Window+x.cfg.Spare)))
		}
		t.judge(func() error { return x.cache.Reserve(tokens) }, func() {})
	}
}
