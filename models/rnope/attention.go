package rnope

import (
	"fmt"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/state"
	"github.com/heed/heed/swa"
	"github.com/heed/heed/tensor"
)

// AttentionWeights is like Feed, and returns for each layer the probability that each of the new
// tokens gives to each position of the text, as [1, head, new token, position].
func (s *State) AttentionWeights(ids []int, opts Options) ([]tensor.View[float32], error) {
	blocks, p := s.model.net.Blocks, s.text.Begin(ids, opts)
	heads := blocks[0][0].(*nn.Attention).Heads
	start, length := s.Len(), s.Len()+len(ids)
	all := tensor.HeadMajor(p.Result(len(blocks)*heads*len(ids), length).Data, len(blocks), heads, len(ids), length)
	weights := make([]tensor.View[float32], len(blocks))
	for i := range weights {
		weights[i] = all.SliceBatch(i, i+1)
	}
	err := s.observe(p, ids, func(i int, ring *state.Ring, q, k tensor.View[float32], opts swa.AttendOptions) {
		first := ring.Len()
		out := weights[i].SliceTokens(first-start, first-start+q.Tokens)
		out.Dim = first + q.Tokens // later positions keep their zeros
		p.Check(ring.Weights(out, q, k, nil, opts))
	})
	if err != nil {
		return nil, err
	}
	return weights, nil
}

// Mass is the share of attention that goes to each of some spans of a text, averaged over queries,
// heads and the layers of one type. It is nil for a type that the model lacks.
type Mass struct {
	Windowed, Full []float64
}

// AttentionMass is like Feed, and returns how much of the question's attention goes to each span of
// positions, as the paper measures it for a needle in a long text. Spans may overlap, and may reach
// into the question. No weights are held, so the text can be of any length.
func (s *State) AttentionMass(question []int, spans []kernels.Span, opts Options) (Mass, error) {
	p := s.text.Begin(question, opts)
	p.Check(checkSpans(spans, s.Len(), len(question)))
	var windowed, full meanRow
	clipped := make([]kernels.Span, len(spans))
	err := s.observe(p, question, func(_ int, ring *state.Ring, q, k tensor.View[float32], opts swa.AttendOptions) {
		first := ring.Len()
		defer p.Release(p.Mark())
		for j, span := range spans {
			clipped[j] = kernels.Span{Start: min(span.Start, first+q.Tokens), End: min(span.End, first+q.Tokens)}
		}
		rows := p.Scratch(q.Heads*q.Tokens, len(spans))
		p.Check(ring.Mass(tensor.HeadMajor(rows.Data, 1, q.Heads, q.Tokens, len(spans)), q, k, nil, clipped, opts))
		if ring.Window > 0 {
			windowed.add(rows)
		} else {
			full.add(rows)
		}
	})
	if err != nil {
		return Mass{}, err
	}
	return Mass{Windowed: windowed.mean, Full: full.mean}, nil
}

func checkSpans(spans []kernels.Span, text, question int) error {
	if question == 0 {
		return fmt.Errorf("the question has no tokens whose attention could go to the %d spans", len(spans))
	}
	for i, span := range spans {
		if span.Start < 0 || span.End < span.Start || span.End > text+question {
			return fmt.Errorf("spans[%d] runs from %d to %d, but must lie in order within the %d tokens", i, span.Start, span.End, text+question)
		}
	}
	return nil
}

// observe feeds ids with a probe in place.
func (s *State) observe(p *nn.Pass, ids []int, probe func(layer int, ring *state.Ring, q, k tensor.View[float32], opts swa.AttendOptions)) error {
	start := s.Len()
	for layer, own := range s.text.States {
		ring := own.(*state.Ring)
		ring.Probe = func(q, k tensor.View[float32], opts swa.AttendOptions) {
			if ring.Len() >= start { // and not an earlier token that is read again
				probe(layer, ring, q, k, opts)
			}
		}
		defer func() { ring.Probe = nil }()
	}
	return s.text.Read(p, ids, nil)
}

// A meanRow is the running mean of the rows added to it.
type meanRow struct {
	mean []float64
	rows float64
}

func (a *meanRow) add(x nn.Matrix) {
	if a.mean == nil {
		a.mean = make([]float64, x.Cols)
	}
	for r := range x.Rows {
		a.rows++
		for c, value := range x.Row(r) {
			a.mean[c] += (float64(value) - a.mean[c]) / a.rows
		}
	}
}
