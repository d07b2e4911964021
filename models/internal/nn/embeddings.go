package nn

import (
	"cmp"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/rope"
)

// Embeddings are the usual input: the sum of a token's rows in the tables that are present.
type Embeddings struct {
	Words            *kernels.Weights
	Scale            float32 // of the words; 0 means 1
	Types, Positions *kernels.Weights
	FirstPosition    int // the row of Positions for position 0
	Sinusoids        *rope.Table
	Padding          *Padding
	Norm             Norm
	Widen            Linear // if the tables are narrower than the layers
}

// Padding numbers positions as fairseq does: the padding token has the position of its own id, and
// the other tokens count up from the next.
type Padding struct{ ID int }

// Embeddings returns the stack's, or nil if it has another input.
func (s *Stack) Embeddings() *Embeddings {
	e, _ := s.Tokens.(*Embeddings)
	return e
}

// Width returns the size of a vector.
func (e *Embeddings) Width() int {
	if e.Widen.Present() {
		return e.Widen.Outputs()
	}
	return e.Words.Cols()
}

// VocabSize returns the number of words.
func (e *Embeddings) VocabSize() int { return e.Words.Rows() }

// Vectors implements [Input].
func (e *Embeddings) Vectors(p *Pass, b *Batch) Matrix {
	out := p.Running(len(b.IDs), e.Width())
	defer p.Release(p.Mark())
	x := out
	if e.Widen.Present() {
		x = p.Scratch(len(b.IDs), e.Words.Cols())
	}
	p.Embed(x, e.Words, b.IDs)
	p.Scale(x, cmp.Or(e.Scale, 1))
	if e.Types != nil {
		p.AddEmbedding(x, e.Types, b.Types)
	}
	if e.Positions != nil {
		p.AddEmbedding(x, e.Positions, shifted(b.Positions, e.FirstPosition))
	}
	if e.Sinusoids != nil {
		if positions := p.Scratch(x.Rows, x.Cols); p.OK() {
			p.Check(e.Sinusoids.Sinusoid(positions, rope.Options{Positions: b.Positions, Threads: p.Threads}))
			p.Add(x, positions)
		}
	}
	p.Norm(x, e.Norm)
	if p.Dropout(x, AtEmbeddings); e.Widen.Present() {
		p.Linear(out, x, e.Widen)
	}
	p.RequireFinite(out, "the embeddings")
	return out
}

func shifted(positions []int, by int) []int {
	if by == 0 {
		return positions
	}
	moved := make([]int, len(positions))
	for i, position := range positions {
		moved[i] = position + by
	}
	return moved
}

// Embed sets each row of out to the row of table that its id names.
func (p *Pass) Embed(out Matrix, table *kernels.Weights, ids []int) {
	if p.OK() {
		p.Check(kernels.Embed(out, table, ids, p.Kernel()))
	}
	if p.Training() {
		p.OnBackward(func() { p.embedBackward(p.Gradient(out), table, ids) })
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
