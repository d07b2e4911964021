package nn

import (
	"fmt"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/tokenizer"
)

// CheckIDs returns an error unless each id is from 0 to count − 1. what names them, as in "token id".
func CheckIDs(what string, ids []int, count int) error {
	for i, id := range ids {
		if id < 0 || id >= count {
			return fmt.Errorf("%s %d at position %d is out of range: the model has 0 to %d", what, id, i, count-1)
		}
	}
	return nil
}

// CheckLength returns an error if there are more tokens than the model has positions.
func CheckLength(tokens, positions int) error {
	if tokens > positions {
		return tooLong{tokens, positions}
	}
	return nil
}

// A tooLong matches [tokenizer.ErrTooLong], so that callers have one error to test for.
type tooLong struct{ tokens, positions int }

func (e tooLong) Error() string {
	return fmt.Sprintf("%d tokens are more than the model's %d positions", e.tokens, e.positions)
}

func (tooLong) Unwrap() error { return tokenizer.ErrTooLong }

// Embed sets each row of out to the row of table that its id names.
func (p *Pass) Embed(out Matrix, table *kernels.Weights, ids []int) {
	if p.OK() {
		p.Check(kernels.Embed(out, table, ids, p.Kernel()))
	}
	if p.Training() {
		p.Back(func() { p.embedBackward(p.Gradient(out), table, ids) })
	}
}

func (p *Pass) embedBackward(dout Matrix, table *kernels.Weights, ids []int) {
	dw, trained := p.Tape.matrices[table]
	padding, padded := p.Tape.Padding[table]
	for row, id := range ids {
		if padded && id == padding {
			clear(dout.Row(row))
		}
	}
	if trained {
		p.Check(kernels.EmbedBackward(dw, dout, ids, p.Kernel()))
	}
}

// AddEmbedding adds to each row of sum the row of table that its id names.
func (p *Pass) AddEmbedding(sum Matrix, table *kernels.Weights, ids []int) {
	defer p.Release(p.Mark())
	rows := p.Scratch(len(ids), table.Cols())
	p.Embed(rows, table, ids)
	p.Add(sum, rows)
}
