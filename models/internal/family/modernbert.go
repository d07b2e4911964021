package family

import (
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
)

// modernBERT has norms before its sublayers, rotary positions, a gate, and a window in most layers.
func modernBERT(c *checkpoint.Checkpoint) Model {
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
	e.MaxTokens, e.EmbeddingNorm, e.FinalNorm = longest, norm(e.root, "embeddings.norm", s.width), norm(e.root, "final_norm", s.width)
	for i := range e.Blocks {
		in, a := e.root.In("layers.%d", i), &e.Blocks[i].Attention
		*a = nn.Attention{
			Heads: s.heads, KVHeads: s.heads, HeadSize: rotary.Dim, Rope: fullRope,
			Projections: nn.LoadLinear(in, "attn.Wqkv", 3*s.width, s.width, attentionBias),
			Output:      nn.LoadLinear(in, "attn.Wo", s.width, s.width, attentionBias),
		}
		if sliding[i] {
			a.Rope, a.Window = slidingRope, reach+1
		}
		if i > 0 {
			a.Before = norm(in, "attn_norm", s.width)
		}
		e.Blocks[i].FeedForward = nn.FeedForward{
			Up: nn.LoadLinear(in, "mlp.Wi", 2*s.inner, s.width, mlpBias), Gate: gate,
			Down:  nn.LoadLinear(in, "mlp.Wo", s.width, s.inner, mlpBias),
			Norms: nn.Norms{Before: norm(in, "mlp_norm", s.width)},
		}
	}

	if dense := e.square("head.dense", flag(c, "classifier_bias", false)); dense.Present() {
		head := nn.Head{Dense: dense.Then(nn.LoadActivation(c.Config, "classifier_activation", "gelu")), Norm: norm(e.root, "head.norm", s.width)}
		c.Require("classifier_pooling", "cls", "mean")
		e.ClassifyMean = checkpoint.Setting(c.Config, "classifier_pooling", "cls") == "mean"
		e.readSequenceHead(head, "classifier")
		if e.readTokenHead(head); !e.root.Contains("classifier.weight") {
			head.Output = e.maskDecoder(mask, flag(c, "decoder_bias", true))
			e.MaskHead = head
		}
	}
	return e.model()
}
