package family

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
)

func distilBERT(c *checkpoint.Checkpoint) Model {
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
		e.readSequenceHead(nn.Head{Dense: dense.Then(kernels.ReLU)}, "classifier")
	} else {
		e.readTokenHead(nn.Head{})
	}
	return e.model()
}
