package family

import (
	"cmp"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
)

// An encoderReader is an encoder while it is being read. Each of its heads is optional.
type encoderReader struct {
	*Model
	input *nn.Embeddings
	sizes
	c    *checkpoint.Checkpoint
	root checkpoint.Scope
	tied bool
}

// maskNames are those of a masked-token head's layers, and of the bias that its decoder is tied to.
type maskNames struct{ dense, norm, decoder, bias string }

// newEncoderReader reads the word embeddings, which a head may be tied to.
func newEncoderReader(c *checkpoint.Checkpoint, prefix string, s sizes, words string, mask maskNames) *encoderReader {
	e := &encoderReader{sizes: s, c: c, root: c.Root(prefix), tied: flag(c, "tie_word_embeddings", true)}
	if e.wordWidth = cmp.Or(s.wordWidth, s.width); e.tied {
		words = e.root.Tie(words, mask.decoder+".weight")
	}
	e.input = &nn.Embeddings{Words: embeddings(e.root, words, s.words, e.wordWidth)}
	e.Model = newModel(e.input, s.layers, s.positions)
	return e
}

// numberAfter numbers positions from after a padding id.
func (e *encoderReader) numberAfter(padID int) {
	if e.input.Padding, e.MaxTokens = (&nn.Padding{ID: padID}), e.positions-padID-1; e.MaxTokens < 1 {
		e.c.Refuse("max_position_embeddings", "must be above %d, since positions count from after pad_token_id", padID+1)
	}
}

func (e *encoderReader) square(name string, bias bool) nn.Linear {
	if !e.root.Contains(name+".weight", e.width, e.width) {
		return nn.Linear{}
	}
	return nn.LoadLinear(unquantized(e.root), name, e.width, e.width, bias)
}

func (e *encoderReader) readPooler() {
	e.Pooler = e.square("pooler.dense", nn.WithBias).Then(kernels.Tanh)
}

type normReader func(s checkpoint.Scope, name string, width int) nn.Norm

func (e *encoderReader) readMaskHead(names maskNames, activation kernels.Activation, bias bool, norm normReader) {
	if e.root.Contains(names.dense+".weight", e.wordWidth, e.width) {
		dense := nn.LoadLinear(unquantized(e.root), names.dense, e.wordWidth, e.width, nn.WithBias)
		e.Heads[nn.MaskedToken] = &nn.LinearHead{Dense: dense.Then(activation), Norm: norm(e.root, names.norm, e.wordWidth), Output: e.maskDecoder(names, bias)}
	}
}

func (e *encoderReader) maskDecoder(names maskNames, hasBias bool) nn.Linear {
	output, bias := nn.Tied(e.input.Words), names.decoder+".bias"
	if !e.tied {
		output = nn.Tied(embeddings(e.root, names.decoder+".weight", e.words, e.wordWidth))
	}
	switch {
	case !hasBias:
		return output
	case names.bias == "":
	case e.tied || !e.root.Contains(bias):
		bias = e.root.Tie(names.bias, bias)
	default:
		e.root.Ignore(names.bias) // transformers saves it, but an untied decoder uses its own
	}
	output.Bias = e.root.As(checkpoint.Bias).Floats(bias, e.words)
	return output
}

func (e *encoderReader) readSequenceHead(head nn.LinearHead, output string) {
	e.readClassifier(nn.TextClass, head, output, "ForTokenClassification")
}

func (e *encoderReader) readTokenHead(head nn.LinearHead) {
	e.readClassifier(nn.TokenClass, head, "classifier", "ForSequenceClassification")
}

// readClassifier completes a head, unless the checkpoint lacks it or says that it is for the other task.
func (e *encoderReader) readClassifier(task nn.Task, head nn.LinearHead, output, otherTask string) {
	e.root.Ignore("classifier.*")
	if !e.root.Contains(output+".weight") || isFor(e.c, otherTask) || isFor(e.c, "ForMultipleChoice") {
		return
	}
	if labels := countLabels(e.c); e.root.Contains(output+".weight", labels, e.width) {
		head.Output = nn.LoadLinear(unquantized(e.root), output, labels, e.width, nn.WithBias)
		e.Heads[task] = &head
	}
}

// model reads the head that all encoders name alike, and the labels.
func (e *encoderReader) model() *Model {
	if e.root.Stores("qa_outputs.weight") {
		e.Heads[nn.Span] = &nn.LinearHead{Output: nn.LoadLinear(unquantized(e.root), "qa_outputs", 2, e.width, nn.WithBias)}
	}
	if e.Heads[nn.TextClass] != nil || e.Heads[nn.TokenClass] != nil {
		e.Labels = readLabels(e.c)
	}
	return e.Model
}
