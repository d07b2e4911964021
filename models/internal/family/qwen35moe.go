package family

import (
	"maps"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/gguf"
	"github.com/heed/heed/models/internal/nn"
)

func init() {
	register("qwen3_5_moe_text", family{kind: Decoder, read: qwen35MoE})
	register("qwen3_5_moe", withTowers("qwen3_5_moe_text", qwen35Placeholders))
	names := withExperts("mlp.experts", map[string]string{
		".ffn_gate_inp": "mlp.gate", ".ffn_gate_inp_shexp": "mlp.shared_expert_gate",
		".ffn_gate_shexp": "mlp.shared_expert.gate_proj", ".ffn_up_shexp": "mlp.shared_expert.up_proj", ".ffn_down_shexp": "mlp.shared_expert.down_proj",
	})
	maps.Copy(names, qwen35Names)
	gguf.Register("qwen35moe", gguf.Architecture{ModelType: "qwen3_5_moe_text", Class: "Qwen3_5MoeForCausalLM", Names: names, Positions: qwen35Positions, Start: func(t *gguf.Translation) {
		qwen35File(t)
		onlyExperts(t)
		t.Experts("num_experts_per_tok")
		t.Copy(t.Config, "shared_expert_intermediate_size", "expert_shared_feed_forward_length")
		t.Unsqueeze(".ffn_gate_inp_shexp.weight", 1)
	}})
}

// qwen35MoE is Qwen3.5 with experts in every layer, and one more that every token uses.
func qwen35MoE(c *checkpoint.Checkpoint) *Model {
	f := likeQwen35(c, sizes{words: 248320, width: 2048, inner: 512, layers: 40, heads: 16, positions: 32768}, 2)
	m := mixture{256, 8, 512}.read(c, "num_experts", "num_experts_per_tok", "moe_intermediate_size")
	inner := c.Size("shared_expert_intermediate_size", 512)
	return f.readHybrid(c, func(in checkpoint.Scope) nn.Part {
		e, shared := f.gatedExperts(c, in.In("mlp"), "gate", m), in.In("mlp.shared_expert")
		e.Shared = &nn.FeedForward{
			Up: nn.LoadFused(shared, f.width, nn.NoBias, nn.Parts(inner, "gate_proj", "up_proj")...), Gate: f.gate,
			Down: nn.LoadLinear(shared, "down_proj", f.width, inner, nn.NoBias),
		}
		e.SharedGate = nn.LoadLinear(unquantized(in), "mlp.shared_expert_gate", 1, f.width, nn.NoBias).Then(kernels.Sigmoid)
		e.Before = f.norm(in, "post_attention_layernorm", f.width)
		return e
	})
}
