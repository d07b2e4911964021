// Package encoder runs a stack of layers on whole sequences, whose tokens all see each other.
package encoder

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/pool"
	"github.com/heed/heed/tensor"
)

// An Encoder turns tokens into hidden states, and those into logits by the heads that it has.
type Encoder struct {
	nn.Stack
	Padding  *Padding
	Relative *RelativeBias
	PoNet    *PoNet

	MaskHead                nn.Head
	Pooler                  nn.Linear
	SequenceHead, TokenHead nn.Head
	OrderHead               nn.Head // PoNet's, for the structure of two sentences
	ClassifyMean            bool    // the SequenceHead reads the mean of the states, and not the first
}

// Padding numbers positions as fairseq does: the padding token has the position of its own id, and
// the other tokens count up from the next.
type Padding struct{ ID int }

// RelativeBias is added to the scores of every layer.
type RelativeBias struct {
	Table  nn.Matrix           // a row for each bucket, and a column for each head
	Bucket func(after int) int // of a key that is so far after its query
}

// PoNet mixes tokens by pooling, in place of attention.
type PoNet struct {
	SpecialApart bool // [CLS] and [SEP] get the global term alone
}

// A group is sequences that run together, end to end in the rows of one matrix.
type group struct {
	nn.Tokens
	encoder   *Encoder
	sequences []Sequence
	bias      tensor.View[float32] // for the longest
}

func (g *group) forward(p *nn.Pass) nn.Matrix {
	if g.encoder.Relative != nil {
		g.spreadBias(p)
	}
	return g.encoder.Forward(p, &g.Tokens, g)
}

// spreadBias gives each query its row of the relative bias.
func (g *group) spreadBias(p *nn.Pass) {
	relative, longest := g.encoder.Relative, 0
	for _, s := range g.sequences {
		longest = max(longest, len(s.IDs))
	}
	heads, buckets := relative.Table.Cols, make([]int, 2*longest-1)
	for place := range buckets {
		buckets[place] = relative.Bucket(place - (longest - 1))
	}
	places, bias := p.Scratch(heads, len(buckets)), p.Scratch(heads*longest, longest)
	eachPlace := func(f func(head, place, bucket int)) {
		for head := 0; head < heads && p.OK(); head++ {
			for place, bucket := range buckets {
				f(head, place, bucket)
			}
		}
	}
	eachPlace(func(head, place, bucket int) { places.Row(head)[place] = relative.Table.Row(bucket)[head] })
	if p.Training() {
		p.Back(func() {
			dtable, dplaces := p.Gradient(relative.Table), p.Gradient(places)
			eachPlace(func(head, place, bucket int) { dtable.Row(bucket)[head] += dplaces.Row(head)[place] })
		})
	}
	for query := 0; query < longest && p.OK(); query++ {
		rows := nn.Matrix{Data: bias.Data[query*longest:], Rows: heads, Cols: longest, Stride: longest * longest}
		p.Copy(rows, places.SliceCols(longest-1-query, 2*longest-1-query))
	}
	g.bias = tensor.HeadMajor(bias.Data, 1, heads, longest, longest)
}

// Mix lets the tokens of each sequence see each other.
func (g *group) Mix(p *nn.Pass, block int, projections nn.Matrix) nn.Matrix {
	a := &g.encoder.Blocks[block].Attention
	if g.encoder.PoNet != nil {
		return g.pool(p, a, projections)
	}
	q, k, v := a.Split(projections)
	out, opts := p.Scratch(q.Rows, q.Cols), kernels.AttentionOptions{Scale: a.Scale}
	if a.Window > 0 {
		opts.Window = kernels.Around(a.Window-1, a.Window-1)
	}
	if g.encoder.Relative == nil {
		opts.Packed.Queries = g.Bounds
		p.Attention(out, q, k, v, a.Heads, a.KVHeads, opts)
		return out
	}
	for i, s := range g.sequences {
		opts.Bias = g.bias.SliceTokens(0, len(s.IDs))
		opts.Bias.Dim = len(s.IDs)
		p.Attention(g.Rows(out, i), g.Rows(q, i), g.Rows(k, i), g.Rows(v, i), a.Heads, a.KVHeads, opts)
	}
	return out
}

// pool fuses each sequence's global, segment and local pooling.
func (g *group) pool(p *nn.Pass, a *nn.Attention, projections nn.Matrix) nn.Matrix {
	width := g.encoder.Width()
	split := func(all nn.Matrix) pool.Projections {
		part := func(n int) nn.Matrix { return nn.Columns(all, n, width) }
		return pool.Projections{Q: part(0), K: part(1), Gate: part(2), Segment: part(3), Local: part(4)}
	}
	mixed := p.Overwriting(split(projections).Q)
	for i := 0; i < len(g.sequences) && p.OK(); i++ {
		s, out, in := &g.sequences[i], g.Rows(mixed, i), g.Rows(projections, i)
		opts := pool.MixOptions{Special: s.special, Threads: p.Threads}
		if p.Check(pool.Mix(out, split(in), a.Heads, s.segments, opts)); p.Training() {
			p.Back(func() {
				p.Check(pool.MixBackward(split(p.Gradient(in)), p.Gradient(out), split(in), a.Heads, s.segments, opts))
			})
		}
	}
	return mixed
}
