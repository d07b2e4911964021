package nn

import (
	"math"

	"github.com/heed/heed/kernels"
)

// LayerEmbeddings give a token a small vector for each layer: its row of Table, plus a projection of its word's.
type LayerEmbeddings struct {
	Words      *Embeddings
	Table      *kernels.Weights
	Projection Linear
	Norm       Norm // with a head for each layer
}

// LayerInput is Output(Gate(x) ⊙ e), where e is the layer's share of the embeddings. It is not a block's first part.
type LayerInput struct {
	Embeddings   *LayerEmbeddings
	Gate, Output Projection
	Norms
}

// Projections implements [Part].
func (l *LayerInput) Projections() []*Projection { return []*Projection{&l.Gate, &l.Output} }

// Prepare makes the vectors of all layers.
func (l *LayerInput) Prepare(p *Pass, b *Batch) {
	if b.Shared.Rows > 0 {
		return
	}
	e := l.Embeddings
	b.Shared = p.Scratch(len(b.IDs), e.Table.Cols())
	defer p.Release(p.Mark())
	p.Embed(b.Shared, e.Table, b.IDs)
	p.Scale(b.Shared, float32(math.Sqrt(float64(len(e.Norm.Weight)))))
	projected := p.Project(e.Words.Vectors(p, b), &e.Projection)
	p.Scale(projected, float32(1/math.Sqrt(float64(e.Words.Width()))))
	p.Norm(projected, e.Norm)
	p.Add(b.Shared, projected)
	p.Scale(b.Shared, math.Sqrt2/2)
}

// Forward implements [Part].
func (l *LayerInput) Forward(p *Pass, to Residual, x Matrix, b *Batch) {
	own := Columns(b.Shared, b.layer, l.Gate.Outputs())
	if b.Wanted != nil && b.layer == l.Embeddings.Norm.Heads-1 {
		own = p.Gather(own, b.Wanted)
	}
	gates := p.Project(x, l.Gate)
	p.combine(gates, gates, kernels.Times, own)
	to.Add(p, 0, gates, l.Output, AtFeedForward)
}

// Scaling multiplies the residual stream itself.
type Scaling struct {
	By float32
	Norms
}

// Projections implements [Part].
func (*Scaling) Projections() []*Projection { return nil }

// Forward implements [Part].
func (s *Scaling) Forward(p *Pass, to Residual, _ Matrix, _ *Batch) { p.Scale(to.Sum, s.By) }
