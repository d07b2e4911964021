package family

import (
	"slices"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/gguf"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
)

func init() {
	register("qwen3_moe", family{kind: Decoder, read: qwen3MoE})
	gguf.Register("qwen3moe", gguf.Architecture{
		ModelType: "qwen3_moe", Class: "Qwen3MoeForCausalLM", Names: withExperts("mlp.experts", map[string]string{".ffn_gate_inp": "mlp.gate"}), Start: onlyExperts,
		Finish: func(t *gguf.Translation) {
			t.Experts("num_experts_per_tok")
			t.Config["norm_topk_prob"] = true // the file does not say, and llama.cpp always does it
		},
	})
}

// qwen3MoE is Qwen3 with experts in some or all of its layers.
func qwen3MoE(c *checkpoint.Checkpoint) *Model {
	f := likeLlama(c, llamaDefaults{sizes: sizes{words: 151936, width: 2048, inner: 6144, layers: 24, heads: 32, positions: 32768}, kvHeads: 4})
	f.readRope(c, 10_000, rope.Half)
	f.readAttentionBias(c)
	c.Require("layer_types") // in transformers, the cache would obey it, but not the mask
	size := 0
	if flag(c, "use_sliding_window", false) {
		size = window(c, 4096)
	}
	var m mixture
	if key := expertCountKey(c); checkpoint.Setting(c.Config, key, 128) != 0 {
		m = mixture{128, 8, 768}.read(c, key, "num_experts_per_tok", "moe_intermediate_size")
	}
	period, dense := c.Size("decoder_sparse_step", 1), checkpoint.Setting[[]int](c.Config, "mlp_only_layers", nil)
	return f.read(c, func(i int, in checkpoint.Scope) nn.Block {
		a := f.attention(in, size)
		if f.sharedQKNorm(a, in); m.count == 0 || (i+1)%period != 0 || slices.Contains(dense, i) {
			return nn.Block{a, f.feedForward(in)}
		}
		e := f.gatedExperts(c, in.In("mlp"), "gate", m)
		e.AmongAll, e.Before = !flag(c, "norm_topk_prob", false), f.norm(in, "post_attention_layernorm", f.width)
		return nn.Block{a, e}
	})
}
