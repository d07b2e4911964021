package nn

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/rope"
)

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
	p.Back(func() {
		grads := kernels.AttentionGradients{
			Q: p.Gradient(q).SplitHeads(heads), K: p.Gradient(k).SplitHeads(kvHeads), V: p.Gradient(v).SplitHeads(kvHeads),
			Relative: kernels.Relative{Distances: opts.Relative.Distances, ContentBias: p.GradientOf(opts.Relative.ContentBias), PositionBias: p.GradientOf(opts.Relative.PositionBias)},
		}
		grads.Relative.Distances.Data = p.GradientOf(opts.Relative.Distances.Data)
		dbias := p.GradientOf(opts.Bias.Data)
		if dbias != nil { // the kernel overwrites this gradient, but the layers share it
			grads.Bias = opts.Bias
			grads.Bias.Data = p.Tape.take(len(dbias))
			clear(grads.Bias.Data)
			defer p.Tape.give(grads.Bias.Data)
		}
		p.Check(kernels.AttentionBackward(grads, p.Gradient(out).SplitHeads(heads), out.SplitHeads(heads), q.SplitHeads(heads), k.SplitHeads(kvHeads), v.SplitHeads(kvHeads), opts))
		p.Check(kernels.Axpy(dbias, grads.Bias.Data, 1, p.Kernel()))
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
	p.Back(func() {
		dx := p.Gradient(x).SplitHeads(heads)
		p.Check(table.ApplyBackward(dx, dx, opts))
	})
}
