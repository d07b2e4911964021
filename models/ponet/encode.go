package ponet

import (
	"context"
	"fmt"

	"github.com/heed/heed/models/internal/encoder"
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

// Options adjusts a call. The zero value is the usual case.
type Options struct {
	// Hidden, if not nil, is shown the input of the first layer as index 0, and then the output of
	// each layer. It must not change the states, which last only until it returns. Their rows are the
	// real tokens of whole sequences, in order; a large batch is shown in several such rounds.
	Hidden func(index int, states tensor.Matrix[float32])
	// Context, if not nil, can cancel the call, which then returns an error that wraps the context's.
	Context context.Context
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// Encode returns the last hidden states of each sequence, with a row for each of its IDs. The rows of
// padding are zeros.
func (m *Model) Encode(batch []Sequence, opts Options) ([]tensor.Matrix[float32], error) {
	p := nn.Begin(nn.Options(opts))
	return nn.Finish(p, "ponet", m.encoder.Encode(p, m.prepare(p, batch)))
}

// Pooling is how the last hidden states of a sequence become one vector.
type Pooling int

// The kinds of pooling.
const (
	Mean   Pooling = iota // the mean over the real tokens, [CLS] and [SEP] included
	First                 // the state of the first real token, [CLS]
	Pooler                // First through the checkpoint's pooler, which ends in tanh: pooler_output
)

// Embed returns a row for each sequence. The rows are not scaled to length 1.
func (m *Model) Embed(batch []Sequence, pooling Pooling, opts Options) (tensor.Matrix[float32], error) {
	p := nn.Begin(nn.Options(opts))
	if pooling < Mean || pooling > Pooler {
		p.Check(fmt.Errorf("pooling is %d, but must be Mean, First or Pooler", pooling))
	}
	return nn.Finish(p, "ponet", m.encoder.Embed(p, m.prepare(p, batch), encoder.Pooling(pooling)))
}

func (m *Model) prepare(p *nn.Pass, batch []Sequence) []encoder.Sequence {
	return encoder.PrepareAll(p, m.encoder, batch, func(s Sequence) encoder.Input { return encoder.Input(s) })
}
