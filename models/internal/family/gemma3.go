package family

import (
	"math"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
)

func init() {
	register("gemma3_text", family{kind: Decoder, read: gemma3, training: Training{Class: "Gemma3ForCausalLM", dropouts: llamaDropouts}})
	register("gemma3", family{kind: Decoder, read: func(c *checkpoint.Checkpoint) *Model {
		m := withTowers("gemma3_text", map[string]int{"image_token_index": 262144}).read(c)
		if head, ok := m.Heads[nn.NextToken].(*nn.LinearHead); ok {
			head.Softcap = 0 // transformers caps the logits only without the tower
		}
		return m
	}})
}

// gemma3 has norms on both sides of each sublayer, QK-Norm, and a window in most layers.
// As in transformers, attn_logit_softcapping does nothing.
func gemma3(c *checkpoint.Checkpoint) *Model {
	defaults := sizes{words: 262208, width: 2304, inner: 9216, layers: 26, heads: 8, positions: 131072}
	f := likeLlama(c, llamaDefaults{sizes: defaults, kvHeads: 4, headSize: 256, tied: true})
	f.readAttentionBias(c)
	f.gate = nn.LoadActivation(c.Config, "hidden_activation", "gelu_pytorch_tanh")
	f.addOneToNorms()
	rotary := rope.Config{Dim: f.headSize}
	f.rope, f.maxTokens = nestedRope(c, fullLayer, "rope_theta", 1_000_000, true).table(rotary, f.positions)
	slidingRope, _ := nestedRope(c, slidingLayer, "rope_local_base_freq", 10_000, false).table(rotary, f.positions)
	period, scale := c.Size("sliding_window_pattern", 6), 1/math.Sqrt(c.Positive("query_pre_attn_scalar", 256))
	size, bothWays := window(c, 4096), flag(c, "use_bidirectional_attention", false)
	if bothWays {
		size /= 2
	}
	windows := f.windows(c, size, func(i int) bool { return (i+1)%period != 0 })

	if f.wordScale = float32(math.Sqrt(float64(f.width))); c.Has("final_logit_softcapping") {
		f.head.Softcap = float32(c.Positive("final_logit_softcapping", 0))
	}
	m := f.read(c, func(i int, in checkpoint.Scope) nn.Block {
		a, mlp := f.attention(in, windows[i]), f.mlp(in)
		f.sharedQKNorm(a, in)
		if a.Scale = float32(scale); a.Window > 0 {
			a.Rope = slidingRope
		}
		a.Result = f.norm(in, "post_attention_layernorm", f.width)
		mlp.Before = f.norm(in, "pre_feedforward_layernorm", f.width)
		mlp.Result = f.norm(in, "post_feedforward_layernorm", f.width)
		return nn.Block{a, mlp}
	})
	m.bothWays = bothWays
	return m
}
