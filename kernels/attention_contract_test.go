package kernels_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// tokens views xs as one head of size 1.
func tokens(xs ...float32) tensor.View[float32] { return tensor.HeadMajor(xs, 1, 1, len(xs), 1) }

// byKey views xs as a mask or bias that all queries share.
func byKey[T tensor.Element](xs ...T) tensor.View[T] { return tensor.HeadMajor(xs, 1, 1, 1, len(xs)) }

func TestAttentionEdgeCases(t *testing.T) {
	type options = kernels.AttentionOptions
	const lowest = -math.MaxFloat32
	nan, inf := testkit.NaN, testkit.Inf
	cases := []struct {
		name          string
		q, k, v, want []float32 // k defaults to zeros
		opts          options
	}{
		{"empty row", []float32{0}, nil, []float32{1, 3}, []float32{0}, options{Mask: byKey(false, false)}},
		{"no keys", []float32{0}, nil, []float32{}, []float32{0}, options{}},
		{"masked NaN key", []float32{1}, []float32{0, nan}, []float32{5, 7}, []float32{5}, options{Mask: byKey(true, false)}},
		{"masked NaN value", []float32{1}, nil, []float32{5, nan}, []float32{5}, options{Mask: byKey(true, false)}},
		{"NaN behind a bias", []float32{1}, []float32{0, nan}, []float32{5, inf}, []float32{5}, options{Bias: byKey(0, -inf)}},
		{"NaN in the future", []float32{0, 0}, nil, []float32{5, nan}, []float32{5, nan}, options{Causal: true}},
		{"right-padded and causal", make([]float32, 4), make([]float32, 4), []float32{10, 20, 30, 0}, []float32{10, 15, 20, 20},
			options{Causal: true, KeyLengths: []int{3}}},
		{"right-padded in a window", make([]float32, 4), make([]float32, 4), []float32{10, 20, 30, 0}, []float32{15, 20, 25, 30},
			options{Window: kernels.Around(1, 1), KeyLengths: []int{3}}},
		{"right-padded in a longer cache", make([]float32, 3), make([]float32, 4), []float32{10, 20, 0, 0}, []float32{10, 15, 15},
			options{Causal: true, KeyLengths: []int{2}}},
		{"NaN past the length", []float32{0}, []float32{0, nan}, []float32{5, nan}, []float32{5}, options{KeyLengths: []int{1}}},
		{"infinite score", []float32{1}, []float32{0, inf}, []float32{1, 3}, []float32{nan}, options{}},
		{"NaN sink", []float32{0}, nil, []float32{}, []float32{nan}, options{Sinks: []float32{nan}}},
		{"lowest bias", []float32{0}, nil, []float32{1, 3}, []float32{2}, options{Bias: byKey[float32](lowest, lowest)}},
		{"extreme scores", []float32{1}, []float32{lowest, -lowest}, []float32{1, 3}, []float32{3}, options{}},
		{"no subnormal weight", []float32{1}, []float32{0, -87}, []float32{0, 1}, []float32{0}, options{}},
		{"window width", make([]float32, 4), nil, []float32{0, 1, 2, 3}, []float32{0, 0.5, 1.5, 2.5}, options{Window: kernels.Last(2)}},
		{"window of one", make([]float32, 3), nil, []float32{4, 5, 6}, []float32{4, 5, 6}, options{Window: kernels.Around(0, 0)}},
		{"one causal query", []float32{0}, nil, []float32{0, 1, 2}, []float32{1}, options{Causal: true}},
		{"more queries than keys", make([]float32, 3), nil, []float32{2, 4}, []float32{0, 2, 3}, options{Causal: true}},
		{"offset zero", []float32{0}, nil, []float32{7, 1, 2}, []float32{7}, options{Causal: true, Offset: kernels.At(0)}},
	}
	eachPath(t, func(t *testing.T) {
		for _, c := range cases {
			if c.k == nil {
				c.k = make([]float32, len(c.v))
			}
			out := tokens(slices.Repeat([]float32{99}, len(c.q))...)
			testkit.Must(t, kernels.Attention(out, tokens(c.q...), tokens(c.k...), tokens(c.v...), c.opts))
			testkit.SameBits(t, c.name, out.Data, c.want)
		}
		for keys := 1; keys <= 33; keys++ {
			out, kv := tokens(0), tokens(slices.Repeat([]float32{1}, keys)...)
			testkit.Must(t, kernels.Attention(out, tokens(nan), kv, kv, options{}))
			testkit.SameBits(t, fmt.Sprintf("a NaN query over %d keys", keys), out.Data, []float32{nan})
		}
	})
}

