package family

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/gguf"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
)

func init() {
	register("gemma4_text", family{kind: Decoder, read: gemma4, perLayer: true})
	register("gemma4", withTowers("gemma4_text", map[string]int{"image_token_id": 258880, "audio_token_id": 258881, "video_token_id": 258884}))
	gguf.Register("gemma4", gguf.Architecture{ModelType: "gemma4_text", Class: "Gemma4ForCausalLM", Start: gemma4Shapes, Finish: gemma4File, Names: withExperts("experts", map[string]string{
		"per_layer_token_embd": "embed_tokens_per_layer", "per_layer_model_proj": "per_layer_model_projection", "per_layer_proj_norm": "per_layer_projection_norm",
		".post_attention_norm": "post_attention_layernorm", ".ffn_norm": "pre_feedforward_layernorm", ".post_ffw_norm": "post_feedforward_layernorm",
		".pre_ffw_norm_2": "pre_feedforward_layernorm_2", ".post_ffw_norm_1": "post_feedforward_layernorm_1", ".post_ffw_norm_2": "post_feedforward_layernorm_2",
		".ffn_gate_inp": "router.proj", ".ffn_gate_inp.scale": "router.scale", ".ffn_down_exps.scale": "router.per_expert_scale",
		".inp_gate": "per_layer_input_gate", ".proj": "per_layer_projection", ".post_norm": "post_per_layer_input_norm", ".layer_output_scale.weight": "layer_scalar",
	})})
}

// A gemma4Reader has what the layers share.
type gemma4Reader struct {
	*llamaLike
	c           *checkpoint.Checkpoint
	epsilon     float32
	firstShared int                    // the layers from here on use earlier keys and values
	lenders     map[bool]*nn.Attention // the last layer so far with a window, and without
	perLayer    *nn.LayerEmbeddings
}

// gemma4 is Gemma 3 with larger heads in its full layers. It may have keys and values that later layers
// share, an embedding for each layer, and experts beside each feed-forward layer.
func gemma4(c *checkpoint.Checkpoint) *Model {
	c.TextModel()
	c.Require("use_bidirectional_attention", "vision") // which is only among an image's tokens
	c.Require("rope_scaling")
	defaults := sizes{words: 262144, width: 2304, inner: 9216, layers: 30, heads: 8, positions: 131072}
	f := likeLlama(c, llamaDefaults{sizes: defaults, kvHeads: 4, headSize: 256, tied: true})
	f.readAttentionBias(c)
	f.gate, f.maxTokens = nn.LoadActivation(c.Config, "hidden_activation", "gelu_pytorch_tanh"), f.positions
	if f.wordScale = float32(math.Sqrt(float64(f.width))); c.Has("final_logit_softcapping") {
		f.head.Softcap = float32(c.Positive("final_logit_softcapping", 0))
	}
	windows := f.windows(c, window(c, 512), func(i int) bool { return (i+1)%6 != 0 })
	windows[f.layers-1] = 0 // whatever layer_types says
	g := &gemma4Reader{
		llamaLike: f, c: c, epsilon: float32(c.Positive("rms_norm_eps", 1e-6)), lenders: map[bool]*nn.Attention{},
		firstShared: f.layers - c.Int("num_kv_shared_layers", 0, 0, f.layers-1),
	}
	layers := g.attentionShapes(windows)
	g.readLayerEmbeddings(c.Root("model"))
	m := f.read(c, func(i int, in checkpoint.Scope) nn.Block {
		block := nn.Block{g.selfAttention(i, layers[i], in), g.feedForwards(i, in)}
		if g.perLayer != nil {
			size := len(g.perLayer.Norm.Weight)
			block = append(block, &nn.LayerInput{
				Embeddings: g.perLayer, Gate: nn.LoadLinear(in, "per_layer_input_gate", size, f.width, nn.NoBias).Then(f.gate),
				Output: nn.LoadLinear(in, "per_layer_projection", f.width, size, nn.NoBias), Norms: nn.Norms{Result: f.norm(in, "post_per_layer_input_norm", f.width)},
			})
		}
		if scalar := in.Floats("layer_scalar", 1); scalar != nil {
			block = append(block, &nn.Scaling{By: scalar[0]})
		}
		return block
	})
	if g.perLayer != nil {
		g.perLayer.Words = m.Embeddings()
	}
	return m
}

