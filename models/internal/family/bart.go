package family

import (
	"math"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
)

func init() {
	register("bart", family{kind: EncoderDecoder, read: bart, training: Training{Class: "BartForConditionalGeneration", PadID: 1, dropouts: fairseqDropouts}})
}

// bart is the original Transformer with learned positions and a norm on its embeddings. It has an output
// layer, or a head that classifies.
func bart(c *checkpoint.Checkpoint) *Model {
	const firstPosition, dense, classes = 2, "classification_head.dense", "classification_head.out_proj"
	c.Require("is_encoder_decoder", true)
	root, defaults := c.Root("model"), marianDefaults
	defaults.words = 50265
	root.Ignore("encoder.version", "decoder.version")
	encoderKeys, decoderKeys := sideKeys(c)
	side := func(in checkpoint.Scope, k keys, decodes bool) *Model {
		s := defaults.read(c, k)
		e := &nn.Embeddings{
			Positions: exact(in, "embed_positions.weight", s.positions+firstPosition, s.width), FirstPosition: firstPosition,
			Norm: fairseqNorm(in, "layernorm_embedding", s.width),
		}
		if flag(c, "scale_embedding", false) {
			e.Scale = float32(math.Sqrt(float64(s.width)))
		}
		m := newModel(e, s.layers, s.positions)
		m.Blocks = fairseqLayers{decodes: decodes}.read(c, in, s, k)
		return m
	}
	encoder, m, s := side(root.In("encoder"), encoderKeys, false), side(root.In("decoder"), decoderKeys, true), defaults.read(c, encoderKeys)
	head := new(nn.LinearHead)
	words := marianEmbeddings(c, root, encoder.Embeddings(), m.Embeddings(), head, s)
	m.Encoder, m.Rules = &encoder.Stack, readRules(c)
	m.Rules.Start = startToken(c, 2, words)
	readLogitsBias(root, head, words)
	if !root.Contains(classes + ".weight") {
		m.Heads[nn.NextToken] = head
		return m
	}
	m.ClassToken, m.Heads[nn.TextClass] = c.Int("eos_token_id", 2, 0, words-1), &nn.LinearHead{
		Dense:  nn.LoadLinear(unquantized(root), dense, s.width, s.width, nn.WithBias).Then(kernels.Tanh),
		Output: nn.LoadLinear(unquantized(root), classes, countLabels(c), s.width, nn.WithBias),
	}
	m.Labels = readLabels(c)
	return m
}
