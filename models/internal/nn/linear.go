package nn

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
)

// Whether a layer has a bias. One that should is an error if absent, and the reverse.
const (
	WithBias = true
	NoBias   = false
)

// A Projection is a [Linear], or what takes the place of one.
type Projection interface {
	// Apply sets out to the result for x, or adds that to it. The two must not overlap.
	Apply(p *Pass, out, x Matrix, add bool)
	Inputs() int
	Outputs() int
}

// Linear is the layer Activation(x·Weightsᵀ + Bias).
type Linear struct {
	Weights    []*kernels.Weights // one below the other; there are several only if their types differ
	Bias       []float32          // or nil
	Activation kernels.Activation
	adapters   []adapter
}

// LoadLinear reads name.weight and name.bias.
func LoadLinear(s checkpoint.Scope, name string, outputs, inputs int, bias bool) Linear {
	return LoadFused(s, inputs, bias, checkpoint.Part{Name: name, Rows: outputs})
}

// LoadFused joins layers that read the same input, such as the query, key and value projections,
// into one whose outputs lie side by side.
func LoadFused(s checkpoint.Scope, inputs int, bias bool, layers ...checkpoint.Part) Linear {
	weights, biases := make([]checkpoint.Part, len(layers)), make([]checkpoint.Part, len(layers))
	for i, part := range layers {
		weights[i], biases[i] = checkpoint.Part{Name: part.Name + ".weight", Rows: part.Rows}, checkpoint.Part{Name: part.Name + ".bias", Rows: part.Rows}
	}
	var l Linear
	if bias {
		l.Bias = s.As(checkpoint.Bias).StackedFloats(biases...)
	}
	l.Weights = s.Stacked(inputs, weights...)
	l.adapters = loadAdapters(s, inputs, layers)
	return l
}

// Tied returns the layer whose weights are those of a table of embeddings.
func Tied(table *kernels.Weights) Linear { return Linear{Weights: []*kernels.Weights{table}} }

// Parts lists layers with the same number of outputs, for LoadFused.
func Parts(outputs int, names ...string) []checkpoint.Part {
	parts := make([]checkpoint.Part, len(names))
	for i, name := range names {
		parts[i] = checkpoint.Part{Name: name, Rows: outputs}
	}
	return parts
}

// Then returns l followed by f.
func (l Linear) Then(f kernels.Activation) Linear {
	l.Activation = f
	return l
}

// Present reports whether l is a layer, and not the zero value.
func (l Linear) Present() bool { return l.Weights != nil }

// Inputs returns the width that l reads.
func (l Linear) Inputs() int { return l.Weights[0].Cols() }

// Outputs returns the width of l's result.
func (l Linear) Outputs() (outputs int) {
	for _, w := range l.Weights {
		outputs += w.Rows()
	}
	return outputs
}

// Linear sets out to l(x). The two must not overlap.
func (p *Pass) Linear(out, x Matrix, l Linear) { l.Apply(p, out, x, false) }

// AddLinear adds l(x) to sum. The two must not overlap.
func (p *Pass) AddLinear(sum, x Matrix, l Linear) { l.Apply(p, sum, x, true) }

// Project returns l(x) in a Scratch buffer. Give a Linear by its address, or it is copied to the heap.
func (p *Pass) Project(x Matrix, l Projection) Matrix {
	out := p.Scratch(x.Rows, l.Outputs())
	l.Apply(p, out, x, false)
	return out
}

// Apply implements [Projection].
func (l Linear) Apply(p *Pass, out, x Matrix, add bool) {
	if l.Adapted() {
		l.applyAdapted(p, out, x, add)
		return
	}
	for i, first := 0, 0; i < len(l.Weights) && p.OK(); i++ {
		end := first + l.Weights[i].Rows()
		opts := kernels.LinearOptions{Activation: l.Activation}
		if l.Bias != nil {
			opts.Bias = l.Bias[first:end]
		}
		if add {
			opts.Residual = out.SliceCols(first, end)
		}
		p.multiply(out.SliceCols(first, end), x, l.Weights[i], opts)
		first = end
	}
}

func (p *Pass) multiply(out, x Matrix, w *kernels.Weights, opts kernels.LinearOptions) {
	if opts.Threads = p.Threads; p.Training() {
		opts.PreActivation = p.recordLinear(out, x, w, opts)
	}
	p.Check(kernels.Linear(out, x, w, opts))
}

// recordLinear returns where the layer is to keep what it activates.
func (p *Pass) recordLinear(out, x Matrix, w *kernels.Weights, opts kernels.LinearOptions) Matrix {
	if opts.Residual = (Matrix{}); opts.Activation != kernels.Identity {
		opts.PreActivation = p.Scratch(out.Rows, out.Cols)
	}
	input := x
	if _, trained := p.Tape.matrices[w]; trained { // nothing else reads it
		input = p.keep(x)
	}
	p.OnBackward(func() {
		p.AddGradient(x, func(dx Matrix) error {
			return kernels.LinearBackward(dx, p.Tape.matrices[w], p.GradientOf(opts.Bias), p.Gradient(out), input, w, opts)
		})
	})
	return opts.PreActivation
}

// Columns returns block i of x, whose columns are cut into blocks of the given width.
func Columns(x Matrix, i, width int) Matrix { return x.SliceCols(i*width, (i+1)*width) }
