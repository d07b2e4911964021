package nn

import (
	"slices"

	"github.com/heed/heed/kernels"
)

// Experts is a mixture of gated feed-forward layers, of which a router chooses a few for each token.
type Experts struct {
	Router   Projection
	Experts  *kernels.Experts
	PerToken int
	AmongAll bool      // as in [kernels.RouteOptions]
	Scales   []float32 // of each expert's result, or nil

	RouterNorm, ExpertNorm Norm // where the two read the input differently

	Shared     *FeedForward // if not nil, an expert for every token, weighed by SharedGate
	SharedGate Projection
	Norms
}

// Projections implements [Part]. The experts' own cannot be replaced.
func (e *Experts) Projections() []*Projection { return []*Projection{&e.Router} }

// Forward takes each token by itself.
func (e *Experts) Forward(p *Pass, to Residual, x Matrix, b *Batch) {
	p.InferenceOnly("a mixture of experts")
	x = to.Rows(p, x)
	for start := 0; start < x.Rows && p.OK(); start += BandRows {
		mark, end := p.Mark(), min(start+BandRows, x.Rows)
		y := e.mix(p, x.SliceRows(start, end), b)
		p.Norm(y, to.result)
		p.Add(to.Sum.SliceRows(start, end), y)
		p.Release(mark)
	}
}

func (e *Experts) mix(p *Pass, x Matrix, b *Batch) Matrix {
	logits, input := p.Project(p.Normed(x, e.RouterNorm), e.Router), p.Normed(x, e.ExpertNorm)
	weights, out := p.Scratch(x.Rows, e.PerToken), p.Scratch(x.Rows, x.Cols)
	b.chosen = slices.Grow(b.chosen[:0], len(weights.Data))[:len(weights.Data)]
	if p.OK() {
		p.Check(kernels.Route(b.chosen, weights, logits, kernels.RouteOptions{AmongAll: e.AmongAll, Threads: p.Threads}))
	}
	if !p.OK() {
		return out
	}
	for i := 0; e.Scales != nil && i < len(b.chosen); i++ {
		weights.Data[i] *= e.Scales[b.chosen[i]]
	}
	p.Check(kernels.MixExperts(out, input, e.Experts, b.chosen, weights, kernels.MixOptions{Threads: p.Threads}))
	if e.Shared != nil && p.OK() {
		y := p.Project(e.Shared.inner(p, input), e.Shared.Down)
		p.combine(y, y, kernels.Times, p.Project(input, e.SharedGate))
		p.Add(out, y)
	}
	return out
}

// Branches adds up parts that take each token by itself, before its Result norm.
type Branches struct {
	Parts []Part
	Norms
}

// Projections implements [Part].
func (s *Branches) Projections() (all []*Projection) {
	for _, part := range s.Parts {
		all = append(all, part.Projections()...)
	}
	return all
}

// Forward implements [Part].
func (s *Branches) Forward(p *Pass, to Residual, x Matrix, b *Batch) {
	x = to.Rows(p, x)
	sum := p.zeros(x.Rows, x.Cols)
	for _, part := range s.Parts {
		mark := p.Mark()
		if input := p.Normed(x, part.norms().Before); p.OK() {
			part.Forward(p, Residual{Sum: sum, result: part.norms().Result}, input, b)
		}
		p.Release(mark)
	}
	p.Norm(sum, to.result)
	p.Add(to.Sum, sum)
}
