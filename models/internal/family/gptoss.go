package family

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/gguf"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
)

func init() {
	register("gpt_oss", family{kind: Decoder, read: gptOSS})
	gguf.Register("gpt-oss", gguf.Architecture{ModelType: "gpt_oss", Class: "GptOssForCausalLM", Finish: gptOSSFile, Names: withExperts("mlp.experts", map[string]string{
		".ffn_gate_inp": "mlp.router", ".attn_sinks.weight": "self_attn.sinks", ".post_attention_norm": "post_attention_layernorm",
	})})
}

// gptOSS has sinks, a window in every other layer, and experts with biases and a clamped gate.
func gptOSS(c *checkpoint.Checkpoint) *Model {
	defaults := sizes{words: 201088, width: 2880, inner: 2880, layers: 36, heads: 64, positions: 131072}
	f := likeLlama(c, llamaDefaults{sizes: defaults, kvHeads: 8, headSize: 64, epsilon: 1e-5})
	f.qkvBias = flag(c, "attention_bias", true)
	f.outputBias = f.qkvBias
	if f.readRope(c, 150_000, rope.Half); !c.Has("rope_parameters") && !c.Has("rope_scaling") {
		yarn := rope.YaRN{Factor: 32, OriginalLength: c.Size(originalKey, 4096), NoTruncate: true}
		f.rope = flatRope(c, 150_000).withTheta(rope.Config{Dim: f.headSize, Scaling: yarn})
	}
	c.Require("swiglu_alpha", 1.702)
	gate := kernels.Gate{Limit: float32(c.Positive("swiglu_limit", 7))}
	m := mixture{128, 4, f.inner}.read(c, expertCountKey(c), "num_experts_per_tok", "intermediate_size")
	windows := f.windows(c, window(c, 128), func(i int) bool { return i%2 == 0 })
	return f.read(c, func(i int, in checkpoint.Scope) nn.Block {
		a, all := f.attention(in, windows[i]), in.In("mlp.experts")
		a.Sinks = in.Floats("self_attn.sinks", f.heads)
		e := m.experts(c, in, "mlp.router", f.width, nn.WithBias, gate, func(i int) kernels.Expert {
			if all.Contains("down_proj.weight") {
				return m.expert(c, all, i, f.width, nn.WithBias)
			}
			own := all.Slice(i, m.count).Transposed()
			return kernels.Expert{
				Up: own.Alternating("gate_up_proj", 2*m.inner, f.width, 1), UpBias: alternating(own.Floats("gate_up_proj_bias", 2*m.inner), 1),
				Down: own.Weights("down_proj", f.width, m.inner), DownBias: own.Floats("down_proj_bias", f.width),
			}
		})
		e.Before = f.norm(in, "post_attention_layernorm", f.width)
		return nn.Block{a, e}
	})
}

// alternating orders a bias as [checkpoint.Scope.Alternating] does its weights.
func alternating(bias []float32, turn int) (ordered []float32) {
	for part := range 2 {
		for first := part * turn; first < len(bias); first += 2 * turn {
			ordered = append(ordered, bias[first:first+turn]...)
		}
	}
	return ordered
}

func gptOSSFile(t *gguf.Translation) {
	t.Experts("num_experts_per_tok")
	t.Config["intermediate_size"] = t.Config["moe_intermediate_size"]
	t.Copy(t.Config, "sliding_window", "attention.sliding_window")
	t.PerLayer("attention.sliding_window_pattern", "layer_types", fullLayer, slidingLayer)
	if scaling, ok := t.Config["rope_scaling"].(map[string]any); !ok {
		t.Config["rope_parameters"] = map[string]any{"rope_type": "default"}
	} else if scaling["truncate"] == nil { // as in the published models, whose first files do not say
		scaling["truncate"] = false
	}
}
