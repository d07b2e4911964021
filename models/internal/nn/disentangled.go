package nn

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// Disentangled is DeBERTa's attention. With d the row for the distance of a query and a key, their score gains
//
//	q·Keys[d] + k·Queries[d]
//
// It reads whole texts, and has no gradient.
type Disentangled struct {
	Attention
	Keys, Queries Matrix              // already scaled; either may be empty
	Row           func(after int) int // for a query that is so far after its key
}

// Forward implements [Part].
func (a *Disentangled) Forward(p *Pass, to Residual, x Matrix, b *Batch) {
	p.InferenceOnly("disentangled attention")
	qkv, out := p.Project(x, a.QKV), p.Scratch(x.Rows, x.Cols)
	longest := 0
	for i := range b.Lengths {
		longest = max(longest, b.Bounds[i+1]-b.Bounds[i])
	}
	keys, queries := a.unroll(p, a.Keys, longest, -1), a.unroll(p, a.Queries, longest, 1)
	for i := 0; i < len(b.Lengths) && p.OK(); i++ {
		mark, own := p.Mark(), b.Rows(qkv, i)
		n, q, k := own.Rows, Columns(own, 0, x.Cols), Columns(own, 1, x.Cols)
		bias := p.Scratch(a.Heads*n, n)
		clear(bias.Data)
		for h := 0; h < a.Heads && p.OK(); h++ {
			inner, scores := p.Mark(), bias.SliceRows(h*n, (h+1)*n)
			if keys.Rows > 0 {
				p.Copy(scores, p.byDistance(Columns(q, h, a.HeadSize), Columns(keys, h, a.HeadSize)))
			}
			if queries.Rows > 0 {
				p.Add(scores, p.Transposed(p.byDistance(Columns(k, h, a.HeadSize), Columns(queries, h, a.HeadSize))))
			}
			p.Release(inner)
		}
		if p.OK() {
			opts := kernels.AttentionOptions{Scale: a.Scale, Bias: tensor.HeadMajor(bias.Data, 1, a.Heads, n, n)}
			p.Attention(b.Rows(out, i), q, k, Columns(own, 2, x.Cols), a.Heads, a.Heads, opts)
		}
		p.Release(mark)
	}
	to.Add(p, 0, to.Rows(p, out), a.Output, AtAttention)
}

// unroll returns a row of the table for each distance within a text of n tokens, rising if sign is 1, and falling if it is -1.
func (a *Disentangled) unroll(p *Pass, table Matrix, n, sign int) Matrix {
	if table.Rows == 0 {
		return table
	}
	rows := make([]int, 2*n-1)
	for i := range rows {
		rows[i] = a.Row(sign * (i - (n - 1)))
	}
	return p.Gather(table, rows)
}

// byDistance returns the square whose element (i, j) is x[i]·table[middle + j − i]. In the product with
// every row of the table, each row of the square starts one column before the last, which is only a stride.
func (p *Pass) byDistance(x, table Matrix) Matrix {
	n, middle := x.Rows, table.Rows/2
	all := p.Scratch(n, 2*n-1)
	if !p.OK() {
		return x
	}
	p.Check(kernels.MatMul(all, x, table.SliceRows(middle-(n-1), middle+n), kernels.MatMulOptions{TransposeB: true, Threads: p.Threads}))
	return Matrix{Data: all.Data[n-1:], Rows: n, Cols: n, Stride: max(all.Stride-1, n)}
}

// BesideConvolution returns the block that turns x into norm(block(x) + layer(x)), where the layer convolves three tokens.
func BesideConvolution(block Block, layer Linear, norm Norm) Block {
	return append(append(Block{&convolve{layer: layer}}, block...), &addShared{Norms{After: norm}})
}

// convolve leaves its result in [Batch.Shared].
type convolve struct {
	layer Linear
	Norms
}

func (c *convolve) Projections() []*Projection { return nil }

func (c *convolve) Prepare(p *Pass, b *Batch) { b.Shared = p.Scratch(len(b.IDs), c.layer.Outputs()) }

func (c *convolve) Forward(p *Pass, _ Residual, x Matrix, b *Batch) {
	opts := kernels.ConvOptions{Padding: 1, Bias: c.layer.Bias, Activation: c.layer.Activation, Threads: p.Threads}
	for i := 0; i < len(b.Lengths) && p.OK(); i++ {
		p.Check(kernels.Conv1D(b.Rows(b.Shared, i), b.Rows(x, i), c.layer.Weights[0], opts))
	}
}

type addShared struct{ Norms }

func (*addShared) Projections() []*Projection { return nil }

func (*addShared) Forward(p *Pass, to Residual, _ Matrix, b *Batch) { p.Add(to.Sum, b.Shared) }
