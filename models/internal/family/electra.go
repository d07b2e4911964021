package family

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
)

func init() { register("electra", family{kind: Encoder, read: electra}) }

// electra is BERT with embeddings that may be narrower than its layers.
func electra(c *checkpoint.Checkpoint) *Model {
	f := likeBERT(c, "electra")
	f.defaults.width, f.defaults.inner, f.defaults.heads, f.wordWidth = 256, 1024, 4, c.Size("embedding_size", 128)
	f.mask = maskNames{dense: "generator_predictions.dense", norm: "generator_predictions.LayerNorm", decoder: "generator_lm_head"}
	e := f.read(c)
	if e.wordWidth != e.width {
		e.input.Widen = nn.LoadLinear(e.root, "embeddings_project", e.width, e.wordWidth, nn.WithBias)
	} else {
		e.root.Ignore("embeddings_project.*") // the published base models have one, which transformers drops
	}
	e.root.Ignore("discriminator_predictions.*")
	e.readMaskHead(f.mask, kernels.GELU, nn.WithBias, f.norm)
	if dense := e.square("classifier.dense", nn.WithBias); dense.Present() {
		e.readSequenceHead(nn.LinearHead{Dense: dense.Then(kernels.GELU)}, "classifier.out_proj")
	}
	e.readTokenHead(nn.LinearHead{})
	return e.model()
}
