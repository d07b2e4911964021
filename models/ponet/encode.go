package ponet

import (
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/tensor"
)

// A Sequence is one input. Each field but IDs is either nil or as long as IDs.
type Sequence struct {
	// IDs are the tokens, with [CLS] and [SEP].
	IDs []int
	// Types are the token types. Left nil, they are all 0.
	Types []int
	// Mask is false for padding, which may stand at either end. Left nil, every token is real.
	// Padding on the left takes up positions, and so changes the result.
	Mask []bool
	// Segments give the same id, from zero up, to tokens that are pooled together, such as those of a
	// sentence. Left nil, they are those of pool.SplitAtSpecial.
	Segments []int
	// Special is true for [CLS] and [SEP]. Left nil, those are the ids 101 and 102, as in BERT.
	Special []bool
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
	return nn.Finish(p, "ponet", m.net.Encode(p, m.prepare(p, batch)))
}

// Pooling is how the last hidden states of a sequence become one vector.
type Pooling = nn.Pooling

// The kinds of pooling.
const (
	Mean   = nn.Mean   // the mean over the real tokens, [CLS] and [SEP] included
	First  = nn.First  // the state of the first real token, [CLS]
	Pooler = nn.Pooler // First through the checkpoint's pooler, which ends in tanh: pooler_output
)

// Embed returns a row for each sequence. The rows are not scaled to length 1.
func (m *Model) Embed(batch []Sequence, pooling Pooling, opts Options) (tensor.Matrix[float32], error) {
	p := nn.Begin(opts)
	return nn.Finish(p, "ponet", m.net.Embed(p, m.prepare(p, batch), pooling))
}

func (m *Model) prepare(p *nn.Pass, batch []Sequence) []nn.Sequence {
	return nn.PrepareAll(p, &m.net.Stack, batch, func(s Sequence) nn.Tokens { return nn.Tokens(s) })
}
