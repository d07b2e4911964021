// Package transformer runs the original encoder-decoder Transformer (Vaswani et al., 2017) from a
// Marian checkpoint.
//
// [Model.Translate] is the short way. It is made of [Model.Encode] and a [Decoder], which serve for
// scoring a given translation, or for sampling one.
package transformer

import (
	"slices"

	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/tensor"
)

// Options adjusts a call. The zero value is the usual case. It is one type in all five papers' packages:
//
//   - Hidden, a func(index int, states tensor.Matrix[float32]), is shown the input of the first layer as
//     index 0, and then the output of each layer. The layers are the encoder's or the decoder's.
//     It must not change the states, which last only until it returns.
//   - Context can cancel the call, which then returns an error that wraps the context's.
//   - Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
type Options = nn.ForwardOptions

// A Model is made by [Load]. It never changes, and is safe for concurrent use.
type Model struct{ net *family.Model }

// Load reads a Hugging Face folder whose model_type is marian. For another type of model, the error
// matches [errors.ErrUnsupported].
func Load(dir string) (*Model, error) {
	net, err := family.Load(dir, family.Marian)
	if err != nil {
		return nil, err
	}
	return &Model{net}, nil
}

// Width returns the size of a token's hidden state.
func (m *Model) Width() int { return m.net.Width() }

// VocabSize returns the number of token ids in a translation.
func (m *Model) VocabSize() int { return m.net.VocabSize() }

// MaxTokens returns the length of the longest source, and of the longest translation with its start token.
func (m *Model) MaxTokens() int { return m.net.MaxTokens }

// StartID returns the token that a [Decoder] must be fed first.
func (m *Model) StartID() int { return m.net.Rules.Start }

// EndIDs returns the tokens that end a text: eos_token_id, of generation_config.json if it has one.
func (m *Model) EndIDs() []int { return slices.Clone(m.net.Rules.End) }

// Encode returns the encoder's output, with a row for each token of the source. Give no padding.
func (m *Model) Encode(source []int, opts Options) (tensor.Matrix[float32], error) {
	p := nn.Begin(opts)
	return nn.Finish(p, "transformer", m.net.Encoder.EncodeOne(p, source))
}
