package models

import (
	"slices"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/recipe"
	"github.com/heed/heed/models/tokenizer"
)

// A classifier names the outputs of a head, and says how they become scores.
type classifier struct {
	labels  []string
	softmax bool
	each    kernels.Activation // for a text's logits, if there is no softmax
	rank    kernels.Activation
}

func readClassifier(c *checkpoint.Checkpoint, labels []string) classifier {
	c.Require("problem_type", "regression", "single_label_classification", "multi_label_classification")
	k := classifier{labels: labels, rank: kernels.Sigmoid}
	switch problem := checkpoint.Setting(c.Config, "problem_type", ""); {
	case problem == "regression":
	case problem == "multi_label_classification" || len(labels) == 1:
		k.each = kernels.Sigmoid
	default:
		k.softmax = true
	}
	if len(labels) == 1 { // each version of sentence-transformers has kept it in another place
		k.rank = recipe.TorchActivation(c.Config, "sbert_ce_default_activation_function", k.rank)
		k.rank = recipe.TorchActivation(c.Config, "sentence_transformers.activation_fn", k.rank)
		k.rank = recipe.TorchActivation(c.ReadConfig(recipe.ModelConfig), "activation_fn", k.rank)
	}
	return k
}

// A Class is what a classifier makes of a text or a token.
type Class struct {
	// Label is the likeliest, and Score is its score.
	Label string
	Score float32
	// Logits are the head's outputs, in the order of [Model.Labels]. Scores are their softmax or, for
	// texts and as in transformers' pipeline, the sigmoid of each if the model is multi-label or has one
	// output, or the logits again if it is a regression.
	Logits, Scores []float32
}

// classes turns each row of logits, which they keep, into a class.
func (k classifier) classes(p *nn.Pass, logits nn.Matrix) []Class {
	scores := p.Result(logits.Rows, logits.Cols)
	if p.Copy(scores, logits); k.softmax {
		p.Softmax(scores)
	} else {
		p.Activate(scores, k.each)
	}
	classes := make([]Class, scores.Rows)
	for i := 0; i < len(classes) && p.OK(); i++ {
		best, err := kernels.Argmax(logits.Row(i), p.Kernel())
		p.Check(err)
		classes[i] = Class{k.labels[best], scores.Row(i)[best], slices.Clip(logits.Row(i)), slices.Clip(scores.Row(i))}
	}
	return classes
}

// Classify returns the class of each text or pair.
func (m *Model) Classify(inputs []Input, opts Options) ([]Class, error) {
	p := m.begin(Classification, opts)
	if !p.OK() {
		return finish[[]Class](p, nil)
	}
	limits := m.limits(m.net.MaxTokens, opts)
	batch := m.prepare(p, len(inputs), opts, func(i int) (tokenizer.Encoding, error) { return m.tokenize(inputs[i], limits) })
	return finish(p, m.classifier.classes(p, m.classLogits(p, batch, opts.packer)))
}

func (m *Model) classLogits(p *nn.Pass, batch []nn.Sequence, packer *packer) nn.Matrix {
	logits, pooled := p.Result(len(batch), len(m.classifier.labels)), p.Scratch(1, m.net.Width())
	for i, states := range m.states(p, batch, packer) {
		mark := p.Mark()
		if m.Translates() {
			states = m.decodeToClassToken(p, batch[i].IDs, states)
		}
		for m.net.ClassPooling == nn.Last && states.Rows > 1 && batch[i].IDs[states.Rows-1] == m.net.PadToken {
			states = states.SliceRows(0, states.Rows-1)
		}
		if p.OK() {
			m.net.Pool(p, pooled, states, 0, m.net.ClassPooling)
			m.net.Heads[nn.TextClass].Logits(p, logits.SliceRows(i, i+1), pooled)
		}
		p.Release(mark)
	}
	return logits
}

// decodeToClassToken has BART's decoder read the text too, one place later, and returns the state that its head reads.
func (m *Model) decodeToClassToken(p *nn.Pass, ids []int, encoded nn.Matrix) nn.Matrix {
	last := len(ids) - 1
	for ids[last] != m.net.ClassToken {
		last--
	}
	var b nn.Batch
	b.Reset()
	b.Add(slices.Concat([]int{m.net.Rules.Start}, ids[:last]), 0, last+1)
	b.Sources, b.SourceBounds = encoded, []int{0, encoded.Rows}
	return p.Gather(m.net.Read(p, &b), []int{last})
}
