package family

import (
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
)

func init() {
	register("modernbert", family{kind: Encoder, read: modernBERT, training: Training{Class: "ModernBert", PadID: 50283, dropouts: [nn.Sites]rate{
		nn.AtEmbeddings: key(0, "embedding_dropout"), nn.AtWeights: key(0, "attention_dropout"), nn.AtAttention: key(0, "attention_dropout"),
		nn.AtInner: key(0, "mlp_dropout"), nn.AtHead: key(0, "classifier_dropout"),
	}}})
}

// modernBERT has norms before its sublayers, rotary positions, a gate, and a window in most layers.
func modernBERT(c *checkpoint.Checkpoint) *Model {
	s := sizes{words: 50368, width: 768, inner: 1152, layers: 22, heads: 12, positions: 8192}.read(c, usualKeys)
	epsilon, normBias := c.Positive("norm_eps", 1e-5), flag(c, "norm_bias", false)
	norm := func(in checkpoint.Scope, name string, width int) nn.Norm {
		return nn.LoadLayerNorm(in, name, width, epsilon, normBias)
	}
	attentionBias, mlpBias := flag(c, "attention_bias", false), flag(c, "mlp_bias", false)
	gate, period := nn.LoadActivation(c.Config, "hidden_activation", "gelu"), c.Size("global_attn_every_n_layers", 3)
	sliding := slidingLayers(c, s.layers, func(i int) bool { return i%period != 0 })
	reach := c.Int("sliding_window", c.Size("local_attention", 128)/2, 0, MaxSize)
	rotary := rope.Config{Dim: s.headSize(c, usualKeys.heads)}
	fullRope, longest := nestedRope(c, fullLayer, "global_rope_theta", 160_000, true).table(rotary, s.positions)
	slidingRope, _ := nestedRope(c, slidingLayer, "local_rope_theta", 10_000, true).table(rotary, s.positions)

	mask := maskNames{decoder: "decoder"}
	e := newEncoderReader(c, "model", s, "embeddings.tok_embeddings.weight", mask)
	e.MaxTokens, e.input.Norm, e.FinalNorm = longest, norm(e.root, "embeddings.norm", s.width), norm(e.root, "final_norm", s.width)
	for i := range e.Blocks {
		in := e.root.In("layers.%d", i)
		a := &nn.Attention{
			Heads: s.heads, KVHeads: s.heads, HeadSize: rotary.Dim, Rope: fullRope,
			QKV:    nn.LoadLinear(in, "attn.Wqkv", 3*s.width, s.width, attentionBias),
			Output: nn.LoadLinear(in, "attn.Wo", s.width, s.width, attentionBias),
		}
		if sliding[i] {
			a.Rope, a.Window = slidingRope, reach+1
		}
		if i > 0 {
			a.Before = norm(in, "attn_norm", s.width)
		}
		mlp := &nn.FeedForward{
			Up: nn.LoadLinear(in, "mlp.Wi", 2*s.inner, s.width, mlpBias), Gate: gate,
			Down:  nn.LoadLinear(in, "mlp.Wo", s.width, s.inner, mlpBias),
			Norms: nn.Norms{Before: norm(in, "mlp_norm", s.width)},
		}
		e.Blocks[i] = nn.Block{a, mlp}
	}

	if dense := e.square("head.dense", flag(c, "classifier_bias", false)); dense.Present() {
		head := nn.LinearHead{Dense: dense.Then(nn.LoadActivation(c.Config, "classifier_activation", "gelu")), Norm: norm(e.root, "head.norm", s.width)}
		c.Require("classifier_pooling", "cls", "mean")
		if checkpoint.Setting(c.Config, "classifier_pooling", "cls") == "mean" {
			e.ClassPooling = nn.Mean
		}
		e.readSequenceHead(head, "classifier")
		if e.readTokenHead(head); !e.root.Contains("classifier.weight") {
			head.Output = e.maskDecoder(mask, flag(c, "decoder_bias", true))
			e.Heads[nn.MaskedToken] = &head
		}
	}
	return e.model()
}
