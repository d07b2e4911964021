package kernels_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// A backwardCase is a call of attention, and the gradient of its output.
type backwardCase struct {
	attentionCase[float32]
	dout tensor.View[float32]
}

func withGradient(s testkit.Source, c attentionCase[float32]) backwardCase {
	return backwardCase{c, testkit.View[float32](s, c.q.Batch, c.q.Heads, c.q.Tokens, c.v.Dim)}
}

func randomBackward(s testkit.Source) backwardCase {
	c := randomAttention[float32](s)
	switch s.IntN(8) {
	case 0: // several tasks for each KV head
		c = newCase[float32](s, s.Between(1, 2), s.Between(1, 2), s.Between(1, 2), s.Between(257, 280), s.Between(130, 270), 3, 2)
		c.opts = randomOptions(s, c.q, c.k.Tokens)
	case 1: // several panels
		c = newCase[float32](s, 1, 1, 2, s.Between(1, 40), s.Between(1, 40), s.Between(65, 140), s.Between(65, 140))
		c.opts = randomOptions(s, c.q, c.k.Tokens)
	}
	if s.Chance(3) {
		c.opts.Dropout = randomDrop(s)
	}
	return withGradient(s, c)
}

var gradientNames = []string{"dq", "dk", "dv", "dsinks", "dbias", "ddistances", "dcontent", "dposition"}

// listed returns tensors in the order of gradientNames.
func listed(g kernels.AttentionGradients) []tensor.View[float32] {
	return []tensor.View[float32]{
		g.Q, g.K, g.V, byKey(g.Sinks...), g.Bias, g.Relative.Distances, byKey(g.Relative.ContentBias...), byKey(g.Relative.PositionBias...),
	}
}

func (c backwardCase) inputs() kernels.AttentionGradients {
	return kernels.AttentionGradients{Q: c.q, K: c.k, V: c.v, Sinks: c.opts.Sinks, Bias: c.opts.Bias, Relative: c.opts.Relative}
}

// room returns guarded memory for every gradient that the case has.
func (c backwardCase) room(s testkit.Source) kernels.AttentionGradients {
	g := c.inputs()
	for _, v := range []*tensor.View[float32]{&g.Q, &g.K, &g.V, &g.Bias, &g.Relative.Distances} {
		if v.Batch > 0 {
			*v = testkit.View[float32](s, v.Batch, v.Heads, v.Tokens, v.Dim)
		}
	}
	for _, x := range []*[]float32{&g.Sinks, &g.Relative.ContentBias, &g.Relative.PositionBias} {
		if *x != nil {
			*x = testkit.Slice[float32](s, len(*x))
			clear(*x)
		}
	}
	return g
}

// forward runs the forward pass, and keeps its log-sum-exps in the options.
func (c *backwardCase) forward(t testing.TB, s testkit.Source) (out tensor.View[float32]) {
	out = testkit.View[float32](s, c.q.Batch, c.q.Heads, c.q.Tokens, c.v.Dim)
	c.opts.LogSumExp = testkit.Slice[float32](s, c.q.Batch*c.q.Heads*c.q.Tokens)
	testkit.Must(t, kernels.Attention(out, c.q, c.k, c.v, c.opts))
	return out
}

// gradients runs both passes, and returns the gradients in the order of gradientNames.
func (c backwardCase) gradients(t testing.TB, s testkit.Source) (flat [][]float32) {
	t.Helper()
	out, grads := c.forward(t, s), c.room(s)
	call := func() error { return kernels.AttentionBackward(grads, c.dout, out, c.q, c.k, c.v, c.opts) }
	for _, g := range listed(grads) {
		inner := call
		call = func() error {
			testkit.OnlyWrites(t, g, inner)
			return nil
		}
	}
	testkit.Must(t, call())
	for _, g := range listed(grads) {
		flat = append(flat, testkit.Flat(g))
	}
	return flat
}

func (c backwardCase) loss() (sum float64) {
	testkit.EachRow(c.dout, func(dout []float32, b, h, i int) {
		out, _ := reference.Attention(c.q, c.k, c.v, c.opts, b, h, i)
		sum += testkit.Weighted(out, dout)
	})
	return sum
}

func (c backwardCase) holdToFiniteDifferences(t *testing.T, s testkit.Source) {
	slopes := make([]testkit.Slope, len(gradientNames))
	for i, input := range listed(c.inputs()) {
		if input.Dim > 0 {
			slopes[i] = testkit.SlopeOf(s, input, c.loss)
		}
	}
	testkit.EachBaseISA(t, func(t *testing.T) {
		for i, gradient := range c.gradients(t, s) {
			slopes[i].Check(t, c.String()+": "+gradientNames[i], gradient)
		}
	})
}

