package state

import (
	"fmt"
	"slices"

	"github.com/heed/heed/paged"
)

// Bytes returns the memory of the pages and the recurrent states in use.
func (s *Store) Bytes() int {
	bytes := s.snapshotBytes
	for _, pool := range s.pools {
		bytes += pool.Bytes()
	}
	return bytes
}

func (s *Store) fits(more int) bool { return s.MaxBytes == 0 || more <= s.MaxBytes-s.Bytes() }

// makeRoom gives up earlier snapshots, which only save time, if more bytes do not fit otherwise.
func (s *Store) makeRoom(more int) error {
	defer s.freeSpares()
	if s.fits(more) {
		return nil
	}
	for r := range s.recurrent {
		r.drop(0, len(r.held)-1)
	}
	if !s.fits(more) {
		return fmt.Errorf("%w: the call needs at least %d bytes, but MaxBytes is %d", paged.ErrFull, s.Bytes()+more, s.MaxBytes)
	}
	return nil
}

// freeSpares lets go of the unused snapshots whose room the pages have taken.
func (s *Store) freeSpares() {
	for n := len(s.spares); n > 0 && !s.fits(4*n*len(s.spares[n-1].values)); n-- {
		s.spares = slices.Delete(s.spares, n-1, n)
	}
}