// attentionShapes returns each layer's attention, without its weights.
func (g *gemma4Reader) attentionShapes(windows []int) []*nn.Attention {
	const key = "per_layer_config"
	c, layers, keysAsValues := g.c, make([]*nn.Attention, g.layers), flag(g.c, "attention_k_eq_v", false)
	for i, size := range windows {
		a := &nn.Attention{Heads: g.heads, KVHeads: g.kvHeads, HeadSize: g.headSize, Causal: true, Window: size, Scale: 1, KeysAsValues: keysAsValues && size == 0}
		if layers[i] = a; size == 0 && !c.Has(key) && !c.IsNull(key) {
			if a.HeadSize = c.Int("global_head_dim", 512, 2, MaxHeadSize); keysAsValues {
				a.KVHeads = c.Int("num_global_key_value_heads", g.kvHeads, 1, g.heads)
			}
		}
	}
	overrides := checkpoint.Setting[map[string]map[string]any](c.Config, key, nil)
	for _, number := range slices.Sorted(maps.Keys(overrides)) {
		i, err := strconv.Atoi(number)
		if err != nil || i < 0 || i >= len(layers) {
			c.Refuse(key, "%.20q is not the number of a layer", number)
			break
		}
		a, own := layers[i], key+"."+number+"."
		a.HeadSize, a.KVHeads = c.Int(own+"head_dim", a.HeadSize, 2, MaxHeadSize), c.Int(own+"num_key_value_heads", a.KVHeads, 1, g.heads)
		for _, name := range slices.Sorted(maps.Keys(overrides[number])) {
			if name != "head_dim" && name != "num_key_value_heads" {
				c.Unsupported(own+name, "only head_dim and num_key_value_heads may differ between layers")
			}
		}
	}
	first := map[bool]*nn.Attention{}
	for i, a := range layers {
		if first[a.Window > 0] == nil {
			first[a.Window > 0], a.Rope = a, g.ropeTable(a)
		}
		like := first[a.Window > 0]
		if a.Rope = like.Rope; a.HeadSize != like.HeadSize || a.KVHeads != like.KVHeads || g.heads%a.KVHeads != 0 {
			c.Refuse(key, "layer %d must have the heads of the others of its type, and its %d of keys must divide the %d of queries", i, a.KVHeads, g.heads)
		}
	}
	return layers
}

func (g *gemma4Reader) ropeTable(a *nn.Attention) *rope.Table {
	layerType, theta, cfg := fullLayer, 1e6, rope.Config{Dim: a.HeadSize}
	if a.Window > 0 {
		layerType, theta = slidingLayer, 1e4
	}
	r, kind, fraction := ropeSettings{Checkpoint: g.c, objects: []string{"rope_parameters." + layerType + "."}, theta: theta, nested: true}, "default", 1.0
	if g.c.Has("rope_parameters") && !g.c.Has(r.key("rope_theta")) {
		g.c.Refuse(r.key("rope_theta"), "rope_parameters must have it")
	} else if !g.c.Has("rope_parameters") && a.Window == 0 {
		kind, fraction = "proportional", 0.25
	}
	if checkpoint.Setting(g.c.Config, r.kindKey(), kind) != "proportional" {
		table, _ := r.table(cfg, g.positions)
		return table
	}
	// Only the fastest pairs turn. As in GGUF, the others get a divisor that stops them.
	const stopped = 1e30
	divisors := slices.Repeat([]float64{stopped}, a.HeadSize/2)
	for i := range int(min(r.Positive(r.key("partial_rotary_factor"), fraction), 1)*float64(a.HeadSize)) / 2 {
		divisors[i] = r.Positive(r.key("factor"), 1)
	}
	cfg.Scaling = rope.LongRoPE{ShortFactors: divisors, LongFactors: divisors, OriginalLength: MaxSize, AttentionFactor: 1}
	return r.withTheta(cfg)
}

func (g *gemma4Reader) readLayerEmbeddings(root checkpoint.Scope) {
	const wordsKey = "vocab_size_per_layer_input"
	size := g.c.Int("hidden_size_per_layer_input", 256, 0, MaxHeadSize)
	if size == 0 {
		return
	}
	g.perLayer = &nn.LayerEmbeddings{
		Table:      embeddings(root, "embed_tokens_per_layer.weight", g.c.Int(wordsKey, 262144, g.words, MaxSize), g.layers*size),
		Projection: nn.LoadLinear(root, "per_layer_model_projection", g.layers*size, g.width, nn.NoBias),
		Norm:       perHead(g.norm(root, "per_layer_projection_norm", size), g.layers),
	}
}

func (g *gemma4Reader) selfAttention(i int, a *nn.Attention, layer checkpoint.Scope) nn.Part {
	in, width := layer.In("self_attn"), a.Heads*a.HeadSize
	a.Before, a.Result = g.norm(layer, "input_layernorm", g.width), g.norm(layer, "post_attention_layernorm", g.width)
	a.QueryNorm, a.Output = perHead(g.norm(in, "q_norm", a.HeadSize), a.Heads), nn.LoadLinear(in, "o_proj", g.width, width, g.outputBias)
	if lender := g.lenders[a.Window > 0]; i >= g.firstShared && lender == nil {
		g.c.Refuse("num_kv_shared_layers", "layer %d has no earlier layer of its type to share with", i)
	} else if i >= g.firstShared {
		in.Ignore("k_proj.*", "v_proj.*", "k_norm.*")
		lender.Lends = true
		return &nn.SharedAttention{From: lender, Query: nn.LoadLinear(in, "q_proj", width, g.width, g.qkvBias), Output: a.Output, QueryNorm: a.QueryNorm, Norms: a.Norms}
	}
	parts := append(nn.Parts(width, "q_proj"), nn.Parts(a.KVHeads*a.HeadSize, "k_proj", "v_proj")...)
	if a.KeysAsValues {
		parts = parts[:2]
	}
	a.QKV, a.KeyNorm = nn.LoadFused(in, g.width, g.qkvBias, parts...), perHead(g.norm(in, "k_norm", a.HeadSize), a.KVHeads)
	a.ValueNorm = nn.Norm{Weight: slices.Repeat([]float32{1}, len(a.KeyNorm.Weight)), Epsilon: g.epsilon, RMS: true, Heads: a.KVHeads}
	g.lenders[a.Window > 0] = a
	return a
}

