package nn

import (
	"fmt"
	"slices"

	"github.com/heed/heed/pool"
)

// A PoolingMixer is PoNet's global, segment and local pooling, in place of attention.
type PoolingMixer struct {
	Heads         int
	Input, Output Projection // the first has the five of [pool.Projections] side by side
	SpecialApart  bool       // [CLS] and [SEP] get the global term alone
	Norms
}

// Projections implements [Part].
func (m *PoolingMixer) Projections() []*Projection { return []*Projection{&m.Input, &m.Output} }

// Forward mixes the tokens of each of the batch's Sequences.
func (m *PoolingMixer) Forward(p *Pass, to Residual, x Matrix, b *Batch) {
	projections, width := p.Project(x, m.Input), x.Cols
	split := func(all Matrix) pool.Projections {
		part := func(n int) Matrix { return Columns(all, n, width) }
		return pool.Projections{Q: part(0), K: part(1), Gate: part(2), Segment: part(3), Local: part(4)}
	}
	mixed := p.Overwriting(split(projections).Q)
	for i := 0; i < len(b.Sequences) && p.OK(); i++ {
		s, out, in := &b.Sequences[i], b.Rows(mixed, i), b.Rows(projections, i)
		opts := pool.MixOptions{Special: s.special, Threads: p.Threads}
		if p.Check(pool.Mix(out, split(in), m.Heads, s.segments, opts)); p.Training() {
			p.OnBackward(func() {
				p.Check(pool.MixBackward(split(p.Gradient(in)), p.Gradient(out), split(in), m.Heads, s.segments, opts))
			})
		}
	}
	to.Add(p, 0, to.Rows(p, mixed), m.Output, AtAttention)
}

// Mixer returns the first part of a stack that mixes by pooling, or else nil.
func (s *Stack) Mixer() *PoolingMixer {
	m, _ := s.Blocks[0][0].(*PoolingMixer)
	return m
}

// The ids of [CLS] and [SEP] in BERT's vocabularies, which PoNet's code takes for granted.
const clsID, sepID = 101, 102

// segment says which tokens of s are pooled together.
func (m *PoolingMixer) segment(s *Sequence, in Tokens) error {
	special := unpadded(*s, in.Special)
	if special == nil {
		special = make([]bool, len(s.IDs))
		for t, id := range s.IDs {
			special[t] = id == clsID || id == sepID
		}
	}
	if m.SpecialApart {
		s.special = special
	}
	if s.segments = unpadded(*s, in.Segments); s.segments == nil {
		s.segments = make([]int, len(s.IDs))
		return pool.SplitAtSpecial(s.segments, special)
	}
	if t := slices.IndexFunc(s.segments, func(id int) bool { return id < 0 }); t >= 0 {
		return fmt.Errorf("segment id %d at position %d is negative", s.segments[t], s.Start+t)
	}
	return nil
}
