package family

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
)

func init() {
	register("distilbert", family{kind: Encoder, read: distilBERT, training: Training{Class: "DistilBert", PadID: 0, dropouts: [nn.Sites]rate{
		nn.AtEmbeddings: key(0.1, "dropout"), nn.AtWeights: key(0.1, "attention_dropout"), nn.AtFeedForward: key(0.1, "dropout"),
		nn.AtHead: key(0.2, "seq_classif_dropout"),
	}}})
}

func distilBERT(c *checkpoint.Checkpoint) *Model {
	f := bertLike{
		prefix: "distilbert", defaults: sizes{words: 30522, width: 768, inner: 3072, layers: 6, heads: 12, positions: 512},
		keys:    keys{"dim", "hidden_dim", "n_layers", "n_heads", usualKeys.positions}.aliased(c),
		epsilon: 1e-12, activation: nn.LoadActivation(c.Config, "activation", "gelu"),

		layer: "transformer.layer.%d", projections: []string{"attention.q_lin", "attention.k_lin", "attention.v_lin"},
		output: "attention.out_lin", outputNorm: "sa_layer_norm", up: "ffn.lin1", down: "ffn.lin2", secondNorm: "output_layer_norm",
		mask: maskNames{dense: "vocab_transform", norm: "vocab_layer_norm", decoder: "vocab_projector"},
	}
	e := f.read(c)
	e.readMaskHead(f.mask, f.activation, nn.WithBias, f.norm)
	if dense := e.square("pre_classifier", nn.WithBias); dense.Present() {
		e.readSequenceHead(nn.LinearHead{Dense: dense.Then(kernels.ReLU)}, "classifier")
	} else {
		e.readTokenHead(nn.LinearHead{})
	}
	return e.model()
}
