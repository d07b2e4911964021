package nn

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/state"
	"github.com/heed/heed/tensor"
)

// recur calls step for runs of the batch's rows, in order, with the state that they move on.
func (p *Pass) recur(b *Batch, size int, step func(values []float32, from, to int)) {
	p.NoGradient("a recurrent layer")
	states := b.States()
	for i := 0; i < len(b.Lengths) && p.OK(); i++ {
		from, end := b.Bounds[i], b.Bounds[i+1]
		if len(states) == 0 {
			mark := p.Mark()
			if zeros := p.zeros(1, size); p.OK() {
				step(zeros.Data, from, end)
			}
			p.Release(mark)
			continue
		}
		for from < end && p.OK() {
			values, taken, err := states[i].(*state.Recurrent).Advance(end - from)
			if p.Check(err); err == nil {
				step(values, from, from+taken)
			}
			from += taken
		}
	}
}

// alone returns values as the kernels' list of states.
func (b *Batch) alone(values []float32) [][]float32 {
	b.oneState[0] = values
	return b.oneState[:]
}

func (p *Pass) zeros(rows, cols int) Matrix {
	x := p.Scratch(rows, cols)
	clear(x.Data)
	return x
}

// combine sets out to x op y. It has no gradient.
func (p *Pass) combine(out, x Matrix, op kernels.Operator, y Matrix) {
	if p.OK() {
		p.Check(kernels.Combine(out, x, y, op, p.Kernel()))
	}
}

// gate multiplies x by f(gates), in place. It has no gradient.
func (p *Pass) gate(x, gates Matrix, f kernels.Activation) {
	if p.OK() {
		p.Check(kernels.Gated(x, gates, x, f, p.Kernel()))
	}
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
