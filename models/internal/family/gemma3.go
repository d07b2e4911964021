package family

import (
	"math"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
)

// gemma3 has norms on both sides of each sublayer, QK-Norm, and a window in most layers.
// As in transformers, attn_logit_softcapping does nothing.
func gemma3(c *checkpoint.Checkpoint) *decoder.Decoder {
	c.Require("use_bidirectional_attention", false)
	defaults := sizes{words: 262208, width: 2304, inner: 9216, layers: 26, heads: 8, positions: 131072}
	f := likeLlama(c, llamaDefaults{sizes: defaults, kvHeads: 4, headSize: 256, tied: true})
	f.readAttentionBias(c)
	f.gate = nn.LoadActivation(c.Config, "hidden_activation", "gelu_pytorch_tanh")
	stored := f.norm
	f.norm = func(s checkpoint.Scope, name string, width int) nn.Norm {
		n := stored(s, name, width)
		for i := range n.Weight {
			n.Weight[i]++
		}
		return n
	}
	rotary := rope.Config{Dim: f.headSize}
	f.rope, f.maxTokens = nestedRope(c, fullLayer, "rope_theta", 1_000_000, true).table(rotary, f.positions)
	slidingRope, _ := nestedRope(c, slidingLayer, "rope_local_base_freq", 10_000, false).table(rotary, f.positions)
	period, scale := c.Size("sliding_window_pattern", 6), 1/math.Sqrt(c.Positive("query_pre_attn_scalar", 256))
	windows := f.windows(c, window(c, 4096), func(i int) bool { return (i+1)%period != 0 })

	d := f.read(c, func(i int, b *nn.Block, in checkpoint.Scope) {
		f.sharedQKNorm(b, in)
		a := &b.Attention
		if a.Window, a.Scale = windows[i], float32(scale); a.Window > 0 {
			a.Rope = slidingRope
		}
		a.Result = f.norm(in, "post_attention_layernorm", f.width)
		b.FeedForward.Before = f.norm(in, "pre_feedforward_layernorm", f.width)
		b.FeedForward.Result = f.norm(in, "post_feedforward_layernorm", f.width)
	})
	if d.WordScale = float32(math.Sqrt(float64(f.width))); c.Has("final_logit_softcapping") {
		d.Head.Softcap = float32(c.Positive("final_logit_softcapping", 0))
	}
	return d
}
