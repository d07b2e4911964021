// Package transformer runs the original encoder-decoder Transformer (Vaswani et al., 2017) from a
// Marian checkpoint.
//
// [Model.Translate] is the short way. It is made of [Model.Encode] and a [Decoder], which serve for
// scoring a given translation, or for sampling one.
package transformer

import (
	"context"
	"slices"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/internal/encoder"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/tensor"
)

// Options adjusts a call. The zero value is the usual case.
type Options struct {
	// Hidden, if not nil, is shown the input of the encoder's or decoder's first layer (index 0),
	// and the output of each of its layers. The states last until it returns.
	Hidden func(index int, states tensor.Matrix[float32])
	// Context, if not nil, can cancel the call, which then returns an error that wraps the context's.
	Context context.Context
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// A Model is made by [Load]. It never changes, and is safe for concurrent use.
type Model struct {
	encoder *encoder.Encoder
	decoder *decoder.Decoder
}

// Load reads a Hugging Face folder whose model_type is marian. For another type of model, the error
// matches [errors.ErrUnsupported].
func Load(dir string) (*Model, error) {
	return family.Load(dir, []string{family.Marian}, func(c *checkpoint.Checkpoint) *Model {
		m := family.Read(c)
		return &Model{m.Encoder, m.Decoder}
	})
}

// Width returns the size of a token's hidden state.
func (m *Model) Width() int { return m.encoder.Width() }

// VocabSize returns the number of token ids in a translation.
func (m *Model) VocabSize() int { return m.decoder.VocabSize() }

// MaxTokens returns the length of the longest source, and of the longest translation with its start token.
func (m *Model) MaxTokens() int { return m.decoder.MaxTokens }

// StartID returns the token that a [Decoder] must be fed first.
func (m *Model) StartID() int { return m.decoder.Rules.Start }

// EndIDs returns the tokens that end a text: eos_token_id, of generation_config.json if it has one.
func (m *Model) EndIDs() []int { return slices.Clone(m.decoder.Rules.End) }

// Encode returns the encoder's output, with a row for each token of the source. Give no padding.
func (m *Model) Encode(source []int, opts Options) (tensor.Matrix[float32], error) {
	p := nn.Begin(nn.Options(opts))
	return nn.Finish(p, "transformer", m.encoder.EncodeOne(p, source))
}
