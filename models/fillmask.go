package models

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/tokenizer"
)

// FillOptions adjusts [Model.FillMask]. The zero value is the usual case.
type FillOptions struct {
	// Top is how many tokens to return for each mask. Left at zero, it is 5.
	Top int
	// Positions, if not nil, are those of the tokens to predict, in place of the tokenizer's mask tokens.
	Positions []int
	Options
}

// A Candidate is a token that may stand at a mask. The model's tokenizer gives its text.
type Candidate struct {
	ID                 int
	Probability, Logit float32
}

// FillMask returns, for each mask token of the input, the likeliest tokens in their order.
func (m *Model) FillMask(input Input, opts FillOptions) ([][]Candidate, error) {
	p := m.begin(MaskFilling, opts.Options)
	if opts.Top < 0 {
		p.Check(fmt.Errorf("option Top is %d, but must be 0 (for 5) or more", opts.Top))
	}
	positions := opts.Positions
	batch := m.prepare(p, 1, opts.Options, func(int) (tokenizer.Encoding, error) {
		t, err := m.tokenize(input, m.limits(m.net.MaxTokens, opts.Options))
		if err == nil && positions == nil {
			positions, err = m.findMasks(t.IDs)
		}
		return t, cmp.Or(err, checkPositions(positions, len(t.IDs)))
	})
	var candidates [][]Candidate
	if !p.OK() {
		return finish(p, candidates)
	}
	for _, states := range m.net.States(p, batch) {
		for band := range slices.Chunk(positions, nn.HeadRows) {
			candidates = append(candidates, m.likeliest(p, states, band, min(cmp.Or(opts.Top, 5), m.net.VocabSize()))...)
		}
	}
	return finish(p, candidates)
}

func (m *Model) findMasks(ids []int) (positions []int, err error) {
	t, err := m.Tokenizer()
	if err != nil {
		return nil, err
	}
	mask, ok := t.SpecialID(tokenizer.Mask)
	if !ok {
		return nil, errors.New("the tokenizer has no mask token")
	}
	for position, id := range ids {
		if id == mask {
			positions = append(positions, position)
		}
	}
	if positions == nil {
		token, _ := t.Token(mask)
		return nil, fmt.Errorf("there is no %q to fill", token)
	}
	return positions, nil
}

func checkPositions(positions []int, tokens int) error {
	for _, position := range positions {
		if position < 0 || position >= tokens {
			return fmt.Errorf("option Positions has %d, which is not among the %d tokens", position, tokens)
		}
	}
	return nil
}

func (m *Model) likeliest(p *nn.Pass, states nn.Matrix, positions []int, top int) (candidates [][]Candidate) {
	defer p.Release(p.Mark())
	logits, probabilities := p.Scratch(len(positions), m.net.VocabSize()), p.Scratch(len(positions), m.net.VocabSize())
	m.net.Heads[nn.MaskedToken].Logits(p, logits, p.Gather(states, positions))
	p.Copy(probabilities, logits)
	p.Softmax(probabilities)
	ids := make([]int, top)
	for i := 0; i < len(positions) && p.OK(); i++ {
		p.Check(kernels.TopK(ids, logits.Row(i), p.Kernel()))
		best := make([]Candidate, top)
		for rank, id := range ids {
			best[rank] = Candidate{id, probabilities.Row(i)[id], logits.Row(i)[id]}
		}
		candidates = append(candidates, best)
	}
	return candidates
}
