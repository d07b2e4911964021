package state

import (
	"github.com/heed/heed/paged"
	"github.com/heed/heed/swa"
	"github.com/heed/heed/tensor"
)

// pages are keys and values in a store's pool, where forks share them.
type pages struct{ sequence *paged.Sequence }

func (p pages) Fork() State { return pages{p.sequence.Fork()} }

func (p pages) Truncate(n int) int {
	if n < p.sequence.MinLen() { // the window has passed keys that the next token would need
		n = 0
	}
	_ = p.sequence.Truncate(n) // that is within its reach
	return n
}

func (pages) Bytes() int64 { return 0 }

// NewKeyValues returns the state of causal attention, whose queries see the last window keys, or at 0 all.
// The first call sets the shape of the store's pages.
func (s *Store) NewKeyValues(heads, headSize, window int) (state State, err error) {
	if s.Rings {
		// The spare token is for taking back a cancelled step of generation.
		return newRing(s.Storage, swa.CacheConfig{KVHeads: heads, Dim: headSize, Window: window, Spare: 1})
	}
	if s.pool == nil {
		s.pool, err = paged.NewPool(paged.Config{KVHeads: heads, Dim: headSize, Storage: s.Storage, MaxBytes: s.MaxBytes})
	}
	if err != nil {
		return nil, err
	}
	return pages{s.pool.NewSequence(window)}, nil
}

// Bytes returns the memory of the pages in use.
func (s *Store) Bytes() int {
	if s.pool == nil {
		return 0
	}
	return s.pool.Bytes()
}

// Attend is [paged.Pool.Attend] for states from [Store.NewKeyValues].
func (s *Store) Attend(out, q, k, v tensor.View[float32], states []State, bounds []int, opts paged.Options) (err error) {
	if s.Rings {
		for i := 0; i < len(states) && err == nil; i++ {
			own := func(x tensor.View[float32]) tensor.View[float32] { return x.SliceTokens(bounds[i], bounds[i+1]) }
			err = states[i].(*Ring).attend(own(out), own(q), own(k), own(v), opts)
		}
		return err
	}
	s.sequences = s.sequences[:0]
	for _, state := range states {
		s.sequences = append(s.sequences, state.(pages).sequence)
	}
	return s.pool.Attend(out, q, k, v, s.sequences, bounds, opts)
}
