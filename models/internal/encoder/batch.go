package encoder

import (
	"iter"
	"math"

	"github.com/heed/heed/models/internal/nn"
)

// groupRows is how many tokens are enough to keep the kernels busy.
const groupRows = 2 * nn.BandRows

// fill takes sequences from the start of a batch, up to so many tokens.
func (g *group) fill(batch []Sequence, tokens int) {
	g.Reset()
	for i := range batch {
		s, first := &batch[i], len(g.IDs)
		if i > 0 && first+len(s.IDs) > tokens {
			break
		}
		g.Add(s.IDs, s.before, s.before+len(s.IDs))
		if padding := g.encoder.Padding; padding != nil {
			padding.renumber(g.Positions[first:], s)
		}
		g.Types = append(g.Types, s.types...)
		g.Types = append(g.Types, make([]int, len(g.IDs)-len(g.Types))...)
		g.sequences = batch[:i+1]
	}
}

// States yields the index and last hidden states of each sequence, until the pass fails. The states
// last only until the next turn, so that the work buffers do not grow with the batch.
func (e *Encoder) States(p *nn.Pass, batch []Sequence) iter.Seq2[int, nn.Matrix] {
	return func(yield func(int, nn.Matrix) bool) {
		g := group{encoder: e}
		for done := 0; done < len(batch) && p.OK(); done += len(g.sequences) {
			mark := p.Mark()
			g.fill(batch[done:], groupRows)
			x := g.forward(p)
			for i := range g.sequences {
				if !p.OK() || !yield(done+i, g.Rows(x, i)) {
					return
				}
			}
			p.Release(mark)
		}
	}
}

// Together returns the last hidden states of all the sequences, end to end, and the bounds of each.
func (e *Encoder) Together(p *nn.Pass, batch []Sequence) (states nn.Matrix, bounds []int) {
	g := &group{encoder: e}
	g.fill(batch, math.MaxInt)
	return g.forward(p), g.Bounds
}

// Firsts is like Together, but returns only the state of each sequence's first token.
func (e *Encoder) Firsts(p *nn.Pass, batch []Sequence) nn.Matrix {
	g := &group{encoder: e}
	g.fill(batch, math.MaxInt)
	g.Wanted = g.Bounds[:len(batch)]
	return g.forward(p)
}

// Encode returns the last hidden states of each sequence, with rows of zeros for its padding.
func (e *Encoder) Encode(p *nn.Pass, batch []Sequence) []nn.Matrix {
	results := make([]nn.Matrix, len(batch))
	for i, states := range e.States(p, batch) {
		s := batch[i]
		results[i] = p.Result(s.Padded, e.Width())
		p.Copy(results[i].SliceRows(s.Start, s.Start+states.Rows), states)
	}
	return results
}

// EncodeOne is Encode for one sequence without padding.
func (e *Encoder) EncodeOne(p *nn.Pass, ids []int) nn.Matrix {
	s, err := e.Prepare(Input{IDs: ids})
	p.Check(err)
	return e.Encode(p, []Sequence{s})[0]
}

// Embed returns a row for each sequence.
func (e *Encoder) Embed(p *nn.Pass, batch []Sequence, pooling Pooling) nn.Matrix {
	p.Check(e.CheckPooling(pooling))
	out := p.Result(len(batch), e.Width())
	for i, states := range e.States(p, batch) {
		e.Pool(p, out.SliceRows(i, i+1), states, 0, pooling)
	}
	return out
}
