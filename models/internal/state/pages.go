package state

import (
	"github.com/heed/heed/paged"
	"github.com/heed/heed/swa"
	"github.com/heed/heed/tensor"
)

// pages are keys and values in a store's pool, where forks share them.
type pages struct {
	sequence *paged.Sequence
	pool     *paged.Pool
}

// A shapedPool serves the layers with one shape of heads.
type shapedPool struct {
	*paged.Pool
	heads, headSize int
}

func (p pages) Fork() State { return pages{p.sequence.Fork(), p.pool} }

func (p pages) Truncate(n int) int {
	if n < p.sequence.MinLen() { // the window has passed keys that the next token would need
		n = 0
	}
	_ = p.sequence.Truncate(n) // that is within its reach
	return n
}

func (pages) Bytes() int64 { return 0 }

// NewKeyValues returns the state of causal attention, whose queries see the last window keys, or at 0 all.
func (s *Store) NewKeyValues(heads, headSize, window int) (state State, err error) {
	if s.Rings {
		// The spare token is for taking back a cancelled step of generation.
		return newRing(s.Storage, swa.CacheConfig{KVHeads: heads, Dim: headSize, Window: window, Spare: 1})
	}
	for _, pool := range s.pools {
		if pool.heads == heads && pool.headSize == headSize {
			return pages{pool.NewSequence(window), pool.Pool}, nil
		}
	}
	pool, err := paged.NewPool(paged.Config{KVHeads: heads, Dim: headSize, Storage: s.Storage, MaxBytes: s.MaxBytes})
	if err != nil {
		return nil, err
	}
	s.pools = append(s.pools, shapedPool{pool, heads, headSize})
	return pages{pool.NewSequence(window), pool}, nil
}

// Attend is [paged.Pool.Attend] for states from [Store.NewKeyValues]. After an error, the caller cuts them back.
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
	if err := states[0].(pages).pool.Attend(out, q, k, v, s.sequences, bounds, opts); err != nil {
		return err
	}
	return s.makeRoom(0) // a pool knows only its own share
}
