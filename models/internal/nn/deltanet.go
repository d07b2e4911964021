package nn

import (
	"math"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/state"
	"github.com/heed/heed/tensor"
)

// DeltaNet is linear attention by the gated delta rule, after a short convolution.
type DeltaNet struct {
	KeyHeads, ValueHeads, KeySize, ValueSize int
	// Tiled gives value head i the key head i mod KeyHeads. Otherwise neighbours share one.
	Tiled bool

	Input, Output  Projection // q, k, v, the output's gates, the betas and the steps lie side by side
	Conv           CausalConv // of q, k and v
	StepBias, Rate []float32  // a head's log-decay is Rate·softplus(step + StepBias)
	UnitNorm       Norm       // scales each head of q and k to length 1
	OutputNorm     Norm
	Norms
}

// Projections implements [Part].
func (d *DeltaNet) Projections() []*Projection { return []*Projection{&d.Input, &d.Output} }

func (d *DeltaNet) stateSize() int { return d.Conv.stateSize() + d.ValueHeads*d.KeySize*d.ValueSize }

// NewState implements [Stateful].
func (d *DeltaNet) NewState(store *state.Store) (state.State, error) {
	return store.NewRecurrent(d.stateSize()), nil
}

// Forward implements [Part].
func (d *DeltaNet) Forward(p *Pass, to Residual, x Matrix, b *Batch) {
	keys, channels := 2*d.KeyHeads*d.KeySize, d.Conv.Taps.Cols
	all, qkv := p.Project(x, d.Input), p.Scratch(x.Rows, channels)
	if !p.OK() {
		return
	}
	out := qkv.SliceCols(keys, channels) // in the place of v
	gates, scalars := all.SliceCols(channels, channels+out.Cols), all.SliceCols(channels+out.Cols, all.Cols)
	beta, decay := Columns(scalars, 0, d.ValueHeads), Columns(scalars, 1, d.ValueHeads)
	p.Activate(beta, kernels.Sigmoid)
	p.combine(decay, decay, kernels.Plus, tensor.RepeatRow(d.StepBias, x.Rows))
	p.softplus(decay)
	p.combine(decay, decay, kernels.Times, tensor.RepeatRow(d.Rate, x.Rows))
	p.recur(b, d.stateSize(), func(values []float32, from, to int) {
		own, remembered := qkv.SliceRows(from, to), d.Conv.stateSize()
		d.Conv.apply(p, own, all.SliceRows(from, to).SliceCols(0, channels), b.alone(values[:remembered]))
		p.Norm(own.SliceCols(0, keys), d.UnitNorm)
		d.applyRule(p, b, own, decay.SliceRows(from, to), beta.SliceRows(from, to), values[remembered:])
	})
	p.Norm(out, d.OutputNorm)
	p.gate(out, gates, kernels.SiLU)
	to.Add(p, 0, to.Rows(p, out), d.Output, AtAttention)
}

// applyRule overwrites v with the result.
func (d *DeltaNet) applyRule(p *Pass, b *Batch, qkv, decay, beta Matrix, matrices []float32) {
	keys, heads := d.KeyHeads*d.KeySize, d.ValueHeads
	if d.Tiled {
		heads = d.KeyHeads
	}
	q, k, size := Columns(qkv, 0, keys).SplitHeads(d.KeyHeads), Columns(qkv, 1, keys).SplitHeads(d.KeyHeads), heads*d.KeySize*d.ValueSize
	for i := range d.ValueHeads / heads {
		v := Columns(qkv.SliceCols(2*keys, qkv.Cols), i, heads*d.ValueSize).SplitHeads(heads)
		p.Check(kernels.GatedDeltaRule(v, q, k, v, Columns(decay, i, heads), Columns(beta, i, heads),
			b.alone(matrices[i*size:][:size]), kernels.DeltaOptions{Threads: p.Threads}))
	}
}

var one = []float32{1}

// softplus turns x into ln(1 + eˣ). It adds back what the sum rounds away, on which slow decays depend.
func (p *Pass) softplus(x Matrix) {
	const linearFrom = 20
	defer p.Release(p.Mark())
	power, sum, lost, ones := p.Scratch(x.Rows, x.Cols), p.Scratch(x.Rows, x.Cols), p.Scratch(x.Rows, x.Cols), tensor.RepeatRow(one, x.Rows)
	if !p.OK() {
		return
	}
	p.Check(kernels.Clamp(power, x, float32(math.Inf(-1)), linearFrom, p.Kernel()))
	p.Activate(power, kernels.Exp)
	p.combine(sum, power, kernels.Plus, ones)
	p.combine(lost, sum, kernels.Minus, ones)
	p.combine(lost, power, kernels.Minus, lost)
	p.combine(lost, lost, kernels.Over, sum)
	p.Check(kernels.Log(sum, sum, p.Kernel()))
	p.Add(sum, lost)
	p.combine(x, x, kernels.Max, sum)
}
