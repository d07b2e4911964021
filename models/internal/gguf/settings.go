package gguf

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/gguf/ends"
)

// An architecture says how llama.cpp's converter wrote a family.
type architecture struct {
	modelType string
	names     map[string]string // of tensors, by the file's; those of a layer begin with a dot
	permuted  bool              // the rows of each query and key head are in interleaved order
	finish    func(*translation)
}

var architectures = map[string]architecture{
	"llama":     {"llama", llamaNames, true, (*translation).llama},
	"qwen2":     {"qwen2", llamaNames, false, nil},
	"qwen3":     {"qwen3", llamaNames, false, nil},
	"smollm3":   {"smollm3", llamaNames, true, (*translation).smolLM3},
	"gemma3":    {"gemma3_text", gemmaNames, false, (*translation).gemma3},
	"command-r": {"cohere", llamaNames, false, (*translation).cohere},
	"cohere2":   {"cohere2", llamaNames, false, (*translation).cohere2},
	"gpt2":      {"gpt2", gpt2Names, false, (*translation).gpt2},
}

// A translation is a file on its way to the form of a folder.
type translation struct {
	architecture
	metadata Metadata
	prefix   string          // of the architecture's own keys
	left     map[string]bool // those of them that have not been read
	stored   files.Tensors
	config   map[string]any
	err      error
}

func translate(metadata Metadata, stored files.Tensors) (map[string]any, files.Tensors, error) {
	name, _ := metadata["general.architecture"].(string)
	a, ok := architectures[name]
	if !ok {
		return nil, nil, files.Unsupportedf("the architecture %.80q is not supported; heed runs %q", name, slices.Sorted(maps.Keys(architectures)))
	}
	t := &translation{architecture: a, metadata: metadata, prefix: name + ".", left: map[string]bool{}, stored: stored, config: map[string]any{}}
	for key := range metadata {
		if strings.HasPrefix(key, t.prefix) {
			t.left[key] = true
		}
	}
	t.common()
	t.positions()
	t.generation()
	if a.finish != nil {
		a.finish(t)
	}
	t.refuseTheRest()
	tensors := t.rename()
	return t.config, tensors, t.err
}

func (t *translation) fail(err error) { t.err = cmp.Or(t.err, err) }

// take returns one of the architecture's settings, or nil.
func (t *translation) take(key string) any {
	delete(t.left, t.prefix+key)
	return t.metadata[t.prefix+key]
}

// integer returns one that must be a whole number, or the fallback.
func (t *translation) integer(key string, fallback int64) int64 {
	value := reflect.ValueOf(t.take(key))
	if !value.IsValid() {
		return fallback
	}
	if !value.CanInt() && !value.CanUint() {
		t.fail(files.Unsupportedf("%s is %s, but only one number is supported", t.prefix+key, show(value)))
	}
	return t.metadata.integer(t.prefix + key)
}

// real returns one that must be a number, or 0.
func (t *translation) real(key string) float64 {
	if value := reflect.ValueOf(t.take(key)); value.CanFloat() {
		return value.Float()
	}
	return float64(t.integer(key, 0))
}

// copy gives the configuration a setting under its own key, if the file has it.
func (t *translation) copy(to map[string]any, own, key string) {
	if value := t.take(key); value != nil {
		to[own] = value
	}
}

func (t *translation) required(key string) int64 {
	n := t.integer(key, 0)
	if n <= 0 {
		t.fail(fmt.Errorf("%s is missing, or not above zero", t.prefix+key))
	}
	return max(n, 1)
}

func (t *translation) has(tensor string) bool { return t.stored[tensor] != nil }

func (t *translation) common() {
	c, width, heads := t.config, t.required("embedding_length"), t.required("attention.head_count")
	headSize := t.integer("attention.key_length", width/heads)
	c["model_type"], c["hidden_size"], c["num_attention_heads"], c["head_dim"] = t.modelType, width, heads, headSize
	c["num_hidden_layers"], c["intermediate_size"] = t.required("block_count"), t.required("feed_forward_length")
	c["max_position_embeddings"], c["num_key_value_heads"] = t.required("context_length"), t.integer("attention.head_count_kv", heads)
	c["tie_word_embeddings"] = !t.has("output.weight")
	c["attention_bias"], c["mlp_bias"] = t.has("blk.0.attn_q.bias"), t.has("blk.0.ffn_up.bias")
	if words := t.stored["token_embd.weight"]; words != nil {
		c["vocab_size"] = words.Shape[0]
	}
	t.copy(c, "rms_norm_eps", "attention.layer_norm_rms_epsilon")
	t.copy(c, "is_causal", "attention.causal")
	for _, key := range []string{"attention.value_length", "rope.dimension_count"} {
		if n := t.integer(key, headSize); n != headSize {
			t.fail(files.Unsupportedf("%s is %d, but only the head size of %d is supported", t.prefix+key, n, headSize))
		}
	}
}

