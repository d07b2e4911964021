package paged

import (
	"errors"
	"fmt"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/attention"
	"github.com/heed/heed/internal/micro"
)

// A Sequence is the keys and values of one text in one layer. Its pages count against the pool's
// limit until it is freed.
type Sequence struct {
	pool    *Pool // nil once freed
	history attention.History
	listed  bool // in the call that holds the pool's mutex
}

var errFreed = errors.New("it was freed, or does not come from NewSequence")

// NewSequence returns an empty sequence. Each of its queries sees the last window keys, counting
// its own, or with a window of 0 all of them. [Pool.Attend] refuses a negative window.
func (p *Pool) NewSequence(window int) *Sequence {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return &Sequence{pool: p, history: attention.History{Pages: p.tables.take(), Window: window}}
}

// Len returns the number of tokens so far, which is the position of the next.
func (s *Sequence) Len() int { return s.history.Tokens }

// MinLen returns the least length, other than 0, to which s can be cut. It is 0 until a window has
// given pages back, and never more than the length before the last [Pool.Attend] that had tokens for s.
func (s *Sequence) MinLen() int {
	if s.history.Dropped == 0 {
		return 0
	}
	return s.history.Dropped*micro.PageTokens + s.history.Window - 1
}

// Fork returns a sequence with the same tokens and window. It copies no keys or values: the two share
// their pages, and the first to add to a shared, partly filled page gets a copy of that one.
func (s *Sequence) Fork() *Sequence {
	p, fork := s.pool, &Sequence{pool: s.pool, history: s.history}
	if p == nil {
		return fork
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	fork.history.Pages = append(p.tables.take(), s.history.Pages...)
	for _, page := range s.history.Pages {
		page.Owners++
	}
	return fork
}

// Truncate keeps the first n tokens. Unless n is 0, it must lie from [Sequence.MinLen] to
// [Sequence.Len]; otherwise nothing changes.
func (s *Sequence) Truncate(n int) error {
	switch {
	case s.pool == nil:
		return check.Named("truncate sequence", errFreed)
	case n < 0 || n > s.Len():
		return fmt.Errorf("truncate sequence: n is %d, but must lie from 0 to its %d tokens", n, s.Len())
	case n > 0 && n < s.MinLen():
		return fmt.Errorf("truncate sequence: n is %d, but its window has given back keys that any length below %d needs", n, s.MinLen())
	}
	s.pool.mutex.Lock()
	defer s.pool.mutex.Unlock()
	s.cut(n)
	return nil
}

// Free gives the pages back. The sequence is then empty, and Attend and Truncate refuse it.
// Freeing it again does nothing.
func (s *Sequence) Free() {
	p := s.pool
	if p == nil {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if s.cut(0); s.history.Pages != nil {
		p.tables.give(s.history.Pages)
	}
	*s = Sequence{}
}

// The methods below need the pool's mutex.

func (s *Sequence) cut(n int) {
	h := &s.history
	if n == 0 {
		h.Dropped = 0
	}
	kept := s.pagesFor(n)
	s.pool.release(h.Pages[kept:]...)
	h.Pages, h.Tokens = h.Pages[:kept], n
}

// pagesFor returns how many of the table's pages hold the first n tokens.
func (s *Sequence) pagesFor(n int) int {
	return (n+micro.PageTokens-1)/micro.PageTokens - s.history.Dropped
}

// passed returns the pages that the next query does not see.
func (s *Sequence) passed() []*attention.Page {
	h := &s.history
	if h.Window == 0 {
		return nil
	}
	return h.Pages[:max(h.Tokens-h.Window+1, 0)/micro.PageTokens-h.Dropped]
}

func (s *Sequence) dropPassed() {
	if h, passed := &s.history, s.passed(); len(passed) > 0 {
		s.pool.release(passed...)
		h.Pages, h.Dropped = append(h.Pages[:0], h.Pages[len(passed):]...), h.Dropped+len(passed)
	}
}

// open returns the last page if it is partly filled, and else nil.
func (s *Sequence) open() *attention.Page {
	if s.Len()%micro.PageTokens == 0 {
		return nil
	}
	return s.history.Pages[len(s.history.Pages)-1]
}

// grow gives s pages of its own for more tokens.
func (s *Sequence) grow(tokens int) {
	h := &s.history
	if shared := s.open(); shared != nil && shared.Owners > 1 {
		own := s.pool.takePage()
		s.pool.layout.Copy(own, shared, h.Tokens%micro.PageTokens)
		h.Pages[len(h.Pages)-1] = own
		s.pool.release(shared)
	}
	for len(h.Pages) < s.pagesFor(h.Tokens+tokens) {
		h.Pages = append(h.Pages, s.pool.takePage())
	}
}
