package nn

import (
	"slices"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
)

// An adapter is LoRA's change to the outputs of a [Linear] from first on.
type adapter struct {
	*checkpoint.LowRank
	first int
}

func loadAdapters(s checkpoint.Scope, inputs int, layers []checkpoint.Part) (adapters []adapter) {
	first := 0
	for _, part := range layers {
		if change := s.LowRank(part.Name, part.Rows, inputs); change != nil {
			adapters = append(adapters, adapter{change, first})
		}
		first += part.Rows
	}
	return adapters
}

// LoadAlternating reads a layer without a bias by [checkpoint.Scope.Alternating].
func LoadAlternating(s checkpoint.Scope, name string, outputs, inputs, turn int) Linear {
	l := Linear{Weights: []*kernels.Weights{s.Alternating(name+".weight", outputs, inputs, turn)}}
	if change := s.AlternatingLowRank(name, outputs, inputs, turn); change != nil {
		l.adapters = []adapter{{LowRank: change}}
	}
	return l
}

// Adapted reports whether l's Weights alone give a wrong result.
func (l Linear) Adapted() bool { return l.adapters != nil }

// Beside returns a layer with the outputs of l and then of other. Their biases are joined too, so both or neither must have one.
func (l Linear) Beside(other Linear) Linear {
	for _, a := range other.adapters {
		l.adapters = append(slices.Clip(l.adapters), adapter{a.LowRank, l.Outputs() + a.first})
	}
	l.Weights, l.Bias = slices.Concat(l.Weights, other.Weights), slices.Concat(l.Bias, other.Bias)
	return l
}

// applyAdapted adds the adapters' results before the activation.
func (l Linear) applyAdapted(p *Pass, out, x Matrix, add bool) {
	defer p.Release(p.Mark())
	if add && l.Activation != kernels.Identity {
		p.Add(out, p.Project(x, l))
		return
	}
	Linear{Weights: l.Weights, Bias: l.Bias}.Apply(p, out, x, add)
	if p.Training() && p.Tape.changes(x) { // one copy serves all the adapters
		steady := p.Scratch(x.Rows, x.Cols)
		p.Copy(steady, x)
		x = steady
	}
	for _, a := range l.adapters {
		low := p.Scratch(x.Rows, a.A.Rows())
		p.multiply(low, x, a.A, kernels.LinearOptions{})
		if p.Scale(low, a.Scale); p.OK() {
			own := out.SliceCols(a.first, a.first+a.B.Rows())
			p.multiply(own, low, a.B, kernels.LinearOptions{Residual: own})
		}
	}
	p.Activate(out, l.Activation)
}