func FuzzAttentionBackward(f *testing.F) {
	for seed := range testkit.Rounds(120) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.Procs(t, 3)
		s := testkit.Seed(t, seed)
		randomBackward(s).holdToFiniteDifferences(t, s)
	})
}

// everyOption has several tasks and blocks, whose sums meet across batch rows.
func everyOption(s testkit.Source) backwardCase {
	const queries, keys, dim = 270, 290, 5
	c := newCase[float32](s, 2, 2, 2, queries, keys, dim, 3)
	c.opts = kernels.AttentionOptions{
		Window: kernels.Last(140), Softcap: 4, Sinks: testkit.Slice[float32](s, 4), Dropout: randomDrop(s),
		Bias: testkit.View[float32](s, 1, 4, queries, keys),
		Relative: kernels.Relative{
			Distances: testkit.View[float32](s, 1, 4, 140, dim), ContentBias: testkit.Slice[float32](s, 4*dim), PositionBias: testkit.Slice[float32](s, 4*dim),
		},
	}
	return withGradient(s, c)
}

func TestAttentionBackwardWithEveryOption(t *testing.T) {
	s := testkit.Seed(t, 1)
	everyOption(s).holdToFiniteDifferences(t, s)
}

func TestAttentionBackwardLargeHeads(t *testing.T) {
	s := testkit.Seed(t, 1)
	withGradient(s, newCase[float32](s, 1, 1, 1, 70, 70, 1100, 600)).holdToFiniteDifferences(t, s)
}

func TestAttentionWithDropout(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		for seed := range testkit.Rounds(60) {
			s := testkit.Seed(t, seed)
			c := randomAttention[tensor.BFloat16](s)
			c.opts.Dropout = randomDrop(s)
			c.holdToReference(t, s)
		}
	})
}

func TestAttentionBackwardDigests(t *testing.T) {
	testkit.Digests(t, "attention_backward", func(t *testing.T, record func(string, []float32)) {
		for seed := range 60 {
			s := testkit.Seed(t, seed)
			c := randomBackward(s)
			if seed == 0 {
				c = everyOption(s)
			} else if seed%4 == 0 {
				for _, v := range []tensor.View[float32]{c.q, c.k, c.v, c.dout} {
					spoilView(s, v, testkit.NaN, testkit.Inf)
				}
			}
			record(fmt.Sprintf("%d: %v", seed, c), slices.Concat(c.gradients(t, s)...))
		}
	})
}

// TestAttentionBackwardBitsStay changes what must not matter: threads, layouts, and the contents of
// keys that nobody sees and of queries that see nothing.
func TestAttentionBackwardBitsStay(t *testing.T) {
	testkit.Procs(t, 7)
	testkit.EachBaseISA(t, func(t *testing.T) {
		for seed := range testkit.Rounds(60) {
			s := testkit.Seed(t, seed)
			c := randomBackward(s)
			switch seed % 20 {
			case 0:
				c = everyOption(s)
			case 1, 2: // one long relay
				c = withGradient(s, newCase[float32](s, 1, 1, 4, 500, 500, 8, 8))
				c.opts.Window = kernels.Around(s.Between(0, 500), s.Between(0, 200))
			}
			c.opts.Threads = 1
			want := c.gradients(t, s)

			c.q, c.k, c.v, c.dout = testkit.Relaid(s, c.q), testkit.Relaid(s, c.k), testkit.Relaid(s, c.v), testkit.Relaid(s, c.dout)
			c.opts.Threads = 7
			if seed%20 > 2 { // in the others, all is seen
				c.spoilUnseen(s)
			}
			for i, got := range c.gradients(t, s) {
				testkit.SameBits(t, c.String()+": "+gradientNames[i], got, want[i])
			}
		}
	})
}

func (c backwardCase) spoilUnseen(s testkit.Source) {
	spoil := func(row []float32) {
		copy(row, slices.Repeat([]float32{testkit.Pick(s, testkit.NaN, testkit.Inf)}, len(row)))
	}
	seen := make([]bool, c.k.Batch*c.k.Tokens)
	testkit.EachRow(c.q, func(q []float32, b, h, i int) {
		_, visible, _ := reference.AttentionWeights(c.q, c.k, c.opts, b, h, i)
		for _, key := range visible {
			seen[b*c.k.Tokens+key] = true
		}
		if len(visible) == 0 && c.opts.Sinks == nil {
			spoil(q)
			spoil(c.dout.Row(b, h, i))
		}
	})
	for _, v := range []tensor.View[float32]{c.k, c.v} {
		testkit.EachRow(v, func(row []float32, b, _, key int) {
			if !seen[b*c.k.Tokens+key] {
				spoil(row)
			}
		})
	}
}

