package nn

import (
	"iter"
	"math"
)

// groupRows is how many tokens are enough to keep the kernels busy.
const groupRows = 2 * BandRows

// fill takes sequences from the start of a batch, up to so many tokens.
func (b *Batch) fill(batch []Sequence, tokens int, padding *Padding) {
	b.Reset()
	for i := range batch {
		s, first := &batch[i], len(b.IDs)
		if i > 0 && first+len(s.IDs) > tokens {
			break
		}
		b.Add(s.IDs, s.before, s.before+len(s.IDs))
		if padding != nil {
			padding.renumber(b.Positions[first:], s)
		}
		b.Types = append(b.Types, s.types...)
		b.Types = append(b.Types, make([]int, len(b.IDs)-len(b.Types))...)
		b.Sequences = batch[:i+1]
	}
}

// States yields the index and last hidden states of each sequence, until the pass fails. The states
// last only until the next turn, so that the work buffers do not grow with the batch.
func (s *Stack) States(p *Pass, batch []Sequence) iter.Seq2[int, Matrix] {
	return func(yield func(int, Matrix) bool) {
		b := new(Batch)
		for done := 0; done < len(batch) && p.OK(); done += len(b.Sequences) {
			mark := p.Mark()
			b.fill(batch[done:], groupRows, s.Embeddings().Padding)
			x := s.Read(p, b)
			for i := range b.Sequences {
				if !p.OK() || !yield(done+i, b.Rows(x, i)) {
					return
				}
			}
			p.Release(mark)
		}
	}
}

// Together returns the last hidden states of all the sequences, end to end, and the bounds of each.
func (s *Stack) Together(p *Pass, batch []Sequence) (states Matrix, bounds []int) {
	b := new(Batch)
	b.fill(batch, math.MaxInt, s.Embeddings().Padding)
	return s.Read(p, b), b.Bounds
}

// Firsts is like Together, but returns only the state of each sequence's first token.
func (s *Stack) Firsts(p *Pass, batch []Sequence) Matrix {
	b := new(Batch)
	b.fill(batch, math.MaxInt, s.Embeddings().Padding)
	b.Wanted = b.Bounds[:len(batch)]
	return s.Read(p, b)
}

// Encode returns the last hidden states of each sequence, with rows of zeros for its padding.
func (s *Stack) Encode(p *Pass, batch []Sequence) []Matrix {
	results := make([]Matrix, len(batch))
	for i, states := range s.States(p, batch) {
		start := batch[i].Start
		results[i] = p.Result(batch[i].Padded, s.Width())
		p.Copy(results[i].SliceRows(start, start+states.Rows), states)
	}
	return results
}

// EncodeOne is Encode for one sequence without padding.
func (s *Stack) EncodeOne(p *Pass, ids []int) Matrix {
	sequence, err := s.Prepare(Tokens{IDs: ids})
	p.Check(err)
	return s.Encode(p, []Sequence{sequence})[0]
}

// Embed returns a row for each sequence.
func (m *Model) Embed(p *Pass, batch []Sequence, pooling Pooling) Matrix {
	p.Check(m.CheckPooling(pooling))
	out := p.Result(len(batch), m.Width())
	for i, states := range m.States(p, batch) {
		m.Pool(p, out.SliceRows(i, i+1), states, 0, pooling)
	}
	return out
}
