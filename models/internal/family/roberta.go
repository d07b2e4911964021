package family

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
)

func init() {
	register("roberta", family{kind: Encoder, read: roBERTa, training: Training{Class: "Roberta", PadID: 1, dropouts: bertDropouts}})
	register("camembert", family{kind: Encoder, read: xlmRoBERTa, training: Training{Class: "Camembert", PadID: 1, dropouts: bertDropouts}})
	register("xlm-roberta", family{kind: Encoder, read: xlmRoBERTa, training: Training{Class: "XLMRoberta", PadID: 1, dropouts: bertDropouts}})
}

func roBERTa(c *checkpoint.Checkpoint) *Model { return likeRoBERTa(c, 50265) }

func xlmRoBERTa(c *checkpoint.Checkpoint) *Model { return likeRoBERTa(c, 30522) }

func likeRoBERTa(c *checkpoint.Checkpoint, words int) *Model {
	f := likeBERT(c, "roberta")
	f.defaults.words = words
	return f.withFairseqHeads(c, c.Int("pad_token_id", 1, 0, MaxSize)).model()
}

// withFairseqHeads reads an encoder with the positions and heads of the models that fairseq trained.
func (f bertLike) withFairseqHeads(c *checkpoint.Checkpoint, padID int) *encoderReader {
	f.mask = maskNames{"lm_head.dense", "lm_head.layer_norm", "lm_head.decoder", "lm_head.bias"}
	e := f.read(c)
	e.numberAfter(padID)
	e.readMaskHead(f.mask, kernels.GELU, nn.WithBias, f.norm)
	if dense := e.square("classifier.dense", nn.WithBias); dense.Present() {
		e.readSequenceHead(nn.LinearHead{Dense: dense.Then(kernels.Tanh), DropsInput: true}, "classifier.out_proj")
	}
	e.readTokenHead(nn.LinearHead{})
	return e
}
