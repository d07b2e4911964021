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

// A Translation is a file on its way to the form of a folder.
type Translation struct {
	Architecture
	Config   map[string]any // as config.json would be
	HeadSize int64

	metadata Metadata
	prefix   string          // of the architecture's own keys
	left     map[string]bool // those of them that have not been read
	stored   files.Tensors
	err      error
}

func translate(metadata Metadata, stored files.Tensors) (map[string]any, files.Tensors, error) {
	name, _ := metadata["general.architecture"].(string)
	a, ok := architectures[name]
	if !ok {
		return nil, nil, files.Unsupportedf("the architecture %.80q is not supported; this program reads %q", name, slices.Sorted(maps.Keys(architectures)))
	}
	t := &Translation{Architecture: a, metadata: metadata, prefix: name + ".", left: map[string]bool{}, stored: stored, Config: map[string]any{}}
	for key := range metadata {
		if strings.HasPrefix(key, t.prefix) {
			t.left[key] = true
		}
	}
	if a.Start != nil {
		a.Start(t)
	}
	t.common()
	if a.Positions == nil {
		t.Rope()
	} else {
		a.Positions(t)
	}
	t.generation()
	if a.Finish != nil {
		a.Finish(t)
	}
	if t.Config["model_type"] = t.ModelType; t.Class != "" {
		t.Config["architectures"] = []string{t.Class}
	}
	t.refuseTheRest()
	tensors := t.rename()
	return t.Config, tensors, t.err
}

func (t *Translation) fail(err error) { t.err = cmp.Or(t.err, err) }

// take returns one of the architecture's settings, or nil.
func (t *Translation) take(key string) any {
	delete(t.left, t.prefix+key)
	return t.metadata[t.prefix+key]
}

// Integer returns one that must be a whole number, or the fallback.
func (t *Translation) Integer(key string, fallback int64) int64 {
	value := reflect.ValueOf(t.take(key))
	if !value.IsValid() {
		return fallback
	}
	if !value.CanInt() && !value.CanUint() {
		t.fail(files.Unsupportedf("%s is %s, but only one number is supported", t.prefix+key, show(value)))
	}
	return t.metadata.integer(t.prefix + key)
}

// Real returns one that must be a number, or 0.
func (t *Translation) Real(key string) float64 {
	if value := reflect.ValueOf(t.take(key)); value.CanFloat() {
		return value.Float()
	}
	return float64(t.Integer(key, 0))
}

// Copy gives the configuration a setting under its own key, if the file has it.
func (t *Translation) Copy(to map[string]any, own, key string) {
	if value := t.take(key); value != nil {
		to[own] = value
	}
}

func (t *Translation) required(key string) int64 {
	n := t.Integer(key, 0)
	if n <= 0 {
		t.fail(fmt.Errorf("%s is missing, or not above zero", t.prefix+key))
	}
	return max(n, 1)
}

// Has reports whether the file has a tensor.
func (t *Translation) Has(tensor string) bool { return t.stored[tensor] != nil }

func (t *Translation) common() {
	c, width, heads := t.Config, t.required("embedding_length"), t.required("attention.head_count")
	t.HeadSize = t.Integer("attention.key_length", width/heads)
	c["hidden_size"], c["num_attention_heads"], c["head_dim"] = width, heads, t.HeadSize
	c["num_hidden_layers"], c["intermediate_size"] = t.required("block_count"), t.required("feed_forward_length")
	c["max_position_embeddings"], c["num_key_value_heads"] = t.required("context_length"), t.Integer("attention.head_count_kv", heads)
	c["tie_word_embeddings"] = !t.Has("output.weight")
	c["attention_bias"], c["mlp_bias"] = t.hasAny(".attn_q.bias"), t.Has("blk.0.ffn_up.bias")
	if words := t.stored["token_embd.weight"]; words != nil {
		c["vocab_size"] = words.Shape[0]
	}
	c["rope_theta"] = cmp.Or(t.Real("rope.freq_base"), 10_000)
	t.Copy(c, "rms_norm_eps", "attention.layer_norm_rms_epsilon")
	t.Copy(c, PoolingKey, "pooling_type")
	t.Copy(c, "is_causal", "attention.causal")
	t.requireHeadSize("attention.value_length")
}

func (t *Translation) requireHeadSize(key string) {
	if n := t.Integer(key, t.HeadSize); n != t.HeadSize {
		t.fail(files.Unsupportedf("%s is %d, but only the head size of %d is supported", t.prefix+key, n, t.HeadSize))
	}
}