func TestAttentionBackwardWidensKeysAndValues(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		s := testkit.Seed(t, 1)
		narrow := newCase[tensor.Float16](s, 2, 2, 2, 40, 150, 24, 20)
		widened := func(v tensor.View[tensor.Float16]) tensor.View[float32] {
			wide := tensor.HeadMajor[float32](nil, v.Batch, v.Heads, v.Tokens, v.Dim)
			for _, x := range testkit.Flat(v) {
				wide.Data = append(wide.Data, x.Float32())
			}
			return wide
		}
		c := withGradient(s, attentionCase[float32]{q: narrow.q, k: widened(narrow.k), v: widened(narrow.v)})
		want, out, grads := c.gradients(t, s), c.forward(t, s), c.room(s)
		testkit.Must(t, kernels.AttentionBackward(grads, c.dout, out, c.q, narrow.k, narrow.v, c.opts))
		for i, got := range listed(grads) {
			testkit.SameBits(t, gradientNames[i], testkit.Flat(got), want[i])
		}
	})
}

func TestAttentionBackwardEdgeCases(t *testing.T) {
	nan, firstDropped := testkit.NaN, kernels.Drop{Rate: 0.25}
	for reference.DropFactor(firstDropped, 0, 0) != 0 || reference.DropFactor(firstDropped, 0, 1) == 0 {
		firstDropped.Seed++
	}
	type row = []float32
	for name, c := range map[string]struct {
		q, k, v, dout   row
		opts            kernels.AttentionOptions
		out, dq, dk, dv row
	}{
		"an empty row": {
			row{1, 1}, row{0, 0}, row{1, 3}, row{1, 1}, kernels.AttentionOptions{Mask: tensor.HeadMajor([]bool{true, true, false, false}, 1, 1, 2, 2)},
			row{2, 0}, row{0, 0}, row{-0.5, 0.5}, row{0.5, 0.5},
		},
		"idle lanes": {
			row{-1}, row{200, 200, 200}, row{1, 2, 6}, row{1}, kernels.AttentionOptions{},
			row{3}, row{0}, row{2.0 / 3, 1.0 / 3, -1}, row{1.0 / 3, 1.0 / 3, 1.0 / 3},
		},
		"dropout's scale": {
			row{1}, row{0, 0}, row{1, 3}, row{1}, kernels.AttentionOptions{Dropout: firstDropped},
			row{2}, row{0}, row{-1, 1}, row{0, 2.0 / 3},
		},
		"a key of NaN that one query sees": {
			row{1, 1}, row{0, nan}, row{1, 3}, row{1, 1}, kernels.AttentionOptions{Causal: true},
			row{1, nan}, row{0, nan}, row{nan, nan}, row{nan, nan},
		},
		"a dout of NaN that one key meets": {
			row{1, 1}, row{0, 0}, row{1, 3}, row{nan, 1}, kernels.AttentionOptions{Causal: true},
			row{1, 2}, row{nan, 0}, row{nan, 0.5}, row{nan, 0.5},
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachPath(t, func(t *testing.T) {
				s := testkit.Seed(t, 1)
				call := backwardCase{attentionCase[float32]{tokens(c.q...), tokens(c.k...), tokens(c.v...), c.opts}, tokens(c.dout...)}
				testkit.Close(t, "out", testkit.Flat(call.forward(t, s)), c.out, 0, 1e-6)
				got := call.gradients(t, s)
				testkit.Close(t, "dq", got[0], c.dq, 5e-5, 0) // a sum of terms that reach 200
				testkit.Close(t, "dk", got[1], c.dk, 0, 1e-5)
				testkit.Close(t, "dv", got[2], c.dv, 0, 1e-5)
			})
		})
	}
}

func TestAttentionBackwardAddsToParametersOnly(t *testing.T) {
	s := testkit.Seed(t, 1)
	c := everyOption(s)
	want, out, grads := c.gradients(t, s), c.forward(t, s), c.room(s)
	for range 2 {
		testkit.Must(t, kernels.AttentionBackward(grads, c.dout, out, c.q, c.k, c.v, c.opts))
	}
	for i, got := range listed(grads) {
		if slices.Contains([]string{"dsinks", "dcontent", "dposition"}, gradientNames[i]) {
			for n := range want[i] {
				want[i][n] *= 2
			}
		}
		testkit.Close(t, gradientNames[i], testkit.Flat(got), want[i], 1e-5, 1e-6)
	}
}

