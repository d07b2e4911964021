package nn

import (
	"maps"
	"slices"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
)

var activations = map[string]kernels.Activation{
	"relu":              kernels.ReLU,
	"gelu":              kernels.GELU,
	"gelu_python":       kernels.GELU,
	"gelu_new":          kernels.GELUTanh,
	"gelu_fast":         kernels.GELUTanh,
	"gelu_pytorch_tanh": kernels.GELUTanh,
	"gelu_python_tanh":  kernels.GELUTanh,
	"gelu_accurate":     kernels.GELUTanh,
	"tanh":              kernels.Tanh,
	"sigmoid":           kernels.Sigmoid,
	"silu":              kernels.SiLU,
	"swish":             kernels.SiLU,
}

// LoadActivation returns the function that a setting such as hidden_act names.
func LoadActivation(c checkpoint.Config, key, fallback string) kernels.Activation {
	f, ok := activations[checkpoint.Setting(c, key, fallback)]
	if !ok {
		c.Unsupported(key, "only %q are supported", slices.Sorted(maps.Keys(activations)))
	}
	return f
}

// FeedForward is the layer Down(Up(x)), where Up has the activation. If Gate is set, Up is instead
// two fused layers, and the result is Down(Gate(first) ⊙ second).
type FeedForward struct {
	Up, Down Projection
	Gate     kernels.Activation
	Norms
}

// BandRows is how many tokens pass through a wide layer at once. It bounds the work buffers, and is
// enough to hide the cost of reading the weights again.
const BandRows = 512

// Projections implements [Part].
func (f *FeedForward) Projections() []*Projection { return []*Projection{&f.Up, &f.Down} }

// Forward takes each token by itself.
func (f *FeedForward) Forward(p *Pass, to Residual, x Matrix, _ *Batch) {
	x = to.Rows(p, x)
	for start := 0; start < x.Rows && p.OK(); start += BandRows {
		mark, end := p.Mark(), min(start+BandRows, x.Rows)
		inner := f.inner(p, x.SliceRows(start, end))
		p.Dropout(inner, AtInner)
		to.Add(p, start, inner, f.Down, AtFeedForward)
		p.Release(mark)
	}
}

// inner returns what Down reads.
func (f *FeedForward) inner(p *Pass, x Matrix) Matrix {
	if f.Gate == kernels.Identity {
		return p.Project(x, f.Up)
	}
	if up, plain := f.Up.(Linear); plain && len(up.Weights) == 1 && !up.Adapted() && !p.Training() { // the backward pass needs both halves
		out := p.Scratch(x.Rows, up.Outputs()/2)
		p.Check(kernels.GatedLinear(out, x, up.Weights[0], f.Gate, kernels.GatedLinearOptions{Bias: up.Bias, Threads: p.Threads}))
		return out
	}
	both := p.Project(x, f.Up)
	if !p.OK() {
		return both
	}
	return p.gated(both, f.Gate)
}

// gated returns f of the first half of each row times the second half.
func (p *Pass) gated(both Matrix, f kernels.Activation) Matrix {
	half := both.Cols / 2
	gate, up := Columns(both, 0, half), Columns(both, 1, half)
	out := p.Overwriting(gate)
	if p.Check(kernels.Gated(out, gate, up, f, p.Kernel())); p.Training() {
		p.OnBackward(func() {
			p.AddGradient(both, func(d Matrix) error {
				return kernels.GatedBackward(Columns(d, 0, half), Columns(d, 1, half), p.Gradient(out), gate, up, f, p.Kernel())
			})
		})
	}
	return out
}
