package roberta

import (
	"errors"
	"fmt"

	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/tensor"
)

var errNoHead = errors.New("the checkpoint has no masked-token head (lm_head), so it can only encode and embed")

// predict sets row i of logits from row positions[i] of states.
func (m *Model) predict(p *nn.Pass, logits, states nn.Matrix, positions []int) {
	defer p.Release(p.Mark())
	m.net.Heads[nn.MaskedToken].Logits(p, logits, p.Gather(states, positions))
}

// Logits scores every token of the vocabulary at the listed positions of one sequence, given its
// states from [Model.Encode]. The result has a row for each position; its softmax is the probabilities.
func (m *Model) Logits(states tensor.Matrix[float32], positions []int, opts Options) (tensor.Matrix[float32], error) {
	p := nn.Begin(opts)
	p.Check(m.checkStates(states, positions))
	logits := p.Result(len(positions), m.VocabSize())
	if p.OK() {
		m.predict(p, logits, states, positions)
	}
	return nn.Finish(p, "roberta", logits)
}

func (m *Model) checkStates(states nn.Matrix, positions []int) error {
	switch {
	case m.net.Heads[nn.MaskedToken] == nil:
		return errNoHead
	case states.Err() != nil:
		return fmt.Errorf("states: %w", states.Err())
	case states.Cols != m.Width():
		return fmt.Errorf("states has %d columns, but the model's width is %d", states.Cols, m.Width())
	}
	for _, position := range positions {
		if position < 0 || position >= states.Rows {
			return fmt.Errorf("position %d is not among the %d rows of states", position, states.Rows)
		}
	}
	return nil
}

// Loss returns the masked-token loss: the mean over all targets of −ln P(the target's token).
// targets[i] belongs to batch[i], as [Recipe.Mask] returns the two. There must be a target somewhere.
func (m *Model) Loss(batch []Sequence, targets [][]Target, opts Options) (float64, error) {
	p := nn.Begin(opts)
	sequences := m.prepare(p, batch)
	if p.OK() {
		p.Check(m.checkTargets(sequences, targets))
	}
	sum, count := 0.0, 0
	for i, states := range m.net.States(p, sequences) {
		sum += m.surprise(p, states, sequences[i].Start, targets[i])
		count += len(targets[i])
	}
	return nn.Finish(p, "roberta", sum/float64(count))
}

// surprise returns the summed loss of a sequence whose first state is at position start.
func (m *Model) surprise(p *nn.Pass, states nn.Matrix, start int, targets []Target) (sum float64) {
	defer p.Release(p.Mark())
	positions := make([]int, len(targets))
	for i, target := range targets {
		positions[i] = target.Position - start
	}
	logits := p.Scratch(len(targets), m.VocabSize())
	m.predict(p, logits, states, positions)
	if p.LogSoftmax(logits); !p.OK() {
		return 0
	}
	for i, target := range targets {
		sum -= float64(logits.Row(i)[target.ID])
	}
	return sum
}

func (m *Model) checkTargets(batch []nn.Sequence, targets [][]Target) error {
	if m.net.Heads[nn.MaskedToken] == nil {
		return errNoHead
	}
	if len(targets) != len(batch) {
		return fmt.Errorf("there are targets for %d sequences, but the batch has %d", len(targets), len(batch))
	}
	count := 0
	for i, s := range batch {
		for _, t := range targets[i] {
			if t.Position < s.Start || t.Position >= s.Start+len(s.IDs) {
				return fmt.Errorf("sequence %d: a target is at position %d, but the real tokens are at %d to %d", i, t.Position, s.Start, s.Start+len(s.IDs)-1)
			}
			if t.ID < 0 || t.ID >= m.VocabSize() {
				return fmt.Errorf("sequence %d: target id %d is out of range: the model has 0 to %d", i, t.ID, m.VocabSize()-1)
			}
		}
		count += len(targets[i])
	}
	if count == 0 {
		return errors.New("there are no targets, so there is no mean loss")
	}
	return nil
}
