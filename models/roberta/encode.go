package roberta

import (
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/tensor"
)

// A Sequence is one input. Each field but IDs is either nil or as long as IDs.
type Sequence struct {
	// IDs are the tokens, with <s> and </s>, as the tokenizer's Encode returns them.
	IDs []int
	// Types are the token types. Left nil, they are all 0.
	Types []int
	// Mask is false for padding, which may stand at either end. Left nil, every token is real.
	Mask []bool
}

// Options adjusts a call. The zero value is the usual case. It is one type in all five papers' packages:
//
//   - Hidden, a func(index int, states tensor.Matrix[float32]), is shown the input of the first layer as
//     index 0, and then the output of each layer. Their rows are the real tokens of whole
//     sequences, in order; a large batch is shown in several such rounds.
//     It must not change the states, which last only until it returns.
//   - Context can cancel the call, which then returns an error that wraps the context's.
//   - Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
type Options = nn.ForwardOptions

// Encode returns the last hidden states of each sequence, with a row for each of its IDs. The rows of
// padding are zeros.
func (m *Model) Encode(batch []Sequence, opts Options) ([]tensor.Matrix[float32], error) {
	p := nn.Begin(opts)
	return nn.Finish(p, "roberta", m.net.Encode(p, m.prepare(p, batch)))
}

// Pooling is how the last hidden states of a sequence become one vector.
type Pooling = nn.Pooling

// The kinds of pooling.
const (
	Mean  = nn.Mean  // the mean over the real tokens, <s> and </s> included
	First = nn.First // the state of the first real token, <s>
)

// Embed returns a row for each sequence. The rows are not scaled to length 1.
func (m *Model) Embed(batch []Sequence, pooling Pooling, opts Options) (tensor.Matrix[float32], error) {
	p := nn.Begin(opts)
	return nn.Finish(p, "roberta", m.net.Embed(p, m.prepare(p, batch), pooling))
}

func (m *Model) prepare(p *nn.Pass, batch []Sequence) []nn.Sequence {
	return nn.PrepareAll(p, &m.net.Stack, batch, func(s Sequence) nn.Tokens {
		return nn.Tokens{IDs: s.IDs, Types: s.Types, Mask: s.Mask}
	})
}
