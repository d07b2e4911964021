package nn

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/state"
	"github.com/heed/heed/tensor"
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

// A CausalConv convolves each channel with its last few tokens.
type CausalConv struct {
	Taps       Matrix // a row for each, the oldest first
	Bias       []float32
	Activation kernels.Activation
}

// MaxTaps is the kernel's limit.
const MaxTaps = 64

// LoadCausalConv reads name.weight and name.bias of a depthwise Conv1d.
func LoadCausalConv(s checkpoint.Scope, name string, channels, taps int, bias bool) (c CausalConv) {
	stored := s.Floats(name+".weight", channels, 1, taps)
	if bias {
		c.Bias = s.Floats(name+".bias", channels)
	}
	if stored != nil {
		c.Taps = tensor.RowMajor(make([]float32, len(stored)), taps, channels)
		for i, weight := range stored {
			c.Taps.Row(i % taps)[i/taps] = weight
		}
	}
	return c
}

func (c *CausalConv) stateSize() int { return (c.Taps.Rows - 1) * c.Taps.Cols }

func (c *CausalConv) apply(p *Pass, out, x Matrix, states [][]float32) {
	p.Check(kernels.CausalConv(out, x, c.Taps, states, kernels.CausalConvOptions{Bias: c.Bias, Activation: c.Activation, Threads: p.Threads}))
}
