package nn

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/state"
)

// ShortConv is LFM2's Output(c ⊙ Conv(b ⊙ v)).
type ShortConv struct {
	Input, Output Projection // b, c and v lie side by side
	Conv          CausalConv
	Norms
}

// Projections implements [Part].
func (s *ShortConv) Projections() []*Projection { return []*Projection{&s.Input, &s.Output} }

// NewState implements [Stateful].
func (s *ShortConv) NewState(store *state.Store) (state.State, error) {
	return store.NewRecurrent(s.Conv.stateSize()), nil
}

// Forward implements [Part].
func (s *ShortConv) Forward(p *Pass, to Residual, x Matrix, b *Batch) {
	all, out := p.Project(x, s.Input), p.Scratch(x.Rows, x.Cols)
	if !p.OK() {
		return
	}
	v := Columns(all, 2, x.Cols)
	p.combine(v, v, kernels.Times, Columns(all, 0, x.Cols))
	p.recur(b, s.Conv.stateSize(), func(values []float32, from, to int) {
		s.Conv.apply(p, out.SliceRows(from, to), v.SliceRows(from, to), b.alone(values))
	})
	p.combine(out, out, kernels.Times, Columns(all, 1, x.Cols))
	to.Add(p, 0, to.Rows(p, out), s.Output, AtAttention)
}