func (t *translation) positions() {
	scaling, factor := map[string]any{}, cmp.Or(t.real("rope.scaling.factor"), t.real("rope.scale_linear"))
	kind, _ := t.take("rope.scaling.type").(string)
	t.config["rope_theta"] = cmp.Or(t.real("rope.freq_base"), 10_000)
	t.copy(scaling, "original_max_position_embeddings", "rope.scaling.original_context_length")
	if kind != "none" && factor != 0 {
		scaling["rope_type"], scaling["factor"] = cmp.Or(kind, "linear"), factor
		t.copy(scaling, "beta_fast", "rope.scaling.yarn_beta_fast")
		t.copy(scaling, "beta_slow", "rope.scaling.yarn_beta_slow")
		t.config["rope_scaling"] = scaling
	}
	// Converters write these two, but llama.cpp works both out from the factor. Only attn_factor scales its result.
	t.take("rope.scaling.yarn_attn_factor")
	t.take("rope.scaling.yarn_ext_factor")
	if scale := cmp.Or(t.real("rope.scaling.attn_factor"), 1); scale != 1 && scaling["rope_type"] == "yarn" {
		scaling["attention_factor"] = scale * (1 + float64(0.1*math.Log(max(factor, 1))))
	} else if scale != 1 {
		t.fail(files.Unsupportedf("%srope.scaling.attn_factor is %v, but that is supported only with YaRN", t.prefix, scale))
	}
	if stored := t.stored[divisorsName]; stored != nil {
		// Each frequency has a divisor, as in LongRoPE when its two lists are the same.
		divisors := make([]float32, min(stored.Data.Size()/4, maxName))
		if stored.Type != files.F32 || t.config["rope_scaling"] != nil {
			t.fail(files.Unsupportedf("%s is supported only as F32, and without another scaling", divisorsName))
		}
		t.fail(binary.Read(stored.Data, binary.LittleEndian, divisors))
		t.config["rope_scaling"] = map[string]any{"rope_type": "longrope", "short_factor": divisors, "long_factor": divisors, "factor": 1}
	}
}

func (t *translation) generation() {
	var end []int64
	for _, role := range []string{"eos", "eot", "eom", "fim_pad", "fim_rep", "fim_sep"} {
		// Early converters wrote -1 for none.
		if key := "tokenizer.ggml." + role + "_token_id"; t.metadata[key] != nil && int32(t.metadata.integer(key)) != -1 {
			end = append(end, t.metadata.integer(key))
		}
	}
	tokens, _ := t.metadata["tokenizer.ggml.tokens"].([]string)
	types, _ := t.metadata["tokenizer.ggml.token_type"].([]int32)
	for _, id := range ends.ByName(tokens, types) {
		end = append(end, int64(id))
	}
	slices.Sort(end)
	t.config["eos_token_id"] = slices.Compact(end)
}

// refuseTheRest names a setting that has not been read, unless it cannot change the result.
func (t *translation) refuseTheRest() {
	for _, key := range []string{"vocab_size", "tensor_data_layout", "rope.scaling.finetuned", "pooling_type"} {
		t.take(key)
	}
	if window := t.prefix + "attention.sliding_window"; t.metadata.integer(window) >= t.required("context_length") {
		delete(t.left, window)
	}
	for _, key := range slices.Sorted(maps.Keys(t.left)) {
		if value := t.metadata[key]; !reflect.ValueOf(value).IsZero() {
			t.fail(files.Unsupportedf("%.80q is %s, but that setting is not supported", key, show(value)))
		}
	}
}

// window copies the size of the window, and says which layers have it.
func (t *translation) window(period int64) {
	const pattern = "attention.sliding_window_pattern"
	switch size := t.integer("attention.sliding_window", 0); {
	case size <= 0:
		t.config["sliding_window_pattern"] = 1
	case t.perLayer(pattern, "layer_types", "full_attention", "sliding_attention"):
		t.config["sliding_window"] = size
	default:
		t.config["sliding_window"], t.config["sliding_window_pattern"] = size, t.integer(pattern, period)
	}
}

// perLayer copies a setting if it is a list with a truth value for each layer, and reports whether it is.
func (t *translation) perLayer(key, own string, no, yes any) bool {
	list, ok := t.metadata[t.prefix+key].([]bool)
	if ok {
		values := slices.Repeat([]any{no}, len(list))
		for i, set := range list {
			if set {
				values[i] = yes
			}
		}
		t.take(key)
		t.config[own] = values
	}
	return ok
}

func (t *translation) smolLM3() { t.perLayer("attention.rope_pattern", "no_rope_layers", 0, 1) }

func (t *translation) llama() {
	if size := t.integer("attention.sliding_window", 0); size > 0 {
		t.config["model_type"], t.config["sliding_window"] = "mistral", size
	}
}

func (t *translation) gemma3() {
	const layersOf27B = 62 // which alone scales its scores by the width's share for a head; the file does not say so
	c := t.config
	t.window(6)
	t.copy(c, "rope_local_base_freq", "rope.freq_base_swa")
	if limit := t.real("final_logit_softcapping"); limit != 0 {
		c["final_logit_softcapping"] = limit
	}
	t.take("attn_logit_softcapping")
	if c["query_pre_attn_scalar"] = c["head_dim"]; t.required("block_count") == layersOf27B {
		c["query_pre_attn_scalar"] = t.required("embedding_length") / t.required("attention.head_count")
	}
	for name, tensor := range t.stored {
		if strings.HasSuffix(name, "norm.weight") {
			tensor.Excess = 1
		}
	}
}

func (t *translation) cohere() {
	t.copy(t.config, "layer_norm_eps", "attention.layer_norm_epsilon")
	t.config["logit_scale"] = cmp.Or(t.real("logit_scale"), 1)
	t.config["use_qk_norm"] = t.has("blk.0.attn_q_norm.weight")
}

func (t *translation) cohere2() {
	t.cohere()
	t.window(4)
	t.copy(t.config, "rope_theta", "rope.freq_base_swa") // only those layers rotate
}

func (t *translation) gpt2() {
	t.config["n_inner"] = t.config["intermediate_size"]
	t.copy(t.config, "layer_norm_epsilon", "attention.layer_norm_epsilon")
	for name, tensor := range t.stored {
		if strings.HasPrefix(name, "blk.") && len(tensor.Shape) == 2 {
			tensor.Shape, tensor.Transposed = []uint64{tensor.Shape[1], tensor.Shape[0]}, true
		}
	}
}