func (g *gemma4Reader) feedForwards(i int, in checkpoint.Scope) nn.Part {
	sized := *g.llamaLike
	if i >= g.firstShared && flag(g.c, "use_double_wide_mlp", false) {
		sized.inner, sized.gateUp = 2*g.inner, nn.Parts(2*g.inner, "gate_proj", "up_proj")
	}
	mlp, result := sized.mlp(in), g.norm(in, "post_feedforward_layernorm", g.width)
	if mlp.Before, mlp.Result = g.norm(in, "pre_feedforward_layernorm", g.width), result; !flag(g.c, "enable_moe_block", false) {
		return mlp
	}
	m := mixture{}.read(g.c, "num_experts", "top_k_experts", "moe_intermediate_size")
	e := g.gatedExperts(g.c, in, "router.proj", m)
	e.Scales, e.RouterNorm = in.Floats("router.per_expert_scale", m.count), nn.Norm{Weight: in.Floats("router.scale", g.width), Epsilon: g.epsilon, RMS: true}
	for j := range e.RouterNorm.Weight {
		e.RouterNorm.Weight[j] /= g.wordScale
	}
	e.ExpertNorm = g.norm(in, "pre_feedforward_layernorm_2", g.width)
	mlp.Result, e.Result = g.norm(in, "post_feedforward_layernorm_1", g.width), g.norm(in, "post_feedforward_layernorm_2", g.width)
	return &nn.Branches{Parts: []nn.Part{mlp, e}, Norms: nn.Norms{Result: result}}
}

// gemma4Shapes reads the sizes that a GGUF file has for each layer.
func gemma4Shapes(t *gguf.Translation) {
	const innerKey, headsKey, patternKey = "feed_forward_length", "attention.head_count_kv", "attention.sliding_window_pattern"
	inner, heads := t.Integers(innerKey), t.Integers(headsKey)
	t.Set(innerKey, inner[0])
	t.Set(headsKey, heads[0])
	t.Config["use_double_wide_mlp"] = inner[len(inner)-1] != inner[0]
	if !t.PerLayer(patternKey, "layer_types", fullLayer, slidingLayer) {
		t.Refuse(patternKey, "must say of each layer whether it has a window")
		return
	}
	sliding, overrides, types := t.Integer("attention.key_length_swa", 0), map[int]any{}, t.Config["layer_types"].([]any)
	for _, key := range []string{"attention.value_length_swa", "rope.dimension_count_swa"} {
		if t.Integer(key, sliding) != sliding {
			t.Refuse(key, "only attention.key_length_swa is supported")
		}
	}
	for i := range min(len(heads), len(types)) {
		own := map[string]int64{"num_key_value_heads": heads[i]}
		if overrides[i] = own; types[i] == slidingLayer {
			own["head_dim"] = sliding
		}
	}
	t.Config["per_layer_config"] = overrides
	t.Config["attention_k_eq_v"] = !t.Has("blk." + strconv.Itoa(slices.Index(types, any(fullLayer))) + ".attn_v.weight")
}

func gemma4File(t *gguf.Translation) {
	c := t.Config
	full, _ := c["rope_scaling"].(map[string]any)
	if delete(c, "rope_scaling"); full == nil {
		full = map[string]any{}
	}
	sliding := map[string]any{"rope_theta": 10_000}
	t.Copy(sliding, "rope_theta", "rope.freq_base_swa")
	full["rope_theta"], c["rope_parameters"] = c["rope_theta"], map[string]any{fullLayer: full, slidingLayer: sliding}
	c["hidden_size_per_layer_input"], c["vocab_size_per_layer_input"] = t.Integer("embedding_length_per_layer_input", 0), c["vocab_size"]
	t.Copy(c, "sliding_window", "attention.sliding_window")
	t.Copy(c, "num_kv_shared_layers", "attention.shared_kv_layers")
	if limit := t.Real("final_logit_softcapping"); limit != 0 {
		c["final_logit_softcapping"] = limit
	}
	if c["enable_moe_block"] = t.Has("blk.0.ffn_gate_inp.weight"); c["enable_moe_block"] == true {
		t.Experts("top_k_experts")
	}
}
