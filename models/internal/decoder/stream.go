package decoder

import (
	"slices"

	"github.com/heed/heed/models/internal/state"
)

// A Stream is a text in a [Cache]. Its ids may run ahead of what the layers have read.
//
// A token's states do not depend on when it is read, so whatever they cannot take back they can
// forget and read again.
type Stream struct {
	IDs    []int
	States state.Stream

	read int
	last []float32 // the final state of the last token read, or empty if that has been cut back to
	long bool      // it was read as a text of more than the rules' ShortLength
}

// NewStream returns an empty text.
func (c *Cache) NewStream() *Stream { return &Stream{States: c.empty.Fork()} }

// Fork returns a copy of s that shares its pages.
func (s *Stream) Fork() *Stream {
	return &Stream{IDs: slices.Clone(s.IDs), States: s.States.Fork(), read: s.read, last: slices.Clone(s.last), long: s.long}
}

// Truncate keeps the first n tokens, which must be one or more.
func (s *Stream) Truncate(n int) {
	if s.IDs = s.IDs[:n]; s.read > n || s.read == n && len(s.last) == 0 {
		s.unread(n - 1) // the last one's final state is gone
		s.last = s.last[:0]
	}
}

// unread takes the states back to n tokens, or as near before that as they can go.
func (s *Stream) unread(n int) {
	if kept := s.States.Truncate(n); kept != s.read {
		s.read, s.last = kept, s.last[:0]
	}
}

// Free gives back the pages. The ids stay, to be read again.
func (s *Stream) Free() { s.unread(0) }