func TestAttentionSumsAreWide(t *testing.T) {
	eachPath(t, func(t *testing.T) {
		out, ones := tokens(0), tensor.HeadMajor(slices.Repeat([]tensor.Float16{tensor.ToFloat16(1)}, 4096), 1, 1, 4096, 1)
		testkit.Must(t, kernels.Attention(out, tokens(0), ones, ones, kernels.AttentionOptions{}))
		testkit.SameBits(t, "the mean of 4096 ones", out.Data, []float32{1})
	})
}

func TestAttentionAloneAndInABatch(t *testing.T) {
	testkit.Procs(t, 7)
	batch := testkit.Rounds(300) // more sequences than are planned at once
	eachPath(t, func(t *testing.T) {
		s := testkit.Seed(t, 1)
		c := newCase[float32](s, batch, 1, 1, 1, 1025, 4, 4)
		c.opts.Threads, c.opts.KeyLengths = 7, slices.Repeat([]int{1025}, batch)
		c.opts.KeyLengths[1] = 300
		all, _ := c.run(t, s)
		for _, b := range []int{0, 1, batch - 1} {
			keys := c.opts.KeyLengths[b]
			alone := attentionCase[float32]{
				c.q.SliceBatch(b, b+1), c.k.SliceBatch(b, b+1).SliceTokens(0, keys), c.v.SliceBatch(b, b+1).SliceTokens(0, keys),
				kernels.AttentionOptions{Threads: 1},
			}
			want, _ := alone.run(t, s)
			testkit.SameBits(t, fmt.Sprint("row ", b), all[4*b:][:4], want)
		}
	})
}

func TestAttentionLargeHeads(t *testing.T) {
	if testing.Short() {
		t.Skip("slow on an emulator")
	}
	eachPath(t, func(t *testing.T) {
		s := testkit.Seed(t, 2)
		newCase[tensor.Float16](s, 1, 1, 2, 9, 70, 1100, 4099).holdToReference(t, s)
	})
}

// The keys lie 2³¹ elements and more apart, in memory that is mapped but never touched between them.
func TestAttentionFarOffsets(t *testing.T) {
	const far = min(1<<31+64, math.MaxInt/16)
	data := testkit.Guarded[tensor.BFloat16](t, far+16, true)
	data[0], data[far] = tensor.ToBFloat16(1), tensor.ToBFloat16(3)
	eachPath(t, func(t *testing.T) {
		kv := tensor.View[tensor.BFloat16]{Data: data, Batch: 1, Heads: 1, Tokens: 2, Dim: 16, TokenStride: far}
		q, out := byKey(make([]float32, 16)...), byKey(make([]float32, 16)...)
		testkit.Must(t, kernels.Attention(out, q, kv, kv, kernels.AttentionOptions{}))
		testkit.SameBits(t, "by token", out.Data[:2], []float32{2, 0})

		// A stride of zero repeats one key past any memory, and the window skips nearly all of them.
		kv.Tokens, kv.TokenStride = math.MaxInt/32, 0
		testkit.Must(t, kernels.Attention(out, q, kv, kv, kernels.AttentionOptions{Window: kernels.Last(1024)}))
		testkit.SameBits(t, "repeated", out.Data[:2], []float32{1, 0})
	})
}

