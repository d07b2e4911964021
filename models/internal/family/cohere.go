package family

import (
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
)

func init() {
	register("cohere", family{kind: Decoder, read: cohere, training: Training{Class: "CohereForCausalLM", PadID: 0, dropouts: llamaDropouts}})
	register("cohere2", family{kind: Decoder, read: cohere2, training: Training{Class: "Cohere2ForCausalLM", PadID: 0, dropouts: llamaDropouts}})
}

// cohere rotates in every layer, and may have QK-Norm with weights for each head.
func cohere(c *checkpoint.Checkpoint) *Model {
	f, epsilon := likeCohere(c, 500_000)
	c.Require("sliding_window")
	f.windows(c, 0, func(int) bool { return false })
	headNorm := func(in checkpoint.Scope, name string, heads int) nn.Norm {
		return nn.Norm{Weight: in.As(checkpoint.Norm).Floats(name+".weight", heads, f.headSize), Epsilon: float32(epsilon), Heads: heads}
	}
	return f.readCohere(c, func(_ int, a *nn.Attention, in checkpoint.Scope) {
		if flag(c, "use_qk_norm", false) {
			a.QueryNorm, a.KeyNorm = headNorm(in, "self_attn.q_norm", f.heads), headNorm(in, "self_attn.k_norm", f.kvHeads)
		}
	})
}

// cohere2 is RNoPE-SWA: layers with a window rotate, and those that see the whole text have no positions.
func cohere2(c *checkpoint.Checkpoint) *Model {
	f, _ := likeCohere(c, 10_000)
	c.Require("use_qk_norm", false)
	c.Require("order_of_interleaved_layers", "local_attn_first")
	period := c.Size("sliding_window_pattern", 4)
	windows := f.windows(c, window(c, 4096), func(i int) bool { return (i+1)%period != 0 })
	return f.readCohere(c, func(i int, a *nn.Attention, _ checkpoint.Scope) {
		if a.Window = windows[i]; a.Window == 0 {
			a.Rope = nil
		}
	})
}

func likeCohere(c *checkpoint.Checkpoint, theta float64) (f *llamaLike, epsilon float64) {
	c.Require("use_parallel_block", true)
	c.Require("use_gated_activation", true)
	c.Require("position_embedding_type", "rope_gptj")
	f = likeLlama(c, llamaDefaults{sizes: sizes{words: 256000, width: 8192, inner: 22528, layers: 40, heads: 64, positions: 8192}, tied: true})
	f.readRope(c, theta, rope.Interleaved)
	f.readAttentionBias(c)
	epsilon = c.Positive("layer_norm_eps", 1e-5)
	f.norm = func(s checkpoint.Scope, name string, width int) nn.Norm {
		return nn.LoadLayerNorm(s, name, width, epsilon, nn.NoBias)
	}
	return f, epsilon
}

// readCohere reads a decoder whose attention and feed-forward layers read the same norm.
func (f *llamaLike) readCohere(c *checkpoint.Checkpoint, finish func(i int, a *nn.Attention, in checkpoint.Scope)) *Model {
	f.head.Scale = float32(c.Positive("logit_scale", 0.0625))
	return f.read(c, func(i int, in checkpoint.Scope) nn.Block {
		a, mlp := f.attention(in, 0), f.mlp(in)
		mlp.Parallel = true
		finish(i, a, in)
		return nn.Block{a, mlp}
	})
}
