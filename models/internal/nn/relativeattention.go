package nn

import (
	"slices"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/state"
	"github.com/heed/heed/rope"
)

// RelativeAttention is Transformer-XL's: a segment attends to itself and to a memory, by content and
// by distance. Its batch is one segment, with a stream.
type RelativeAttention struct {
	Heads, Width              int
	QKV, Distance, Output     Projection
	ContentBias, PositionBias []float32 // the paper's u and v
	Sinusoids                 *rope.Table
	Farthest                  int // distances beyond it count as this one
	MemoryLength              int
	SameLength                bool // each query sees as many keys as the memory is long
	Norms
}

// Projections implements [Part].
func (a *RelativeAttention) Projections() []*Projection {
	return []*Projection{&a.QKV, &a.Distance, &a.Output}
}

// NewState returns an empty memory.
func (a *RelativeAttention) NewState(store *state.Store) (state.State, error) {
	return store.NewMemory(a.MemoryLength, a.Width, 2*a.Distance.Outputs()), nil
}

// Prepare gives the memory room for the segment, and the distances that it will span.
func (a *RelativeAttention) Prepare(p *Pass, b *Batch) {
	m, tokens := b.States()[0].(*state.Memory), len(b.IDs)
	held := m.Remembered().Rows
	if m.KeyValues.Rows < m.Inputs.Rows {
		a.recall(p, m)
		m.Distances = p.Project(a.sinusoids(p, b, held+tokens), a.Distance)
		return
	}
	m.Reserve(tokens)
	if held+tokens > m.Distances.Rows {
		count := min(max(held+tokens, 2*held), m.Length+tokens)
		distances := p.Result(count, a.Distance.Outputs())
		a.Distance.Apply(p, distances, a.sinusoids(p, b, count), false)
		if p.OK() {
			m.Distances = distances
		}
	}
}

// recall makes the keys and values of a memory that has only its inputs. Those are copied, so they get
// no gradient, though the weights that read them do.
func (a *RelativeAttention) recall(p *Pass, m *state.Memory) {
	start, end := m.Held()
	held, inner := p.Scratch(end-start, a.Width), a.Distance.Outputs()
	m.KeyValues = p.Scratch(m.Inputs.Rows, 2*inner)
	copy(held.Data, m.Remembered().Data)
	p.Copy(m.KeyValues.SliceRows(start, end), p.Project(p.Normed(held, a.Before), a.QKV).SliceCols(inner, 3*inner))
}

// sinusoids returns those of the distances below count, with the farthest first. The layers share them.
func (a *RelativeAttention) sinusoids(p *Pass, b *Batch, count int) Matrix {
	if b.Shared.Rows != count {
		distances := make([]int, count)
		for row := range distances {
			distances[row] = min(count-1-row, a.Farthest)
		}
		b.Shared = p.Scratch(count, a.Width)
		p.Check(a.Sinusoids.Sinusoid(b.Shared, rope.Options{Positions: distances, Threads: p.Threads}))
		p.Dropout(b.Shared, AtEmbeddings)
	}
	return b.Shared
}

// Forward adds the segment to the memory, and attends.
func (a *RelativeAttention) Forward(p *Pass, to Residual, x Matrix, b *Batch) {
	m, inner := b.States()[0].(*state.Memory), a.Distance.Outputs()
	start, first := m.Held()
	end := first + x.Rows
	p.Copy(m.Inputs.SliceRows(first, end), to.Sum)
	qkv, out := p.Project(x, a.QKV), p.Scratch(x.Rows, inner)
	p.Copy(m.KeyValues.SliceRows(first, end), qkv.SliceCols(inner, 3*inner))
	m.Advance(x.Rows)

	opts := kernels.AttentionOptions{
		Causal:   true,
		Relative: kernels.Relative{Distances: m.Distances.SplitHeads(a.Heads), ContentBias: a.ContentBias, PositionBias: a.PositionBias},
	}
	if a.SameLength {
		opts.Window = kernels.Last(m.Length)
	}
	kv := m.KeyValues.SliceRows(start, end)
	p.Attention(out, Columns(qkv, 0, inner), Columns(kv, 0, inner), Columns(kv, 1, inner), a.Heads, a.Heads, opts)
	to.Add(p, 0, out, a.Output, AtAttention)
}

// ReadAfter reads a segment after a memory that other weights may have made, as in training: each layer's
// inputs for the same tokens, one after the other. It returns the last states, and the next memory.
func (s *Stack) ReadAfter(p *Pass, memory []float32, ids []int) (x Matrix, next []float32) {
	stream, err := s.NewStream(new(state.Store))
	p.Check(err)
	for i, own := range stream {
		m, size := own.(*state.Memory), len(memory)/len(stream)
		m.Inputs = p.Result(size/s.Width()+len(ids), s.Width())
		m.Advance(copy(m.Inputs.Data, memory[i*size:][:size]) / s.Width())
	}
	b := new(Batch)
	b.Reset()
	b.Add(ids, 0, len(ids))
	b.Streams = append(b.Streams, stream)
	x = s.Read(p, b)
	for i := 0; i < len(stream) && p.OK(); i++ {
		inputs := stream[i].(*state.Memory).Remembered()
		next = append(next, inputs.Data[:inputs.Rows*inputs.Cols]...)
	}
	return x, slices.Clip(next)
}
