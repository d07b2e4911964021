package family

import (
	"cmp"
	"slices"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/gguf"
	"github.com/heed/heed/models/internal/nn"
)

func init() {
	register("phi3", family{kind: Decoder, read: phi3, training: Training{Class: "Phi3ForCausalLM", PadID: 32000, dropouts: [nn.Sites]rate{
		nn.AtWeights: key(0, "attention_dropout"), nn.AtAttention: key(0, "resid_pdrop"), nn.AtFeedForward: key(0, "resid_pdrop"),
	}}})
	gguf.Register("phi3", gguf.Architecture{
		ModelType: "phi3", Class: "Phi3ForCausalLM", Positions: phi3Positions,
		Names: gguf.LikeLlama(map[string]string{".attn_qkv": "self_attn.qkv_proj", ".ffn_up": "mlp.gate_up_proj"}),
	})
}

// phi3 is Llama with fused projections, and a rotation that may leave out the end of each head.
func phi3(c *checkpoint.Checkpoint) *Model {
	f := likeLlama(c, llamaDefaults{sizes: sizes{words: 32064, width: 3072, inner: 8192, layers: 32, heads: 32, positions: 4096}, epsilon: 1e-5})
	f.qkv, f.gateUp = nn.Parts((f.heads+2*f.kvHeads)*f.headSize, "qkv_proj"), nn.Parts(2*f.inner, "gate_up_proj")
	c.Require("layer_types") // in transformers, the cache would obey it, but not the mask

	r := flatRope(c, 10_000)
	rotary := r.partial(f.headSize, 1)
	shortLength := 0
	if c.Require(r.kindKey(), "default", "longrope", "su", "yarn"); checkpoint.Setting(c.Config, r.kindKey(), "default") != "default" {
		shortLength = c.Size(originalKey, 4096) // su and yarn are its older names for LongRoPE
		rotary.Scaling = r.longRoPE(shortLength, f.positions)
	}
	f.rope, f.maxTokens = r.withTheta(rotary), f.positions

	m := f.readPlain(c, slices.Repeat([]int{window(c, 0)}, f.layers))
	m.Rules.ShortLength = shortLength
	return m
}

func phi3Positions(t *gguf.Translation) {
	t.PartialRotation()
	t.Copy(t.Config, originalKey, "rope.scaling.original_context_length")
	if size := t.Integer("attention.sliding_window", 0); size > 0 {
		t.Config["sliding_window"] = size
	}
	if short, long := t.Floats("rope_factors_short.weight"), t.Floats("rope_factors_long.weight"); short != nil || long != nil {
		t.Config["rope_scaling"] = map[string]any{
			"rope_type": "longrope", "short_factor": short, "long_factor": long, "attention_factor": cmp.Or(t.Real("rope.scaling.attn_factor"), 1),
		}
	}
}
