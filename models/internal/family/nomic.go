package family

import (
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
)

func init() { register("nomic_bert", family{kind: Encoder, read: nomicBERT}) }

// nomicNames are those of the tensors, which Nomic's files and transformers spell differently.
type nomicNames struct{ norm, layer, output, outputNorm, gate, up, down, secondNorm string }

// nomicBERT is BERT with rotary positions, a gate, and no biases in its layers. Files from before transformers
// had it give the settings under GPT-2's names, with switches that only Nomic's own code reads.
func nomicBERT(c *checkpoint.Checkpoint) *Model {
	for _, key := range []string{"prenorm", "causal", "parallel_block", "use_rms_norm", "rotary_emb_interleaved", "qkv_proj_bias", "mlp_fc1_bias", "mlp_fc2_bias"} {
		c.Require(key, false)
	}
	c.Require("activation_function", "swiglu")
	c.Require("rotary_emb_fraction", 1.0)
	c.Require("moe_every_n_layers", 0.0)
	c.Require("rotary_emb_scale_base")
	s := sizes{
		words: 30528, width: c.Size("n_embd", 768), inner: c.Size("n_inner", 3072), layers: c.Int("n_layer", 12, 1, MaxLayers), heads: c.Size("n_head", 12), positions: 2048,
	}.read(c, usualKeys)
	f := bertLike{epsilon: c.Positive("layer_norm_eps", c.Positive("layer_norm_epsilon", 1e-12)), activation: nn.LoadActivation(c.Config, "hidden_act", "silu"), mask: bertMask}
	f.mask.norm = "cls.predictions.transform.layer_norm"
	headSize, theta := c.Int("head_dim", s.width/s.heads, 2, MaxHeadSize), c.Positive("rotary_emb_base", 1000)
	positions := flatRope(c, theta)
	table, longest := positions.table(rope.Config{Dim: headSize}, s.positions)
	if !c.Has(positions.kindKey()) && c.Has("rotary_scaling_factor") { // Nomic's code would stretch longer texts, and transformers would not
		longest = c.Size("max_trained_positions", longest)
	} else {
		longest = max(longest, c.Size("n_positions", longest))
	}

	e := newEncoderReader(c, "nomic_bert", s, "embeddings.word_embeddings.weight", f.mask)
	e.root.Ignore("*inv_freq")
	names := nomicNames{"emb_ln", "encoder.layers.%d", "attn.out_proj", "norm1", "mlp.fc12", "mlp.fc11", "mlp.fc2", "norm2"}
	qkv := nn.Parts(3*s.heads*headSize, "attn.Wqkv")
	if !e.root.Contains("emb_ln.weight") {
		names = nomicNames{"embeddings.LayerNorm", "layers.%d", "self_attn.o_proj", "post_attention_layernorm", "mlp.gate_proj", "mlp.up_proj", "mlp.down_proj", "post_mlp_layernorm"}
		qkv = nn.Parts(s.heads*headSize, "self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")
	}
	e.input.Types = exact(e.root, "embeddings.token_type_embeddings.weight", c.Size("type_vocab_size", 2), s.width)
	e.MaxTokens, e.input.Norm = longest, f.norm(e.root, names.norm, s.width)
	for i := range e.Blocks {
		in := e.root.In(names.layer, i)
		a := &nn.Attention{
			Heads: s.heads, KVHeads: s.heads, HeadSize: headSize, Rope: table,
			QKV:    nn.LoadFused(in, s.width, nn.NoBias, qkv...),
			Output: nn.LoadLinear(in, names.output, s.width, s.heads*headSize, nn.NoBias),
			Norms:  nn.Norms{After: f.norm(in, names.outputNorm, s.width)},
		}
		mlp := &nn.FeedForward{
			Up: nn.LoadFused(in, s.width, nn.NoBias, nn.Parts(s.inner, names.gate, names.up)...), Gate: f.activation,
			Down:  nn.LoadLinear(in, names.down, s.width, s.inner, nn.NoBias),
			Norms: nn.Norms{After: f.norm(in, names.secondNorm, s.width)},
		}
		e.Blocks[i] = nn.Block{a, mlp}
	}
	return f.addBERTHeads(e)
}
