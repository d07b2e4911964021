package decoder

import (
	"slices"

	"github.com/heed/heed/paged"
)

// A Stream is a text in a [Cache]. Its ids may run ahead of what the layers have read.
//
// A token's keys and values do not depend on when it is read, so whatever the cache cannot take back
// it can forget and read again.
type Stream struct {
	IDs    []int
	Source Source // of a translation

	cache     *Cache
	read      int
	sequences []*paged.Sequence // of each block
	last      []float32         // the final state of the last token read, or empty if that has been cut back to
}

// NewStream returns an empty text.
func (c *Cache) NewStream() *Stream {
	s := &Stream{cache: c}
	for _, b := range c.decoder.Blocks {
		s.sequences = append(s.sequences, c.pool.NewSequence(b.Attention.Window))
	}
	return s
}

// Fork returns a copy of s that shares its pages.
func (s *Stream) Fork() *Stream {
	fork := &Stream{IDs: slices.Clone(s.IDs), Source: s.Source, cache: s.cache, read: s.read, last: slices.Clone(s.last)}
	for _, sequence := range s.sequences {
		fork.sequences = append(fork.sequences, sequence.Fork())
	}
	return fork
}

// Truncate keeps the first n tokens, which must be one or more.
func (s *Stream) Truncate(n int) {
	if s.IDs = s.IDs[:n]; s.read > n || s.read == n && len(s.last) == 0 {
		s.unread(n - 1) // the last one's final state is gone
		s.last = s.last[:0]
	}
}

// unread takes the sequences back to n tokens, or to none if a window has passed those that it would need.
func (s *Stream) unread(n int) {
	s.read = n
	for _, sequence := range s.sequences {
		if n < sequence.MinLen() {
			s.read = 0
		}
	}
	for _, sequence := range s.sequences {
		_ = sequence.Truncate(s.read) // that is within its reach
	}
}

// Free gives back the pages. The ids stay, to be read again.
func (s *Stream) Free() { s.unread(0) }
