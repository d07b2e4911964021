package parallel

import (
	"unsafe"
	"weak"

	"github.com/heed/heed/internal/memory"
)

const cacheLine = memory.Line

// mostKept is the most bytes that a scratch keeps between calls. Every kernel's tasks fit in it
// at the sizes of real models.
const mostKept = 2 << 20

// Scratch is the working memory of a task, or with [Hold] of a whole call.
//
// Memory past mostKept is held only weakly between calls: the next large call finds it again,
// unless the garbage collector has taken it back first.
type Scratch struct {
	memory []byte // in use: either kept or large. Each starts on a cache line.
	used   int

	kept      []byte
	large     weak.Pointer[byte]
	largeSize int
}

var holders = NewLoop[struct{}](nil)

// Hold calls f on the calling goroutine, with a scratch that lasts until f returns.
// It is for memory that all the tasks of a call share.
func Hold(f func(scratch *Scratch)) {
	c := holders.take()
	f(&c.scratch)
	holders.give(c)
}

// Take returns n elements with arbitrary contents, starting on a cache line, until the task ends.
// T must hold no pointers.
func Take[T any](s *Scratch, n int) []T {
	start, size := s.used, n*int(unsafe.Sizeof(*new(T)))
	s.used += (size + cacheLine) &^ (cacheLine - 1)
	if s.used > len(s.memory) {
		// Earlier slices keep the old memory alive. The next task finds room for all of them.
		s.grow(s.used, s.used+min(s.used, 32*mostKept))
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&s.memory[start])), n)
}

// grow finds the needed bytes, and if it must allocate them takes the wanted ones.
func (s *Scratch) grow(needed, wanted int) {
	if needed <= mostKept {
		s.kept = memory.Aligned[byte](min(wanted, mostKept))
		s.memory = s.kept
	} else if first := s.large.Value(); first != nil && needed <= s.largeSize {
		s.memory = unsafe.Slice(first, s.largeSize)
	} else {
		s.memory = memory.Aligned[byte](wanted)
		s.large, s.largeSize = weak.Make(&s.memory[0]), wanted
	}
}

// match gives s as much room as other has, between tasks.
func (s *Scratch) match(other *Scratch) {
	if len(s.kept) < len(other.kept) {
		s.kept = memory.Aligned[byte](len(other.kept))
	}
	if size := len(other.memory); size > max(len(s.memory), mostKept) {
		s.grow(size, size)
	}
}

// release ends a call.
func (s *Scratch) release() { s.memory, s.used = s.kept, 0 }
