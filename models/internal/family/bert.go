package family

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
)

func init() {
	register("bert", family{kind: Encoder, read: bert, training: Training{Class: "Bert", PadID: 0, dropouts: bertDropouts}})
}

var (
	bertMask     = maskNames{"cls.predictions.transform.dense", "cls.predictions.transform.LayerNorm", "cls.predictions.decoder", "cls.predictions.bias"}
	hidden       = key(0.1, "hidden_dropout_prob")
	bertDropouts = [nn.Sites]rate{
		nn.AtEmbeddings: hidden, nn.AtWeights: key(0.1, "attention_probs_dropout_prob"), nn.AtAttention: hidden,
		nn.AtFeedForward: hidden, nn.AtHead: key(0.1, "classifier_dropout", "hidden_dropout_prob"),
	}
)

// A bertLike is BERT's encoder, under the names that a family gives its parts.
type bertLike struct {
	prefix             string
	defaults           sizes
	keys               keys
	epsilon            float64
	activation         kernels.Activation
	types, noPositions bool
	wordWidth          int // if it is not that of the layers

	layer                                    string // a format for the layer's number
	projections                              []string
	output, outputNorm, up, down, secondNorm string
	mask                                     maskNames
}

func likeBERT(c *checkpoint.Checkpoint, prefix string) bertLike {
	c.Require("position_embedding_type", "absolute")
	return bertLike{
		prefix: prefix, defaults: sizes{words: 30522, width: 768, inner: 3072, layers: 12, heads: 12, positions: 512}, keys: usualKeys,
		epsilon: c.Positive("layer_norm_eps", 1e-12), activation: nn.LoadActivation(c.Config, "hidden_act", "gelu"), types: true,

		layer: "encoder.layer.%d", projections: []string{"attention.self.query", "attention.self.key", "attention.self.value"},
		output: "attention.output.dense", outputNorm: "attention.output.LayerNorm",
		up: "intermediate.dense", down: "output.dense", secondNorm: "output.LayerNorm",
		mask: bertMask,
	}
}

func bert(c *checkpoint.Checkpoint) *Model { return likeBERT(c, "bert").withBERTHeads(c) }

func (f bertLike) withBERTHeads(c *checkpoint.Checkpoint) *Model { return f.addBERTHeads(f.read(c)) }

func (f bertLike) addBERTHeads(e *encoderReader) *Model {
	e.root.Ignore("cls.*") // next-sentence prediction, or the remains of a head
	e.readMaskHead(f.mask, f.activation, nn.WithBias, f.norm)
	if e.readPooler(); e.Pooler.Present() {
		e.readSequenceHead(nn.LinearHead{Dense: e.Pooler}, "classifier")
	}
	e.readTokenHead(nn.LinearHead{})
	return e.model()
}

func (f bertLike) norm(s checkpoint.Scope, name string, width int) nn.Norm {
	return nn.LoadLayerNorm(s, name, width, f.epsilon, nn.WithBias)
}

// read returns the encoder without its heads.
func (f bertLike) read(c *checkpoint.Checkpoint) *encoderReader {
	s := f.defaults.read(c, f.keys)
	headSize := s.headSize(c, f.keys.heads)
	s.wordWidth = f.wordWidth
	e := newEncoderReader(c, f.prefix, s, "embeddings.word_embeddings.weight", f.mask)
	e.root.Ignore("embeddings.position_ids", "embeddings.token_type_ids")
	if !f.noPositions {
		e.input.Positions = exact(e.root, "embeddings.position_embeddings.weight", s.positions, e.wordWidth)
	}
	if f.types {
		e.input.Types = exact(e.root, "embeddings.token_type_embeddings.weight", c.Size("type_vocab_size", 2), e.wordWidth)
	}
	e.input.Norm = f.norm(e.root, "embeddings.LayerNorm", e.wordWidth)
	for i := range e.Blocks {
		in := e.root.In(f.layer, i)
		a := &nn.Attention{
			Heads: s.heads, KVHeads: s.heads, HeadSize: headSize,
			QKV:    nn.LoadFused(in, s.width, nn.WithBias, nn.Parts(s.width, f.projections...)...),
			Output: nn.LoadLinear(in, f.output, s.width, s.width, nn.WithBias),
			Norms:  nn.Norms{After: f.norm(in, f.outputNorm, s.width)},
		}
		mlp := &nn.FeedForward{
			Up:    nn.LoadLinear(in, f.up, s.inner, s.width, nn.WithBias).Then(f.activation),
			Down:  nn.LoadLinear(in, f.down, s.width, s.inner, nn.WithBias),
			Norms: nn.Norms{After: f.norm(in, f.secondNorm, s.width)},
		}
		e.Blocks[i] = nn.Block{a, mlp}
	}
	return e
}
