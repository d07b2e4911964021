package nn

import (
	"fmt"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/state"
	"github.com/heed/heed/paged"
	"github.com/heed/heed/rope"
)

// Attention is self-attention.
type Attention struct {
	Heads, KVHeads, HeadSize int
	QKV, Output              Projection // q, k and v lie side by side
	QueryNorm, KeyNorm       Norm
	Rope                     *rope.Table
	Bias                     *RelativeBias // not with rings
	Causal                   bool
	Window                   int     // how many keys a query sees on a side, counting its own
	Scale                    float32 // of the scores; 0 means 1/√HeadSize

	// These have no gradients.
	Sinks        []float32 // a score for each head that has no value
	Gated        bool      // QKV has gates between q and k, whose sigmoids multiply the result
	KeysAsValues bool      // QKV has no v, which is k before its norm
	ValueNorm    Norm
	Lends        bool // its keys and values, to a [SharedAttention]
	Norms
}

// Projections implements [Part].
func (a *Attention) Projections() []*Projection { return []*Projection{&a.QKV, &a.Output} }

// NewState returns empty keys and values. Only causal attention can go on from them.
func (a *Attention) NewState(store *state.Store) (state.State, error) {
	return store.NewKeyValues(a.KVHeads, a.HeadSize, a.Window)
}

// Prepare lays out the bias, which all layers share, and finds room for what it lends.
func (a *Attention) Prepare(p *Pass, b *Batch) {
	if a.Bias != nil && b.Shared.Rows == 0 {
		b.Shared = a.Bias.byDistance(p, b)
	}
	if width := a.KVHeads * a.HeadSize; a.Lends {
		b.loans = append(b.loans, loan{a, p.Scratch(len(b.IDs), width), p.Scratch(len(b.IDs), width), b.slot})
	}
}

// Forward lets the tokens of each text see each other.
func (a *Attention) Forward(p *Pass, to Residual, x Matrix, b *Batch) {
	q, k, v, gates := a.project(p, x, b)
	if a.Lends {
		lent := b.loanOf(a)
		p.Copy(lent.k, k)
		p.Copy(lent.v, v)
	}
	out := a.attend(p, q, k, v, b)
	if a.Gated {
		p.gate(out, gates, kernels.Sigmoid)
	}
	to.Add(p, 0, to.Rows(p, out), a.Output, AtAttention)
}

func (a *Attention) attend(p *Pass, q, k, v Matrix, b *Batch) Matrix {
	out := p.Scratch(q.Rows, q.Cols)
	switch {
	case !p.OK():
	case len(b.Streams) == 0:
		a.attendWhole(p, out, q, k, v, b)
	default:
		opts := paged.Options{Scale: a.Scale, Sinks: a.Sinks, DistanceBias: a.distanceBias(b), Context: p.Context, Threads: p.Threads}
		err := b.Store.Attend(out.SplitHeads(a.Heads), q.SplitHeads(a.Heads), k.SplitHeads(a.KVHeads), v.SplitHeads(a.KVHeads), b.States(), b.Bounds, opts)
		if err != nil {
			p.Check(fmt.Errorf("layer %d: %w", b.layer, err))
		}
	}
	return out
}

// project returns the queries, keys and values of x, with their norms and rotary positions.
func (a *Attention) project(p *Pass, x Matrix, b *Batch) (q, k, v, gates Matrix) {
	qkv, qEnd := p.Project(x, a.QKV), a.Heads*a.HeadSize
	if !p.OK() {
		return q, k, v, gates
	}
	kStart := qEnd
	if a.Gated {
		gates, kStart = Columns(qkv, 1, qEnd), 2*qEnd
	}
	kEnd := kStart + a.KVHeads*a.HeadSize
	q, k, v = qkv.SliceCols(0, qEnd), qkv.SliceCols(kStart, kEnd), qkv.SliceCols(kEnd, qkv.Cols)
	if a.KeysAsValues {
		v = p.Normed(k, a.ValueNorm)
	} else {
		p.Norm(v, a.ValueNorm)
	}
	p.Norm(q, a.QueryNorm)
	p.Norm(k, a.KeyNorm)
	if a.Gated {
		a.rotate(p, q, a.Heads, b)
		a.rotate(p, k, a.KVHeads, b)
	} else {
		a.rotate(p, qkv.SliceCols(0, kEnd), a.Heads+a.KVHeads, b)
	}
	return q, k, v, gates
}

