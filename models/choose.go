package models

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/tokenizer"
	"github.com/heed/heed/softmax"
	"github.com/heed/heed/tensor"
)

// A Constraint limits what a reply may say. Package grammar makes them.
type Constraint interface {
	// Start returns a matcher for a new reply. Any number of goroutines may call it.
	Start(t *tokenizer.Tokenizer) Matcher
}

// A Matcher follows one reply.
type Matcher interface {
	// Allowed returns the tokens that may come next, with token i as bit i%64 of word i/64, and whether the reply may end here.
	Allowed() (mask []uint64, complete bool, err error)
	// Accept moves past an allowed token.
	Accept(id int)
}

// An Alternative is a token and its log-probability.
type Alternative struct {
	ID      int
	LogProb float32
}

// LogProbs are the model's own log-probabilities at one step, before any bias, penalty, constraint or temperature.
type LogProbs struct {
	LogProb float32       // of the token that was chosen
	Top     []Alternative // the likeliest first
}

// Sampling returns what the model's generation settings recommend. It is the zero value unless they set do_sample.
func (m *Model) Sampling() softmax.Sampling { return m.net.Rules.Sampling }

func (m *Model) checkChoosing(w Writing) error {
	infinite := func(x float32) bool { return !(math.Abs(float64(x)) <= math.MaxFloat32) }
	for id, bias := range w.LogitBias {
		if id < 0 || id >= m.net.VocabSize() || infinite(max(bias, 0)) {
			return fmt.Errorf("the logit bias of token %d is %v, but needs an id below %d and a number", id, bias, m.net.VocabSize())
		}
	}
	switch _, err := m.Tokenizer(); {
	case infinite(w.PresencePenalty) || infinite(w.FrequencyPenalty):
		return errors.New("options PresencePenalty and FrequencyPenalty must be finite")
	case w.Alternatives < 0 || w.Alternatives > 0 && !w.LogProbs:
		return fmt.Errorf("option Alternatives is %d, but must be 0 or, with LogProbs, more", w.Alternatives)
	case w.Constraint != nil && err != nil:
		return fmt.Errorf("option Constraint needs a tokenizer: %w", err)
	}
	return nil
}

// choose picks the next token. It changes only the logits.
func (s *Stream) choose(logits []float32, threads int) (token Token, err error) {
	w, sampling := &s.writing, s.writing.Sampling
	sampling.Threads = cmp.Or(sampling.Threads, threads)
	var logProbs []float32
	if w.LogProbs {
		if logProbs, token.LogProbs, err = s.logProbs(logits); err != nil {
			return token, err
		}
	}
	s.bias(logits)
	s.cache.model.net.Rules.Apply(logits, s.text.IDs, s.reply.tokens, s.limit())
	if w.Constraint != nil {
		if err := s.constrain(logits); err != nil {
			return token, err
		}
	}
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], w.Seed)
	binary.LittleEndian.PutUint64(seed[8:], uint64(s.Len()))
	s.cache.random.Seed(seed)
	token.ID, err = softmax.Sample(logits, s.text.IDs, &s.cache.random, sampling)
	if err == nil && w.LogProbs {
		token.LogProbs.LogProb = logProbs[token.ID]
	}
	return token, err
}

// spare returns a row as long as the logits, which lasts until the next call.
func (c *Cache) spare(n int) []float32 {
	c.row = slices.Grow(c.row[:0], n)[:n]
	return c.row
}

func (s *Stream) logProbs(logits []float32) (all []float32, own *LogProbs, err error) {
	n := len(logits)
	all, own = s.cache.spare(n), new(LogProbs)
	best := make([]int, min(s.writing.Alternatives, n))
	err = softmax.LogRows(tensor.RowMajor(all, 1, n), tensor.RowMajor(logits, 1, n), softmax.Options{Threads: 1})
	if err == nil && len(best) > 0 {
		err = kernels.TopK(best, logits, kernels.Options{Threads: 1})
	}
	for _, id := range best {
		own.Top = append(own.Top, Alternative{id, all[id]})
	}
	return all, own, err
}

func (s *Stream) bias(logits []float32) {
	w := &s.writing
	for id, bias := range w.LogitBias {
		logits[id] += bias
	}
	for id, count := range s.reply.counts {
		logits[id] -= w.PresencePenalty + float32(float32(count)*w.FrequencyPenalty)
	}
}

var bannedWord = slices.Repeat([]float32{float32(math.Inf(-1))}, 64)

// constrain bans what the constraint does not allow, and the end tokens until the reply is complete.
func (s *Stream) constrain(logits []float32) error {
	if s.reply.matcher == nil {
		s.reply.matcher = s.writing.Constraint.Start(s.cache.model.tokenizer.value.Target())
	}
	mask, complete, err := s.reply.matcher.Allowed()
	if err != nil {
		return err
	}
	var ends []Alternative
	for _, id := range s.writing.End {
		if 0 <= id && id < len(logits) {
			ends = append(ends, Alternative{id, logits[id]})
		}
	}
	for at := 0; at < len(logits); at += 64 {
		if at/64 >= len(mask) || mask[at/64] == 0 {
			copy(logits[at:], bannedWord)
			continue
		}
		for word := ^mask[at/64]; word != 0 && at+bits.TrailingZeros64(word) < len(logits); word &= word - 1 {
			logits[at+bits.TrailingZeros64(word)] = bannedWord[0]
		}
	}
	for _, end := range ends {
		if logits[end.ID] = bannedWord[0]; complete {
			logits[end.ID] = end.LogProb
		}
	}
	return nil
}

// record tells the penalties and the constraint of a token. It reports whether the constraint is met, and allows nothing more.
func (s *Stream) record(id int) (finished bool) {
	w, r := &s.writing, &s.reply
	if w.PresencePenalty != 0 || w.FrequencyPenalty != 0 {
		if r.counts == nil {
			r.counts = map[int]int{}
		}
		r.counts[id]++
	}
	if r.matcher == nil || slices.Contains(w.End, id) {
		return false
	}
	r.matcher.Accept(id)
	mask, complete, err := r.matcher.Allowed() // an error comes back at the next step
	return err == nil && complete && !slices.ContainsFunc(mask, func(word uint64) bool { return word != 0 })
}
