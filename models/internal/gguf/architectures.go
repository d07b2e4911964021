package gguf

import (
	"cmp"
	"maps"
	"strings"
)

// An Architecture says how llama.cpp's converter wrote a family.
type Architecture struct {
	ModelType string
	Class     string             // in transformers, if it is a language model
	Names     map[string]string  // of tensors, by the file's; those of a layer begin with a dot, and .weight or .bias is kept unless it is listed
	Permuted  bool               // the rows of each query and key head are in interleaved order
	Start     func(*Translation) // if not nil, reads what would stop the usual reading, such as a size for each layer
	Positions func(*Translation) // if not nil, reads the rope settings in place of the usual reading
	Finish    func(*Translation) // if not nil, reads the family's other settings
}

// Register adds an architecture. A family's file calls it as the program starts.
func Register(name string, a Architecture) { architectures[name] = a }

var architectures = map[string]Architecture{}

// These and the embedders are registered here for programs that import only package checkpoint, which cannot import the families.
func init() {
	Register("llama", Architecture{ModelType: "llama", Class: "LlamaForCausalLM", Names: llamaNames, Permuted: true, Finish: llama})
	Register("qwen2", Architecture{ModelType: "qwen2", Class: "Qwen2ForCausalLM", Names: llamaNames})
	Register("qwen3", Architecture{ModelType: "qwen3", Class: "Qwen3ForCausalLM", Names: llamaNames})
	Register("smollm3", Architecture{ModelType: "smollm3", Class: "SmolLM3ForCausalLM", Names: llamaNames, Permuted: true, Finish: smolLM3})
	Register("gemma3", Architecture{ModelType: "gemma3_text", Class: "Gemma3ForCausalLM", Names: gemmaNames, Finish: gemma3})
	Register("command-r", Architecture{ModelType: "cohere", Class: "CohereForCausalLM", Names: llamaNames, Finish: cohere})
	Register("cohere2", Architecture{ModelType: "cohere2", Class: "Cohere2ForCausalLM", Names: llamaNames, Finish: cohere2})
	Register("gpt2", Architecture{ModelType: "gpt2", Class: "GPT2LMHeadModel", Names: gpt2Names, Finish: gpt2})
}

var (
	llamaNames = map[string]string{
		"token_embd": "embed_tokens", "output_norm": "norm", "output": "lm_head", "blk": "layers",
		".attn_norm": "input_layernorm", ".ffn_norm": "post_attention_layernorm",
		".attn_q": "self_attn.q_proj", ".attn_k": "self_attn.k_proj", ".attn_v": "self_attn.v_proj", ".attn_output": "self_attn.o_proj",
		".attn_q_norm": "self_attn.q_norm", ".attn_k_norm": "self_attn.k_norm",
		".ffn_gate": "mlp.gate_proj", ".ffn_up": "mlp.up_proj", ".ffn_down": "mlp.down_proj",
	}
	gemmaNames = LikeLlama(map[string]string{
		".post_attention_norm": "post_attention_layernorm", ".ffn_norm": "pre_feedforward_layernorm", ".post_ffw_norm": "post_feedforward_layernorm",
	})
	gpt2Names = map[string]string{
		"token_embd": "wte", "position_embd": "wpe", "output_norm": "ln_f", "output": "lm_head", "blk": "h",
		".attn_norm": "ln_1", ".attn_qkv": "attn.c_attn", ".attn_output": "attn.c_proj", ".ffn_norm": "ln_2", ".ffn_up": "mlp.c_fc", ".ffn_down": "mlp.c_proj",
	}
)

// LikeLlama returns the names of its tensors, with changes.
func LikeLlama(changes map[string]string) map[string]string {
	names := maps.Clone(llamaNames)
	maps.Copy(names, changes)
	return names
}

func smolLM3(t *Translation) { t.PerLayer("attention.rope_pattern", "no_rope_layers", 0, 1) }

func llama(t *Translation) {
	if size := t.Integer("attention.sliding_window", 0); size > 0 {
		t.ModelType, t.Class, t.Config["sliding_window"] = "mistral", "MistralForCausalLM", size
	}
}

func gemma3(t *Translation) {
	const layersOf27B = 62 // which alone scales its scores by the width's share for a head; the file does not say so
	c := t.Config
	t.window(6)
	t.Copy(c, "rope_local_base_freq", "rope.freq_base_swa")
	if limit := t.Real("final_logit_softcapping"); limit != 0 {
		c["final_logit_softcapping"] = limit
	}
	t.take("attn_logit_softcapping")
	if c["query_pre_attn_scalar"] = c["head_dim"]; t.required("block_count") == layersOf27B {
		c["query_pre_attn_scalar"] = t.required("embedding_length") / t.required("attention.head_count")
	}
	t.NormsHaveOne()
}

func cohere(t *Translation) {
	t.Copy(t.Config, "layer_norm_eps", "attention.layer_norm_epsilon")
	t.Config["logit_scale"] = cmp.Or(t.Real("logit_scale"), 1)
	t.Config["use_qk_norm"] = t.Has("blk.0.attn_q_norm.weight")
}

func cohere2(t *Translation) {
	cohere(t)
	t.window(4)
	t.Copy(t.Config, "rope_theta", "rope.freq_base_swa") // only those layers rotate
}

func gpt2(t *Translation) {
	t.Config["n_inner"] = t.Config["intermediate_size"]
	t.Copy(t.Config, "layer_norm_epsilon", "attention.layer_norm_epsilon")
	for name, tensor := range t.stored {
		if strings.HasPrefix(name, "blk.") && len(tensor.Shape) == 2 {
			tensor.Shape, tensor.Transposed = []uint64{tensor.Shape[1], tensor.Shape[0]}, true
		}
	}
}
