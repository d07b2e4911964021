package nn

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/state"
)

// CrossAttention is attention to the output of an encoder.
type CrossAttention struct {
	Heads                   int
	Query, KeyValue, Output Projection
	Scale                   float32 // of the scores; 0 means 1/√(a head's size)
	Norms
}

// Projections implements [Part].
func (c *CrossAttention) Projections() []*Projection {
	return []*Projection{&c.Query, &c.KeyValue, &c.Output}
}

// NewState returns an empty source, for [Stack.SetSource] to replace.
func (*CrossAttention) NewState(*state.Store) (state.State, error) { return new(state.Source), nil }

// SetSource has a stream attend to an encoder's output.
func (s *Stack) SetSource(p *Pass, stream state.Stream, encoded Matrix) {
	slot := 0
	for part := range All[Stateful](s) {
		if c, ok := part.(*CrossAttention); ok {
			source := &state.Source{KeyValues: p.Result(encoded.Rows, c.KeyValue.Outputs())}
			c.KeyValue.Apply(p, source.KeyValues, encoded, false)
			stream[slot] = source
		}
		slot++
	}
}

// SourceBytes returns the memory that [Stack.SetSource] takes for so many tokens.
func (s *Stack) SourceBytes(tokens int) (bytes int64) {
	for c := range All[*CrossAttention](s) {
		bytes += 4 * int64(tokens) * int64(c.KeyValue.Outputs())
	}
	return bytes
}

// Forward lets each text see its source.
func (c *CrossAttention) Forward(p *Pass, to Residual, x Matrix, b *Batch) {
	q := p.Project(x, c.Query)
	out := p.Scratch(q.Rows, q.Cols)
	attend := func(out, q, kv Matrix, packed kernels.Packing) {
		p.Attention(out, q, Columns(kv, 0, q.Cols), Columns(kv, 1, q.Cols), c.Heads, c.Heads, kernels.AttentionOptions{Scale: c.Scale, Packed: packed})
	}
	if len(b.Streams) == 0 {
		attend(out, q, p.Project(b.Sources, c.KeyValue), kernels.Packing{Queries: b.Bounds, Keys: b.SourceBounds})
	}
	for i, source := range b.States() {
		attend(b.Rows(out, i), b.Rows(q, i), source.(*state.Source).KeyValues, kernels.Packing{})
	}
	to.Add(p, 0, to.Rows(p, out), c.Output, AtAttention)
}
