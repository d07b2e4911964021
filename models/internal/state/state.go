// Package state holds what the parts of a model remember of a text. Each kind of state has a file.
package state

import "github.com/heed/heed/paged"

// A State is what one part remembers of one text.
type State interface {
	// Fork returns a state with the same tokens, which then goes its own way.
	Fork() State
	// Truncate keeps the first n tokens or, if it cannot, as many of them as it can, and returns their number.
	Truncate(n int) int
	// Bytes returns its memory, apart from what its [Store] counts.
	Bytes() int64
}

// A Stream is one text: a state for each part that remembers, in the order of the parts.
type Stream []State

// Fork forks every state.
func (s Stream) Fork() Stream {
	fork := make(Stream, len(s))
	for i, state := range s {
		fork[i] = state.Fork()
	}
	return fork
}

// Truncate cuts all states to one length of at most n, and returns it. The rest must be read again.
func (s Stream) Truncate(n int) int {
	for _, state := range s {
		if kept := state.Truncate(n); kept < n {
			return s.Truncate(kept)
		}
	}
	return n
}

// Bytes returns the memory of the states.
func (s Stream) Bytes() (bytes int64) {
	for _, state := range s {
		bytes += state.Bytes()
	}
	return bytes
}

// A Store makes states, and holds what those of many streams share. The zero value is the usual case.
type Store struct {
	Storage  paged.Storage // of keys and values
	MaxBytes int           // of their pages and the recurrent states, or 0 for no limit
	// Rings keeps keys and values in a [Ring], and not in pages.
	Rings bool
	// MemoryLength, if not 0, replaces the length that a part asks of its [Memory].
	MemoryLength int

	pools     []shapedPool
	sequences []*paged.Sequence // of the call in progress

	recurrent     map[*Recurrent]bool // those that have tokens
	spares        []*snapshot
	snapshotBytes int // of those in use
}
