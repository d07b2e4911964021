package decoder

import (
	"cmp"
	"math"
	"slices"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/tensor"
)

// A Search is a beam search, as transformers does it.
type Search struct {
	Width, MaxNew int
	LengthPenalty float64
	End           []int // all the tokens that end a text
}

// A Hypothesis is a finished beam: its new tokens, and their log-probability over a power of their number.
type Hypothesis struct {
	IDs   []int
	Score float32
}

type search struct {
	Search
	rules    *Rules
	prompt   int
	beams    []*Stream
	sums     []float32    // of each beam's log-probabilities, best first
	finished []Hypothesis // best first
}

// Search returns the best continuations of a stream that it finds, best first. It frees the stream.
func (c *Cache) Search(p *nn.Pass, start *Stream, settings Search) []Hypothesis {
	s := search{Search: settings, rules: c.rules, prompt: len(start.IDs), beams: []*Stream{start}, sums: []float32{0}}
	for written := 0; p.OK() && len(s.beams) > 0 && s.canImprove(written); written++ {
		mark := p.Mark()
		scores := p.Scratch(len(s.beams), c.model.VocabSize())
		c.Next(p, scores, s.beams)
		s.score(p, scores, written)
		if best := s.candidates(p, scores); p.OK() {
			s.advance(scores, best, written+1)
		}
		p.Release(mark)
	}
	for _, beam := range s.beams {
		beam.Free()
	}
	return s.finished
}

// score turns logits into the log-probability of each beam with each token after it.
func (s *search) score(p *nn.Pass, scores nn.Matrix, written int) {
	p.LogSoftmax(scores)
	for i := 0; i < len(s.beams) && p.OK(); i++ {
		s.rules.Apply(scores.Row(i), s.beams[i].IDs, written, s.MaxNew)
		penalise(scores.Row(i), s.beams[i].IDs, s.rules.RepetitionPenalty)
	}
	if s.rules.Renormalize {
		p.LogSoftmax(scores)
	}
	p.Add(scores, tensor.RowMajor(s.sums, len(s.sums), 1))
}

// penalise is the sampler's repetition penalty, which beams have on their log-probabilities.
func penalise(scores []float32, text []int, penalty float32) {
	if penalty == 1 {
		return
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(text))) {
		if scores[id] < 0 {
			scores[id] *= penalty
		} else {
			scores[id] /= penalty
		}
	}
}

// candidates returns enough of the best scores' indices that a whole width of them does not end a text.
func (s *search) candidates(p *nn.Pass, scores nn.Matrix) []int {
	best := make([]int, min(max(2, 1+len(s.End))*s.Width, len(scores.Data)))
	p.Check(kernels.TopK(best, scores.Data, p.Kernel()))
	return best
}

func (s *search) advance(scores nn.Matrix, best []int, written int) {
	parents := s.beams
	s.beams, s.sums = nil, nil
	for rank, index := range best {
		parent, id, sum := parents[index/scores.Cols], index%scores.Cols, scores.Data[index]
		switch ends := written == s.MaxNew || slices.Contains(s.End, id); {
		case sum == banned:
		case ends && rank < s.Width:
			s.finished = append(s.finished, Hypothesis{append(slices.Clone(parent.IDs[s.prompt:]), id), s.normalised(sum, written)})
		case !ends && len(s.beams) < s.Width:
			beam := parent.Fork()
			beam.IDs = append(beam.IDs, id)
			s.beams, s.sums = append(s.beams, beam), append(s.sums, sum)
		}
	}
	for _, parent := range parents {
		parent.Free()
	}
	slices.SortStableFunc(s.finished, func(a, b Hypothesis) int { return cmp.Compare(b.Score, a.Score) })
	s.finished = s.finished[:min(len(s.finished), s.Width)]
}

func (s *search) normalised(sum float32, length int) float32 {
	return float32(float64(sum) / math.Pow(float64(length), s.LengthPenalty))
}

func (s *search) canImprove(written int) bool {
	if len(s.finished) < s.Width {
		return true
	}
	if s.rules.Stopping == StopNever && s.LengthPenalty > 0 {
		written = s.MaxNew
	}
	return s.rules.Stopping != StopEarly && s.normalised(s.sums[0], written) > s.finished[s.Width-1].Score
}
