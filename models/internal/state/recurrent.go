package state

import (
	"math"
	"slices"
)

// A Recurrent is numbers that each token overwrites. They cannot be cut back, so it keeps a few
// earlier copies to go on from, while its store has room for them.
type Recurrent struct {
	store  *Store
	size   int
	held   []*snapshot // by their tokens; the last is the present
	prompt int         // the tokens of the snapshot nearest the end of the last run of several, where callers often return
}

// A snapshot is the numbers after so many tokens. It does not change while forks share it.
type snapshot struct {
	values         []float32
	tokens, owners int
}

const snapshotPeriod, maxSnapshots = 64, 3

// NewRecurrent returns one of so many zeros, which take no memory until it has tokens.
func (s *Store) NewRecurrent(size int) *Recurrent { return &Recurrent{store: s, size: size} }

func (r *Recurrent) tokens() int {
	if len(r.held) == 0 {
		return 0
	}
	return r.held[len(r.held)-1].tokens
}

// Advance returns the numbers, for the caller to move on by the first few of some more tokens.
// It calls again for the rest.
func (r *Recurrent) Advance(more int) (values []float32, taken int, err error) {
	start := r.tokens()
	stop := (start + more - 1) / snapshotPeriod * snapshotPeriod // the last place for a snapshot
	if taken = more; stop > start {
		taken = stop - start
	}
	if more > 1 {
		r.prompt = stop
	}
	keep := start > 0 && stop == start
	if keep {
		r.thin()
		keep = r.store.fits(4 * r.size)
	}
	if keep || start == 0 || r.held[len(r.held)-1].owners > 1 {
		if err := r.store.makeRoom(4 * r.size); err != nil {
			return nil, 0, err
		}
		next := r.store.takeSnapshot(r.size)
		if last := len(r.held) - 1; start == 0 {
			clear(next.values)
		} else if copy(next.values, r.held[last].values); !keep {
			r.drop(last, last+1)
		}
		r.hold(next)
	}
	present := r.held[len(r.held)-1]
	present.tokens = start + taken
	return present.values, taken, nil
}

// thin makes room for the present to become a snapshot. It drops the one that leaves the least gap
// for its age, so that they lie closest near the end of the text.
func (r *Recurrent) thin() {
	if len(r.held) <= maxSnapshots {
		return
	}
	victim, least, before := 0, math.Inf(1), 0
	for i, s := range r.held[:len(r.held)-1] {
		next := r.held[i+1].tokens
		if gap := float64(next-before) / float64(r.tokens()-next+snapshotPeriod); gap < least && s.tokens != r.prompt {
			victim, least = i, gap
		}
		before = s.tokens
	}
	r.drop(victim, victim+1)
}

func (r *Recurrent) hold(s *snapshot) {
	if r.store.recurrent == nil {
		r.store.recurrent = map[*Recurrent]bool{}
	}
	s.owners++
	r.held, r.store.recurrent[r] = append(r.held, s), true
}

func (r *Recurrent) drop(from, to int) {
	for _, s := range r.held[from:to] {
		if s.owners--; s.owners == 0 {
			r.store.spares, r.store.snapshotBytes = append(r.store.spares, s), r.store.snapshotBytes-4*r.size
		}
	}
	if r.held = slices.Delete(r.held, from, to); len(r.held) == 0 {
		delete(r.store.recurrent, r)
	}
}

func (s *Store) takeSnapshot(size int) *snapshot {
	s.snapshotBytes += 4 * size
	if last := len(s.spares) - 1; last >= 0 && len(s.spares[last].values) == size {
		spare := s.spares[last]
		s.spares = slices.Delete(s.spares, last, last+1)
		return spare
	}
	return &snapshot{values: make([]float32, size)}
}

// Fork shares the numbers until either side moves on.
func (r *Recurrent) Fork() State {
	fork := r.store.NewRecurrent(r.size)
	fork.prompt = r.prompt
	for _, s := range r.held {
		fork.hold(s)
	}
	return fork
}

// Truncate goes back to the last snapshot of at most n tokens.
func (r *Recurrent) Truncate(n int) int {
	for r.tokens() > n {
		r.drop(len(r.held)-1, len(r.held))
	}
	return r.tokens()
}

// Bytes returns 0, since the store counts the snapshots.
func (*Recurrent) Bytes() int64 { return 0 }