// Floats takes a short tensor out of the file, as one that holds a setting. It is nil if there is none.
func (t *Translation) Floats(name string) []float32 {
	stored := t.stored[name]
	if stored == nil {
		return nil
	}
	delete(t.stored, name)
	if stored.Type != files.F32 {
		t.fail(files.Unsupportedf("%s is supported only as F32", name))
	}
	values := make([]float32, min(stored.Data.Size()/4, maxName))
	t.fail(binary.Read(stored.Data, binary.LittleEndian, values))
	return values
}

// Rope is the usual reading of the rope settings.
func (t *Translation) Rope() {
	t.requireHeadSize("rope.dimension_count")
	scaling, factor := map[string]any{}, cmp.Or(t.Real("rope.scaling.factor"), t.Real("rope.scale_linear"))
	kind, _ := t.take("rope.scaling.type").(string)
	t.Copy(scaling, "original_max_position_embeddings", "rope.scaling.original_context_length")
	if kind != "none" && factor != 0 {
		scaling["rope_type"], scaling["factor"] = cmp.Or(kind, "linear"), factor
		t.Copy(scaling, "beta_fast", "rope.scaling.yarn_beta_fast")
		t.Copy(scaling, "beta_slow", "rope.scaling.yarn_beta_slow")
		t.Copy(scaling, "truncate", "rope.scaling.yarn_truncate")
		t.Config["rope_scaling"] = scaling
	}
	// Converters write these two, but llama.cpp works both out from the factor. Only attn_factor scales its result.
	t.take("rope.scaling.yarn_attn_factor")
	t.take("rope.scaling.yarn_ext_factor")
	if scale := cmp.Or(t.Real("rope.scaling.attn_factor"), 1); scale != 1 && scaling["rope_type"] == "yarn" {
		scaling["attention_factor"] = scale * (1 + float64(0.1*math.Log(max(factor, 1))))
	} else if scale != 1 {
		t.fail(files.Unsupportedf("%srope.scaling.attn_factor is %v, but that is supported only with YaRN", t.prefix, scale))
	}
	// Each frequency has a divisor, as in LongRoPE when its two lists are the same.
	if divisors := t.Floats("rope_freqs.weight"); divisors != nil {
		if t.Config["rope_scaling"] != nil {
			t.fail(files.Unsupportedf("rope_freqs.weight is supported only without another scaling"))
		}
		t.Config["rope_scaling"] = map[string]any{"rope_type": "longrope", "short_factor": divisors, "long_factor": divisors, "factor": 1}
	}
}

func (t *Translation) generation() {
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
	t.Config["eos_token_id"] = slices.Compact(end)
}

// refuseTheRest names a setting that has not been read, unless it cannot change the result.
func (t *Translation) refuseTheRest() {
	for _, key := range []string{"vocab_size", "tensor_data_layout", "rope.scaling.finetuned"} {
		t.take(key)
	}
	if window := t.prefix + "attention.sliding_window"; t.metadata.integer(window) >= t.required("context_length") {
		delete(t.left, window)
	}
	if t.metadata["prism.hadamard.version"] != nil {
		t.fail(files.Unsupportedf("prism.hadamard.version is set, but rotated weights are not supported"))
	}
	for _, key := range slices.Sorted(maps.Keys(t.left)) {
		if value := t.metadata[key]; !reflect.ValueOf(value).IsZero() {
			t.fail(files.Unsupportedf("%.80q is %s, but that setting is not supported", key, show(value)))
		}
	}
}

// window copies the size of the window, and says which layers have it.
func (t *Translation) window(period int64) {
	const pattern = "attention.sliding_window_pattern"
	switch size := t.Integer("attention.sliding_window", 0); {
	case size <= 0:
		t.Config["sliding_window_pattern"] = 1
	case t.PerLayer(pattern, "layer_types", "full_attention", "sliding_attention"):
		t.Config["sliding_window"] = size
	default:
		t.Config["sliding_window"], t.Config["sliding_window_pattern"] = size, t.Integer(pattern, period)
	}
}

// PerLayer copies a setting if it is a list with a truth value for each layer, and reports whether it is.
func (t *Translation) PerLayer(key, own string, no, yes any) bool {
	list, ok := t.metadata[t.prefix+key].([]bool)
	if ok {
		values := slices.Repeat([]any{no}, len(list))
		for i, set := range list {
			if set {
				values[i] = yes
			}
		}
		t.take(key)
		t.Config[own] = values
	}
	return ok
}
