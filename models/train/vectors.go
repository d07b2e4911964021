package train

import (
	"errors"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/tensor"
)

// A LossFunc returns the sum of some examples' losses, given the model's outputs for them. It writes the gradient
// of that sum to a matrix of the outputs' shape, which starts as zeros.
type LossFunc func(examples []Example, outputs, gradient tensor.Matrix[float32], opts kernels.Options) (float64, error)

// apply adds the loss of some outputs, and returns their gradient.
func (p *Pass) apply(loss LossFunc, outputs nn.Matrix) nn.Matrix {
	gradient := matrix(outputs.Rows, outputs.Cols)
	if !p.pass.OK() {
		return gradient
	}
	if p.pass.Tape == nil {
		p.outputs, p.width = append(p.outputs, outputs.Data...), outputs.Cols
	}
	sum, err := loss(p.examples, outputs, gradient, p.pass.Kernel())
	p.pass.Check(err)
	p.pass.Check(kernels.Scale(gradient, gradient, float32(p.perExample), p.pass.Kernel()))
	p.score.Loss += float64(sum * p.perExample)
	return gradient
}

func (p *Pass) addGradient(x, gradient nn.Matrix) {
	if p.pass.Training() {
		p.pass.Check(kernels.Add(p.pass.Gradient(x), p.pass.Gradient(x), gradient, p.pass.Kernel()))
	}
}

// AddOutputLoss adds a loss of the logits of a classifier or a reranker, which have a row for each example.
func (p *Pass) AddOutputLoss(loss LossFunc) {
	if output := p.model.output; output != Classes && output != Scores {
		p.pass.Check(errors.New("only a classifier or a reranker has a loss for its outputs"))
		return
	}
	logits := p.model.head().(*nn.LinearHead).Classify(p.pass, p.classStates())
	p.addGradient(logits, p.apply(loss, logits))
}

// groupTokens is how many of an embedder's go through the layers together. A saved run depends on it.
const groupTokens = 2048

// A group is texts that go through the layers together.
type group struct {
	first, tokens int
	texts         []TextIDs
}

func groupsOf(examples []Example) (groups []group, texts int) {
	for _, e := range examples {
		for _, text := range e.Texts {
			if groups == nil || groups[len(groups)-1].tokens+len(text.IDs) > groupTokens {
				groups = append(groups, group{first: texts})
			}
			g := &groups[len(groups)-1]
			g.texts, g.tokens, texts = append(g.texts, text), g.tokens+len(text.IDs), texts+1
		}
	}
	return groups, texts
}

// AddVectorLoss adds a loss of an embedder's vectors, which have length 1. They have a row for each of the Texts of
// each example in turn.
//
// Memory does not grow with the batch: the texts go through the layers in small groups, and all but the last once more
// when their gradients are known.
func (p *Pass) AddVectorLoss(loss LossFunc) {
	if p.model.output != Vectors {
		p.pass.Check(errors.New("only an embedder has a loss for vectors"))
		return
	}
	groups, texts := groupsOf(p.examples)
	vectors, runs := matrix(texts, p.model.recipe.Width), make([]func(), len(groups))
	var own, gradient nn.Matrix // own is the last group's that ran
	rowsOf := func(all nn.Matrix, i int) nn.Matrix {
		return all.SliceRows(groups[i].first, groups[i].first+len(groups[i].texts))
	}
	for i, g := range groups {
		runs[i] = p.pass.Repeatable(func() {
			own = p.embed(g.texts)
			copy(rowsOf(vectors, i).Data, own.Data)
		})
	}
	last := len(groups) - 1
	for _, run := range runs[:last] {
		p.pass.NoGrad(run)
	}
	for i := last; i == last || i >= 0 && p.pass.Training(); i-- {
		p.pass.ForwardBackward(func() {
			if runs[i](); i == last {
				gradient = p.apply(loss, vectors)
			}
			p.addGradient(own, rowsOf(gradient, i))
		})
	}
}

func (p *Pass) embed(texts []TextIDs) nn.Matrix {
	m := p.model
	sequences := nn.PrepareAll(p.pass, m.net.Reader(), texts, TextIDs.tokens)
	if !p.pass.OK() {
		return nn.Matrix{}
	}
	states, bounds := m.net.Reader().Together(p.pass, sequences)
	vectors := p.pass.Scratch(len(texts), m.recipe.Width)
	for i := 0; i < len(texts) && p.pass.OK(); i++ {
		vector := m.recipe.Vector(p.pass, &m.net.Model, states.SliceRows(bounds[i], bounds[i+1]), texts[i].Prompt)
		p.pass.Normalize(vector)
		p.pass.Copy(vectors.SliceRows(i, i+1), vector)
	}
	return vectors
}
