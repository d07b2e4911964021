package family

import (
	"math"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
)

func init() {
	register("gpt2", family{kind: Decoder, read: gpt2, training: Training{Class: "GPT2LMHeadModel", PadID: NoPad, learnsPadding: true, dropouts: [nn.Sites]rate{
		nn.AtEmbeddings: key(0.1, "embd_pdrop"), nn.AtWeights: key(0.1, "attn_pdrop"), nn.AtAttention: key(0.1, "resid_pdrop"),
		nn.AtFeedForward: key(0.1, "resid_pdrop"),
	}}})
}

// gpt2 has learned positions, and stores its weights with a row for each input.
func gpt2(c *checkpoint.Checkpoint) *Model {
	k := keys{"n_embd", "n_inner", "n_layer", "n_head", "n_positions"}.aliased(c)
	s := sizes{words: 50257, width: 768, inner: 4 * c.Size(k.width, 768), layers: 12, heads: 12, positions: 1024}.read(c, k)
	headSize, epsilon := s.headSize(c, k.heads), c.Positive("layer_norm_epsilon", 1e-5)
	norm := func(in checkpoint.Scope, name string) nn.Norm {
		return nn.LoadLayerNorm(in, name, s.width, epsilon, nn.WithBias)
	}
	activation := nn.LoadActivation(c.Config, "activation_function", "gelu_new")
	c.Require("sliding_window")

	root := c.Root("transformer")
	root.Ignore("h.*.attn.bias", "h.*.attn.masked_bias") // causal masks, which older files store
	m := newModel(&nn.Embeddings{Positions: exact(root, "wpe.weight", s.positions, s.width)}, s.layers, s.positions)
	m.FinalNorm, m.Rules = norm(root, "ln_f"), readRules(c)
	readWordsAndHead(m, root, "wte.weight", s, flag(c, "tie_word_embeddings", true), nn.LinearHead{})
	for i := range m.Blocks {
		in, scale := root.In("h.%d", i).Transposed(), 1.0
		if flag(c, "scale_attn_weights", true) {
			scale /= math.Sqrt(float64(headSize))
		}
		if flag(c, "scale_attn_by_inverse_layer_idx", false) {
			scale /= float64(i + 1)
		}
		a := &nn.Attention{
			Heads: s.heads, KVHeads: s.heads, HeadSize: headSize, Causal: true, Scale: float32(scale), Norms: nn.Norms{Before: norm(in, "ln_1")},
			QKV:    nn.LoadLinear(in, "attn.c_attn", 3*s.width, s.width, nn.WithBias),
			Output: nn.LoadLinear(in, "attn.c_proj", s.width, s.width, nn.WithBias),
		}
		mlp := &nn.FeedForward{
			Norms: nn.Norms{Before: norm(in, "ln_2")},
			Up:    nn.LoadLinear(in, "mlp.c_fc", s.inner, s.width, nn.WithBias).Then(activation),
			Down:  nn.LoadLinear(in, "mlp.c_proj", s.width, s.inner, nn.WithBias),
		}
		m.Blocks[i] = nn.Block{a, mlp}
	}
	return m
}
