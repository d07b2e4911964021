package paged

import (
	"context"
	"errors"
	"fmt"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/attention"
	"github.com/heed/heed/tensor"
)

// Options adjusts [Pool.Attend]. The fields mean what they do in kernels.AttentionOptions.
type Options struct {
	// Scale multiplies the products of queries and keys. Left at zero, it is 1/√dim.
	Scale float32
	// Softcap, if not zero, turns each scaled product s into Softcap·tanh(s/Softcap).
	Softcap float32
	// ALiBi holds a slope for each query head.
	ALiBi []float32
	// DistanceBias holds a table for each query head, with the query's own position in the middle.
	DistanceBias []float32
	// Sinks holds a score for each query head that takes part in the softmax, but has no value.
	Sinks []float32
	// LogSumExp, if not nil, receives ln Σ exp(score) for each [head, token].
	LogSumExp []float32

	// Context, if not nil, can cancel the call, which then returns an error that wraps the context's.
	// Its outputs are unspecified, and each sequence has the tokens that it had before.
	Context context.Context
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// Attend appends keys and values to sequences, and has each new token attend to those before it and
// to itself, as the pool stores them. The shapes, as [batch, head, token, dim] with any strides, are
//
//	q    [1, H, tokens, Dim]           k  [1, KVHeads, tokens, Dim]
//	out  [1, H, tokens, ValueDim]      v  [1, KVHeads, tokens, ValueDim]
//
// where KVHeads divides H. Sequence i gets the tokens from bounds[i] up to bounds[i+1], so a prompt
// of 3 tokens beside a single token is {0, 3, 4}. No sequence may be listed twice. If H is 0, the
// call only appends.
//
// The pages that a window has passed go back to the pool as its sequence's next call starts, so
// [Sequence.Truncate] can always undo the last one. A refused call, as for [ErrFull], changes nothing.
func (p *Pool) Attend(out, q, k, v tensor.View[float32], sequences []*Sequence, bounds []int, opts Options) error {
	problem := attention.Problem{
		Out: out, Q: q, Scale: opts.Scale, Softcap: opts.Softcap, ALiBi: opts.ALiBi, Sinks: opts.Sinks, DistanceBias: opts.DistanceBias,
		LogSumExp: opts.LogSumExp, Context: opts.Context, Threads: opts.Threads,
	}
	return check.Named("paged attention", p.attend(&problem, &k, &v, batch{sequences, bounds}))
}

func (p *Pool) attend(problem *attention.Problem, k, v *tensor.View[float32], b batch) error {
	if p == nil || p.maxPages == 0 {
		return errors.New("the pool does not come from NewPool")
	}
	if len(b.bounds) != len(b.sequences)+1 {
		return fmt.Errorf("bounds has %d elements, but needs %d for %d sequences", len(b.bounds), len(b.sequences)+1, len(b.sequences))
	}
	if err := problem.CheckPaged(&p.layout, k, v, b.bounds); err != nil {
		return err
	}
	histories, err := p.reserve(b)
	if err != nil {
		return err
	}
	err = problem.RunPaged(k, v, histories)

	p.mutex.Lock()
	defer p.mutex.Unlock()
	for s, tokens := range b.growing {
		if err == nil {
			s.history.Tokens += tokens
		} else {
			s.cut(s.Len())
		}
	}
	clear(histories)
	p.lists.give(histories[:0])
	return err
}

// A batch is the sequences of one call.
type batch struct {
	sequences []*Sequence
	bounds    []int
}

// growing yields each sequence that gets tokens, and how many.
func (b batch) growing(yield func(*Sequence, int) bool) {
	for i, s := range b.sequences {
		if tokens := b.bounds[i+1] - b.bounds[i]; tokens > 0 && !yield(s, tokens) {
			return
		}
	}
}

// reserve gives every sequence the pages that it needs, or else changes nothing.
func (p *Pool) reserve(b batch) ([]*attention.History, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if err := b.check(p); err != nil {
		return nil, err
	}
	if more, left := b.morePages(), p.maxPages-p.usedPages; more > left {
		return nil, fmt.Errorf("%w: the call needs %d more pages of %d bytes, but MaxBytes leaves room for %d", ErrFull, more, p.layout.Bytes(), left)
	}
	for s := range b.growing {
		s.dropPassed()
	}
	for s, tokens := range b.growing {
		s.grow(tokens)
	}
	histories := p.lists.take()
	for _, s := range b.sequences {
		histories = append(histories, &s.history)
	}
	return histories, nil
}

func (b batch) check(p *Pool) error {
	checked := 0
	defer func() {
		for _, s := range b.sequences[:checked] {
			s.listed = false
		}
	}()
	for i, s := range b.sequences {
		switch {
		case s == nil:
			return fmt.Errorf("sequences[%d] is nil", i)
		case s.pool == nil:
			return fmt.Errorf("sequences[%d]: %w", i, errFreed)
		case s.pool != p:
			return fmt.Errorf("sequences[%d] belongs to another pool", i)
		case s.listed:
			return fmt.Errorf("sequences[%d] is listed twice; give all its tokens in one run", i)
		case s.history.Window < 0:
			return fmt.Errorf("sequences[%d] has the window %d, but must have 0 (for none) or more", i, s.history.Window)
		case b.bounds[i+1]-b.bounds[i] > attention.MaxTokens-s.Len():
			return fmt.Errorf("sequences[%d] would pass the limit of %d tokens", i, attention.MaxTokens)
		}
		s.listed = true
		checked++
	}
	return nil
}

// morePages returns by how many pages the call raises the pool's use. It gives up the shares that
// the call would, in the same order, and then takes them again.
func (b batch) morePages() (more int) {
	for s := range b.growing {
		for _, page := range s.passed() {
			if page.Owners--; page.Owners == 0 {
				more--
			}
		}
	}
	for s, tokens := range b.growing {
		more += s.pagesFor(s.Len()+tokens) - len(s.history.Pages)
		if page := s.open(); page != nil {
			if page.Owners--; page.Owners > 0 {
				more++
			}
		}
	}
	for s := range b.growing {
		for _, page := range s.passed() {
			page.Owners++
		}
		if page := s.open(); page != nil {
			page.Owners++
		}
	}
	return more
}
