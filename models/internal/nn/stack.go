package nn

import (
	"iter"

	"github.com/heed/heed/models/internal/state"
)

// A Model is a stack, and the heads that read its last states.
type Model struct {
	Stack
	Encoder *Stack // whose output the stack attends to, if it does

	Heads        map[Task]Head
	Pooler       Linear
	ClassPooling Pooling // what the heads of whole texts read
}

// A Stack is the layers of an encoder or a decoder.
type Stack struct {
	Tokens      TokenInput
	Blocks      []Block
	FinalNorm   Norm
	DropsOutput bool // the embeddings' dropout also follows the final norm
	MaxTokens   int  // or 0 for no limit
}

// An Input makes the vectors that a stack takes.
type Input interface {
	// Vectors returns one for each row of the batch, in a [Pass.Running] buffer.
	Vectors(p *Pass, b *Batch) Matrix
}

// A TokenInput makes them from ids.
type TokenInput interface {
	Input
	Width() int
	VocabSize() int
}

// Width returns the size of a token's hidden state.
func (s *Stack) Width() int { return s.Tokens.Width() }

// VocabSize returns the number of token ids that the stack reads.
func (s *Stack) VocabSize() int { return s.Tokens.VocabSize() }

// Forward returns the last hidden states of a batch, in a Scratch buffer.
func (s *Stack) Forward(p *Pass, b *Batch, input Input) Matrix {
	b.Shared = Matrix{}
	s.prepare(p, b)
	x := input.Vectors(p, b)
	b.slot = -1
	for b.layer = 0; b.layer < len(s.Blocks) && p.OK(); b.layer++ {
		p.Show(b.layer, x)
		var wanted []int
		if b.layer == len(s.Blocks)-1 {
			wanted = b.Wanted
		}
		if p.Training() && p.Tape.Recomputes && len(b.Streams) == 0 && b.layer < len(s.Blocks)-1 { // the last is gone back through next
			s.Blocks[b.layer].recomputed(p, x, b)
		} else {
			x = s.Blocks[b.layer].forward(p, x, b, wanted)
		}
		p.RequireFiniteLayer(x, b.layer)
	}
	if s.FinalNorm.Present() {
		p.Norm(x, s.FinalNorm)
		p.RequireFinite(x, "the final norm")
	}
	if s.DropsOutput {
		p.Dropout(x, AtEmbeddings)
	}
	p.Show(len(s.Blocks), x)
	return x
}

// Read is Forward on the batch's tokens.
func (s *Stack) Read(p *Pass, b *Batch) Matrix { return s.Forward(p, b, s.Tokens) }

func (s *Stack) prepare(p *Pass, b *Batch) {
	b.slot, b.loans = -1, b.loans[:0]
	for _, block := range s.Blocks {
		for _, part := range block {
			b.enter(part)
			if preparer, ok := part.(Preparer); ok && p.OK() {
				preparer.Prepare(p, b)
			}
		}
	}
}

// All yields the parts of a stack that are a T, in their order.
func All[T any](s *Stack) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, block := range s.Blocks {
			for _, part := range block {
				if found, ok := part.(T); ok && !yield(found) {
					return
				}
			}
		}
	}
}

// NewStream returns the states of an empty text.
func (s *Stack) NewStream(store *state.Store) (stream state.Stream, err error) {
	for part := range All[Stateful](s) {
		own, err := part.NewState(store)
		if err != nil {
			return nil, err
		}
		stream = append(stream, own)
	}
	return stream, nil
}
