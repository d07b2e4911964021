package decoder

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/nn"
)

// Whole is texts that are read from their start in one pass, as in training, and so need no cache.
type Whole struct {
	nn.Tokens
	// Sources holds an encoder's output for each text, within the bounds.
	Sources      nn.Matrix
	SourceBounds []int

	decoder *Decoder
}

// Read returns the last hidden states of the texts.
func (d *Decoder) Read(p *nn.Pass, w *Whole) nn.Matrix {
	w.decoder = d
	return d.Forward(p, &w.Tokens, w)
}

// Mix lets each token see those before it in its text.
func (w *Whole) Mix(p *nn.Pass, block int, projections nn.Matrix) nn.Matrix {
	a := &w.decoder.Blocks[block].Attention
	q, k, v := a.Split(projections)
	out, opts := p.Scratch(q.Rows, q.Cols), kernels.AttentionOptions{Scale: a.Scale, Causal: true, Packed: kernels.Packing{Queries: w.Bounds}}
	if a.Window > 0 {
		opts.Window = kernels.Last(a.Window)
	}
	p.Attention(out, q, k, v, a.Heads, a.KVHeads, opts)
	return out
}

// Cross lets each text see its source.
func (w *Whole) Cross(p *nn.Pass, block int, q nn.Matrix) nn.Matrix {
	b := &w.decoder.Blocks[block]
	out, kv := p.Scratch(q.Rows, q.Cols), p.Project(w.Sources, b.Cross.KeyValue)
	opts := kernels.AttentionOptions{Packed: kernels.Packing{Queries: w.Bounds, Keys: w.SourceBounds}}
	p.Attention(out, q, nn.Columns(kv, 0, q.Cols), nn.Columns(kv, 1, q.Cols), b.Attention.Heads, b.Attention.Heads, opts)
	return out
}