func TestAttentionBadArguments(t *testing.T) {
	type call struct {
		out, q, k, v tensor.View[float32]
		kernels.AttentionOptions
	}
	view := func(batch, heads, tokens, dim int) tensor.View[float32] {
		return tensor.HeadMajor(slices.Repeat([]float32{7}, batch*heads*tokens*dim), batch, heads, tokens, dim)
	}
	relative := func(c *call) *kernels.Relative {
		c.Causal, c.Relative.Distances = true, view(1, 4, 5, 8)
		return &c.Relative
	}
	for phrase, spoil := range map[string]func(c *call){
		"k has 3 heads, which does not divide q's 4": func(c *call) { c.k, c.v = view(1, 3, 5, 8), view(1, 3, 5, 6) },
		"k has 0 heads":                      func(c *call) { c.k, c.v = view(1, 0, 5, 8), view(1, 0, 5, 6) },
		"k has 2 batch rows":                 func(c *call) { c.k = view(2, 2, 5, 8) },
		"k has head size 7":                  func(c *call) { c.k = view(1, 2, 5, 7) },
		"v has [batch, head, token] [1 2 4]": func(c *call) { c.v = view(1, 2, 4, 6) },
		"must have [1 4 3 6]":                func(c *call) { c.out = view(1, 4, 3, 8) },
		"q: shape [1 4 3 8] with strides":    func(c *call) { c.q.Data = c.q.Data[1:] },
		"v: strides":                         func(c *call) { c.v.TokenStride = -6 },
		"k: tokens 2 to 9":                   func(c *call) { c.k = c.k.SliceTokens(2, 9) },
		"more elements than an int":          func(c *call) { c.k.Tokens, c.k.TokenStride = math.MaxInt/2, 0 },
		"out has strides that make its rows": func(c *call) { c.out.HeadStride = 0 },
		"out overlaps q":                     func(c *call) { c.out.Data = c.q.Data },
		"out overlaps Bias":                  func(c *call) { c.Bias = byKey(c.out.Data[:5]...) },
		"LogSumExp overlaps out":             func(c *call) { c.LogSumExp = c.out.Data[:12] },
		"LogSumExp overlaps v":               func(c *call) { c.LogSumExp = c.v.Data[:12] },
		"LogSumExp has 11 elements":          func(c *call) { c.LogSumExp = make([]float32, 11) },
		"Scale is +Inf":                      func(c *call) { c.Scale = testkit.Inf },
		"Last needs 1 key":                   func(c *call) { c.Window = kernels.Last(0) },
		"Window has the sides 3 and -1":      func(c *call) { c.Window = kernels.Around(3, -1) },
		"option Window":                      func(c *call) { c.Window = kernels.Last(math.MinInt) },
		"option Offset":                      func(c *call) { c.Offset = kernels.At(math.MinInt) },
		"Mask has [batch, head, query, key]": func(c *call) { c.Mask = byKey(true, true) },
		"Mask: shape":                        func(c *call) { c.Mask = tensor.HeadMajor[bool](nil, 1, 1, 1, 5) },
		"Bias has [batch, head, query, key]": func(c *call) { c.Bias = view(1, 2, 3, 5) },
		"KeyLengths has 2 lengths":           func(c *call) { c.KeyLengths = []int{1, 2} },
		"KeyLengths[0] is 6":                 func(c *call) { c.KeyLengths = []int{6} },
		"Packed.Queries must start at 0":     func(c *call) { c.Packed.Queries = []int{1, 3} },
		"Packed.Keys must start at 0 and":    func(c *call) { c.Packed.Queries = []int{0, 3} },
		"Packed.Keys must not fall":          func(c *call) { c.Packed = kernels.Packing{Queries: []int{0, 1, 3}, Keys: []int{0, 9, 5}} },
		"Packed has 2 boundaries of keys":    func(c *call) { c.Packed.Keys = []int{0, 5} },
		"Softcap is -1":                      func(c *call) { c.Softcap = -1 },
		"ALiBi has 2 slopes":                 func(c *call) { c.ALiBi = []float32{1, 1} },
		"ALiBi is NaN":                       func(c *call) { c.ALiBi = []float32{1, 1, 1, testkit.NaN} },
		"Sinks has 0 scores":                 func(c *call) { c.Sinks = []float32{} },
		"Relative needs Causal":              func(c *call) { relative(c); c.Causal = false },
		"Distances has 4 distances":          func(c *call) { relative(c).Distances.Tokens = 4 },
		"Distances has [batch, head":         func(c *call) { relative(c).Distances.Heads = 2 },
		"PositionBias has 8 elements":        func(c *call) { relative(c).PositionBias = make([]float32, 8) },
		"Threads is -2":                      func(c *call) { c.Threads = -2 },
	} {
		c := call{out: view(1, 4, 3, 6), q: view(1, 4, 3, 8), k: view(1, 2, 5, 8), v: view(1, 2, 5, 6)}
		spoil(&c)
		testkit.Refused(t, kernels.Attention(c.out, c.q, c.k, c.v, c.AttentionOptions), "attention: ", phrase)
		if slices.ContainsFunc(c.out.Data, func(x float32) bool { return x != 7 }) {
			t.Errorf("%s: out was written", phrase)
		}
	}

	q, k, none := view(1, 4, 3, 8), view(1, 2, 5, 8), kernels.AttentionOptions{}
	testkit.Refused(t, kernels.AttentionWeights(view(1, 4, 1, 5), q, k, []int{3}, none), "queries[0] is 3")
	testkit.Refused(t, kernels.AttentionWeights(view(1, 4, 1, 5), q, k, nil, none), "must have [1 4 3 5]")
	testkit.Refused(t, kernels.AttentionMass(view(1, 4, 3, 1), q, k, nil, []kernels.Span{{Start: 2, End: 6}}, none), "spans[0] runs from 2 to 6")
	testkit.Refused(t, kernels.ALiBiSlopes(make([]float32, 4), math.NaN()), "maxBias is NaN")
	total := kernels.PartialAttention{Out: q, LogSumExp: make([]float32, 12)}
	testkit.Refused(t, kernels.MergeAttention(total, total, kernels.Options{}), "total.Out overlaps part.Out")
	testkit.Refused(t, kernels.MergeAttention(total, kernels.PartialAttention{Out: k}, kernels.Options{}), "part.Out has [batch")
	testkit.Refused(t, kernels.MergeAttention(total, kernels.PartialAttention{Out: view(1, 4, 3, 8)}, kernels.Options{}), "part.LogSumExp 0")
}