func (a *Attention) rotate(p *Pass, x Matrix, heads int, b *Batch) {
	for i := 0; a.Rope != nil && i < len(b.Lengths) && p.OK(); i++ {
		p.rotate(b.Rows(x, i), heads, a.Rope, rope.Options{Start: b.Positions[b.Bounds[i]], Length: b.Lengths[i]})
	}
}

func (a *Attention) attendWhole(p *Pass, out, q, k, v Matrix, b *Batch) {
	opts := kernels.AttentionOptions{Scale: a.Scale, Sinks: a.Sinks, Causal: a.Causal}
	if a.Window > 0 && a.Causal {
		opts.Window = kernels.Last(a.Window)
	} else if a.Window > 0 {
		opts.Window = kernels.Around(a.Window-1, a.Window-1)
	}
	opts.Packed.Queries, opts.DistanceBias = b.Bounds, a.distanceBias(b)
	p.Attention(out, q, k, v, a.Heads, a.KVHeads, opts)
}

func (a *Attention) distanceBias(b *Batch) []float32 {
	if a.Bias == nil {
		return nil
	}
	return b.Shared.Data
}

// Attention cuts out and q into heads, and k and v into kvHeads, and attends. It fills in the options'
// Context, Threads and what training needs. No other step may read q, k, v or the relative distances.
func (p *Pass) Attention(out, q, k, v Matrix, heads, kvHeads int, opts kernels.AttentionOptions) {
	opts.Context, opts.Threads = p.Context, p.Threads
	if p.Training() {
		opts.LogSumExp, opts.Dropout = p.Scratch(heads, q.Rows).Data, p.drop(AtWeights)
		p.recordAttention(out, q, k, v, heads, kvHeads, opts)
	}
	if p.OK() {
		p.Check(kernels.Attention(out.SplitHeads(heads), q.SplitHeads(heads), k.SplitHeads(kvHeads), v.SplitHeads(kvHeads), opts))
	}
}

func (p *Pass) recordAttention(out, q, k, v Matrix, heads, kvHeads int, opts kernels.AttentionOptions) {
	p.OnBackward(func() {
		grads := kernels.AttentionGradients{
			Q: p.Gradient(q).SplitHeads(heads), K: p.Gradient(k).SplitHeads(kvHeads), V: p.Gradient(v).SplitHeads(kvHeads),
			Relative: kernels.Relative{Distances: opts.Relative.Distances, ContentBias: p.GradientOf(opts.Relative.ContentBias), PositionBias: p.GradientOf(opts.Relative.PositionBias)},
		}
		grads.Relative.Distances.Data = p.GradientOf(opts.Relative.Distances.Data)
		grads.DistanceBias = p.GradientOf(opts.DistanceBias)
		p.Check(kernels.AttentionBackward(grads, p.Gradient(out).SplitHeads(heads), out.SplitHeads(heads), q.SplitHeads(heads), k.SplitHeads(kvHeads), v.SplitHeads(kvHeads), opts))
	})
}

// rotate gives each head of x its rotary position, in place.
func (p *Pass) rotate(x Matrix, heads int, table *rope.Table, opts rope.Options) {
	opts.Threads = p.Threads
	if p.Check(table.Apply(x.SplitHeads(heads), x.SplitHeads(heads), opts)); p.Training() {
		p.recordRotation(x, heads, table, opts)
	}
}

func (p *Pass) recordRotation(x Matrix, heads int, table *rope.Table, opts rope.Options) {
	p.OnBackward(func() {
		dx := p.Gradient(x).SplitHeads(heads)
		p.Check(table.ApplyBackward(dx, dx, opts))
	})
}
