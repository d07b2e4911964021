package conformance

import (
	"slices"
	"testing"

	"github.com/heed/heed/internal/driver/attention"
	"github.com/heed/heed/internal/safetensors"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func init() {
	runners["attention"] = onEachPath(runAttention)
	runners["xl"] = onEachPath(runXL)
	runners["onnx/Attention"] = onEachPath(runONNXAttention)
}

// onEachPath also runs a case on the path that its shape would not choose.
func onEachPath(run func(*testing.T, *testCase)) func(*testing.T, *testCase) {
	return func(t *testing.T, c *testCase) {
		defer func() { attention.ForcedPath = attention.ByShape }()
		for _, attention.ForcedPath = range []attention.Path{attention.ByTiles, attention.ByRows} {
			run(t, c)
		}
	}
}

func (c *testCase) heads(name string) tensor.View[float32] {
	return headMajor(c.floats(name), c.shape(name))
}

func (c *testCase) optionalFloats(name string) []float32 {
	if !c.has(name) {
		return nil
	}
	return c.floats(name)
}

func expectAttention(t *testing.T, c *testCase, opts kernels.AttentionOptions) {
	out := headMajor(unwritten(product(c.shape("out"))), c.shape("out"))
	opts.Scale, opts.LogSumExp = setting[float32](c, "scale", 0), unwritten(product(c.shape("lse")))
	testkit.Must(t, kernels.Attention(out, c.heads("q"), c.heads("k"), c.heads("v"), opts))
	c.expect("out", out.Data)
	c.expect("lse", opts.LogSumExp)
}

func runAttention(t *testing.T, c *testCase) { expectAttention(t, c, attentionOptions(t, c)) }

func attentionOptions(t *testing.T, c *testCase) kernels.AttentionOptions {
	side := func(key string) int {
		if n := setting(c, key, -1); n >= 0 {
			return n
		}
		return kernels.Unlimited
	}
	opts := kernels.AttentionOptions{
		Causal:  setting(c, "causal", 0) == 1,
		Window:  kernels.Around(side("window_left"), side("window_right")),
		Offset:  kernels.At(setting(c, "q_offset", 0)),
		Softcap: setting[float32](c, "softcap", 0),
		ALiBi:   c.optionalFloats("alibi_slopes"),
		Sinks:   c.optionalFloats("sinks"),
	}
	if c.has("mask") {
		opts.Mask = headMajor(c.bools("mask"), c.shape("mask"))
	}
	if c.has("bias") {
		opts.Bias = c.heads("bias")
	}
	if c.has("cu_seqlens") {
		opts.Packed.Queries = c.ints("cu_seqlens")
	}
	if _, ok := c.meta["alibi_bias_max"]; ok {
		slopes := unwritten(len(opts.ALiBi))
		testkit.Must(t, kernels.ALiBiSlopes(slopes, setting(c, "alibi_bias_max", 0.0)))
		testkit.Close(t, "ALiBi slopes", slopes, opts.ALiBi, 0, 1e-6)
	}
	return opts
}

func xlOptions(c *testCase) kernels.AttentionOptions {
	opts := kernels.AttentionOptions{
		Causal:   true,
		Relative: kernels.Relative{Distances: c.heads("r"), ContentBias: c.floats("r_w_bias"), PositionBias: c.floats("r_r_bias")},
	}
	if setting(c, "same_length", 0) == 1 {
		opts.Window = kernels.Last(setting(c, "mem_len", 0))
	}
	return opts
}

func runXL(t *testing.T, c *testCase) {
	opts := xlOptions(c)
	expectAttention(t, c, opts)

	// Equal scores give a weight to exactly the visible keys.
	q, k := c.heads("q").SliceBatch(0, 1).SliceHeads(0, 1), c.heads("k").SliceBatch(0, 1).SliceHeads(0, 1)
	clear(q.Data)
	weights := tensor.HeadMajor(unwritten(q.Tokens*k.Tokens), 1, 1, q.Tokens, k.Tokens)
	testkit.Must(t, kernels.AttentionWeights(weights, q, k, nil, kernels.AttentionOptions{Causal: true, Window: opts.Window}))
	if visible := convert(weights.Data, func(w float32) bool { return w > 0 }); !slices.Equal(visible, c.bools("allowed")) {
		t.Errorf("the visible keys are %v, want %v", visible, c.bools("allowed"))
	}
}

// onnxHeads views a tensor that is [batch, head, token, dim], or [batch, token, head·dim] with the
// number of heads in an attribute.
func onnxHeads(c *testCase, data []float32, name, headsAttribute string) tensor.View[float32] {
	shape := c.shape(name)
	if len(shape) == 4 {
		return headMajor(data, shape)
	}
	heads := setting(c, headsAttribute, 0)
	return tensor.TokenMajor(data, shape[0], shape[1], heads, shape[2]/heads)
}

// onnxPresent returns the past keys or values, if any, followed by the new ones.
func onnxPresent(c *testCase, fresh, kind string) tensor.View[float32] {
	present := onnxHeads(c, c.floats(fresh), fresh, "attr.kv_num_heads")
	if !c.has("in.past_" + kind) {
		return present
	}
	past, added := c.heads("in.past_"+kind), present
	present = tensor.HeadMajor[float32](nil, past.Batch, past.Heads, past.Tokens+added.Tokens, past.Dim)
	for b := range past.Batch {
		for h := range past.Heads {
			for _, part := range []tensor.View[float32]{past, added} {
				present.Data = append(present.Data, testkit.Flat(part.SliceBatch(b, b+1).SliceHeads(h, h+1))...)
			}
		}
	}
	if c.has("out.present_" + kind) {
		c.expect("out.present_"+kind, present.Data)
	}
	return present
}

// onnxMask pads a mask that is shorter than the keys with the value that hides them.
func onnxMask[T tensor.Element](data []T, shape []int, keys int, hidden T) tensor.View[T] {
	short := headMajor(data, shape)
	var full []T
	testkit.EachRow(short, func(row []T, _, _, _ int) {
		full = append(append(full, row...), slices.Repeat([]T{hidden}, keys-len(row))...)
	})
	return tensor.HeadMajor(full, short.Batch, short.Heads, short.Tokens, keys)
}

func runONNXAttention(t *testing.T, c *testCase) {
	q := onnxHeads(c, c.floats("in.Q"), "in.Q", "attr.q_num_heads")
	k, v := onnxPresent(c, "in.K", "key"), onnxPresent(c, "in.V", "value")
	opts := kernels.AttentionOptions{
		Scale:   setting[float32](c, "attr.scale", 0),
		Causal:  setting(c, "attr.is_causal", 0) == 1,
		Offset:  kernels.At(0),
		Softcap: setting[float32](c, "attr.softcap", 0),
	}
	if c.has("in.past_key") {
		opts.Offset = kernels.At(c.shape("in.past_key")[2])
	}
	if c.has("in.nonpad_kv_seqlen") {
		opts.KeyLengths = c.ints("in.nonpad_kv_seqlen")
	}
	if mask := "in.attn_mask"; c.has(mask) {
		if opts.Softcap != 0 {
			t.Skip("ONNX adds the mask before the softcap, where heed and Gemma 2 add it after")
		}
		if c.tensor(mask).Type == safetensors.BOOL {
			opts.Mask = onnxMask(c.bools(mask), c.shape(mask), k.Tokens, false)
		} else {
			opts.Bias = onnxMask(c.floats(mask), c.shape(mask), k.Tokens, -testkit.Inf)
		}
	}

	out := onnxHeads(c, unwritten(product(c.shape("out.Y"))), "out.Y", "attr.q_num_heads")
	if c.tensor("in.K").Type == safetensors.F16 {
		testkit.Must(t, kernels.Attention(out, q, asFloat16(k), asFloat16(v), opts))
	} else {
		testkit.Must(t, kernels.Attention(out, q, k, v, opts))
	}
	c.expect("out.Y", out.Data)

	const probabilities = 3
	if name := "out.qk_matmul_output"; c.has(name) && setting(c, "attr.qk_matmul_output_mode", 0) == probabilities {
		weights := headMajor(unwritten(product(c.shape(name))), c.shape(name))
		testkit.Must(t, kernels.AttentionWeights(weights, q, k, nil, opts))
		c.expect(name, weights.Data)
	}
}

func asFloat16(v tensor.View[float32]) tensor.View[tensor.Float16] {
	return tensor.HeadMajor(convert(testkit.Flat(v), tensor.ToFloat16), v.Batch, v.Heads, v.Tokens, v.Dim)
}
