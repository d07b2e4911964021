package nn

// SharedAttention has only queries. Its keys and values, with their positions and window, are those of an earlier layer.
type SharedAttention struct {
	From          *Attention // which Lends them
	Query, Output Projection
	QueryNorm     Norm
	Norms
}

// A loan is a layer's keys and values for the batch's own tokens, and the slot of its state.
type loan struct {
	from *Attention
	k, v Matrix
	slot int
}

func (b *Batch) loanOf(a *Attention) loan {
	i := 0
	for b.loans[i].from != a {
		i++
	}
	return b.loans[i]
}

// Projections implements [Part].
func (s *SharedAttention) Projections() []*Projection { return []*Projection{&s.Query, &s.Output} }

// Forward takes the batch's tokens out of the lender's states, and attends as it appends them again.
func (s *SharedAttention) Forward(p *Pass, to Residual, x Matrix, b *Batch) {
	q, lent, slot := p.Project(x, s.Query), b.loanOf(s.From), b.slot
	p.Norm(q, s.QueryNorm)
	s.From.rotate(p, q, s.From.Heads, b)
	for i, stream := range b.Streams {
		stream[lent.slot].Truncate(b.Positions[b.Bounds[i]])
	}
	b.slot = lent.slot
	out := s.From.attend(p, q, lent.k, lent.v, b)
	b.slot = slot
	to.Add(p, 0, to.Rows(p, out), s.Output, AtAttention)
}