func TestAttentionOfNothing(t *testing.T) {
	var none tensor.View[float32]
	testkit.Must(t, kernels.Attention(none, none, none, none, kernels.AttentionOptions{}))
	vast := tensor.View[float32]{Batch: 1 << 30, Heads: 1}
	testkit.Must(t, kernels.Attention(vast, vast, vast, vast, kernels.AttentionOptions{}))
}

// A countdown is a context that ends once it has been asked a number of times.
type countdown struct {
	context.Context
	cancel func()
	left   atomic.Int64
}

func (c *countdown) Done() <-chan struct{} {
	if c.left.Add(-1) == 0 {
		c.cancel()
	}
	return c.Context.Done()
}

func TestAttentionCancels(t *testing.T) {
	bothPaths(t, func(t *testing.T) {
		ctx := new(countdown)
		ctx.Context, ctx.cancel = context.WithCancel(context.Background())
		ctx.left.Store(10)
		// So many keys that the call would not end by itself.
		kv := tensor.View[float32]{Data: []float32{1}, Batch: 1, Heads: 1, Tokens: math.MaxInt / 16, Dim: 1}
		err := kernels.Attention(tokens(0, 0), tokens(1, 2), kv, kv, kernels.AttentionOptions{Context: ctx})
		if !errors.Is(err, context.Canceled) {
			t.Errorf("the error is %v, want the context's", err)
		}
	})
}

func TestAttentionDoesNotAllocate(t *testing.T) {
	if testing.Short() {
		t.Skip("slow on an emulator")
	}
	bothPaths(t, func(t *testing.T) {
		for seed := range 12 {
			s := testkit.Seed(t, seed)
			c := newCase[tensor.Float16](s, 1, 2, 2, 8, 2100, 24, 24)
			c.opts = randomOptions(s, c.q, c.k.Tokens)
			c.opts.Threads, c.opts.Context = 1+seed%2*3, t.Context()
			out, weights := testkit.View[float32](s, 1, 4, 8, 24), testkit.View[float32](s, 1, 4, 8, 2100)
			testkit.NoAllocs(t, func() error { return kernels.Attention(out, c.q, c.k, c.v, c.opts) })
			testkit.NoAllocs(t, func() error { return kernels.AttentionWeights(weights, c.q, c.k, nil, c.opts) })
		}
	})
	total, part := randomMerge(testkit.Seed(t, 1)).merged(t, testkit.Seed(t, 2)), randomMerge(testkit.Seed(t, 1)).merged(t, testkit.Seed(t, 2))
	testkit.NoAllocs(t, func() error { return kernels.MergeAttention(total, part, kernels.Options{Threads: 4}) })
}

// Only a Bias of −∞ hides a key. In a relative term it is a number like any other.
func TestRelativeInfinityHidesNoNaN(t *testing.T) {
	one := func(x float32) tensor.View[float32] { return tensor.HeadMajor([]float32{x}, 1, 1, 1, 1) }
	eachPath(t, func(t *testing.T) {
		minusInf := []float32{-testkit.Inf}
		for name, c := range map[string]struct {
			q, k float32
			kernels.Relative
		}{
			"distance": {1, testkit.NaN, kernels.Relative{Distances: one(-testkit.Inf)}},
			"biases":   {testkit.NaN, 1, kernels.Relative{Distances: one(1), ContentBias: minusInf, PositionBias: minusInf}},
		} {
			out := one(0)
			testkit.Must(t, kernels.Attention(out, one(c.q), one(c.k), one(1), kernels.AttentionOptions{Causal: true, Relative: c.Relative}))
			testkit.SameBits(t, name, out.Data, []float32{testkit.NaN})
		}
	})
}