func TestAttentionBackwardWithoutOptionalGradients(t *testing.T) {
	s := testkit.Seed(t, 1)
	c := everyOption(s)
	c.opts.Sinks, c.opts.Bias, c.opts.Relative.ContentBias = nil, tensor.View[float32]{}, nil
	want, out := c.gradients(t, s), c.forward(t, s)
	for _, none := range [][]float32{nil, {}} {
		grads := c.room(s)
		grads.Sinks, grads.Bias.Data, grads.Relative = none, none, kernels.Relative{ContentBias: none}
		testkit.Must(t, kernels.AttentionBackward(grads, c.dout, out, c.q, c.k, c.v, c.opts))
		for i, got := range listed(grads)[:3] {
			testkit.SameBits(t, gradientNames[i], testkit.Flat(got), want[i])
		}
	}
}

func TestAttentionBackwardBadArguments(t *testing.T) {
	type call struct {
		backwardCase
		grads kernels.AttentionGradients
		out   tensor.View[float32]
	}
	for phrase, spoil := range map[string]func(c *call){
		"dout has shape [1 2 2 5]":                  func(c *call) { c.dout = c.dout.SliceTokens(0, 2) },
		"dout: ":                                    func(c *call) { c.dout.Data = c.dout.Data[:1] },
		"out has [batch, head, token, dim]":         func(c *call) { c.out = c.out.SliceTokens(0, 2) },
		"grads.Q has shape [0 0 0 0]":               func(c *call) { c.grads.Q = tensor.View[float32]{} },
		"grads.K has shape [1 1 5 4]":               func(c *call) { c.grads.K = c.grads.K.SliceTokens(0, 5) },
		"grads.V has shape [1 1 6 4]":               func(c *call) { c.grads.V.Dim-- },
		"grads.V has strides":                       func(c *call) { c.grads.V.TokenStride = 0 },
		"grads.Q overlaps q":                        func(c *call) { c.grads.Q = c.q },
		"grads.K overlaps k":                        func(c *call) { c.grads.K = c.k },
		"grads.K overlaps grads.V":                  func(c *call) { c.grads.K = c.grads.V },
		"grads.Sinks overlaps LogSumExp":            func(c *call) { c.grads.Sinks = c.opts.LogSumExp[:2] },
		"grads.Sinks has 2 elements":                func(c *call) { c.grads.Sinks = make([]float32, 2) },
		"grads.Bias has shape":                      func(c *call) { c.grads.Bias = byKey(make([]float32, 6)...) },
		"grads.Relative.Distances has shape":        func(c *call) { c.grads.Relative.Distances = byKey(make([]float32, 4)...) },
		"grads.Relative.ContentBias has 8 elements": func(c *call) { c.grads.Relative.ContentBias = make([]float32, 8) },
		"option LogSumExp is nil":                   func(c *call) { c.opts.LogSumExp = nil },
		"option LogSumExp has 5 elements":           func(c *call) { c.opts.LogSumExp = c.opts.LogSumExp[:5] },
		"option Dropout.Rate is 1":                  func(c *call) { c.opts.Dropout.Rate = 1 },
		"option Window":                             func(c *call) { c.opts.Window = kernels.Last(0) },
		"grads.DistanceBias overlaps DistanceBias": func(c *call) {
			c.opts.DistanceBias = make([]float32, 6)
			c.grads.DistanceBias = c.opts.DistanceBias
		},
	} {
		s := testkit.Seed(t, 1)
		c := call{backwardCase: withGradient(s, newCase[float32](s, 1, 1, 2, 3, 6, 4, 5))}
		c.out, c.grads = c.forward(t, s), c.room(s)
		room := c.grads
		before := slices.Concat(room.Q.Data, room.K.Data, room.V.Data)
		spoil(&c)
		testkit.Refused(t, kernels.AttentionBackward(c.grads, c.dout, c.out, c.q, c.k, c.v, c.opts), "attention backward: "+phrase)
		testkit.SameBits(t, phrase, slices.Concat(room.Q.Data, room.K.Data, room.V.Data), before)
	}
	err := kernels.AttentionWeights(tokens(0), tokens(1), tokens(1), nil, kernels.AttentionOptions{Dropout: kernels.Drop{Rate: 0.5}})
	testkit.Refused(t, err, "option Dropout")
}

func TestAttentionBackwardCancelsAndDoesNotAllocate(t *testing.T) {
	s := testkit.Seed(t, 1)
	c := everyOption(s)
	out, grads := c.forward(t, s), c.room(s)
	call := func() error { return kernels.AttentionBackward(grads, c.dout, out, c.q, c.k, c.v, c.opts) }
	testkit.NoAllocs(t, call)

	ctx, cancel := context.WithCancel(t.Context())
	c.opts.Context = ctx
	go cancel()
	err := call()
	for err == nil {
		err = call()
	}
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}
