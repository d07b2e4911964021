// Package rnope runs RNoPE-SWA (Yang et al., 2025) from a Cohere2 checkpoint, and its baseline with
// rotary positions in every layer from a Llama checkpoint.
//
// In RNoPE-SWA most layers are windowed: they rotate their queries and keys, and keep a ring of the
// last few thousand. The full layers between them see the whole text, and get no positions at all.
//
// A [Model] holds the weights, and a [State] one text that it is reading or writing.
package rnope

import (
	"slices"

	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/nn"
)

// Options adjusts a call. The zero value is the usual case. It is one type in all five papers' packages:
//
//   - Hidden, a func(index int, states tensor.Matrix[float32]), is shown the input of the first layer as
//     index 0, and then the output of each layer. It sees a chunk of tokens at a time, and the
//     last layer after the final norm.
//     It must not change the states, which last only until it returns.
//   - Context can cancel the call, which then returns an error that wraps the context's.
//   - Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
type Options = nn.ForwardOptions

// A Model is made by [Load]. It never changes, so any number of states can use it at once.
type Model struct{ net *family.Model }

// Load reads a Hugging Face folder whose model_type is cohere2, llama, or that of another decoder
// that package models runs. For any other, the error matches [errors.ErrUnsupported].
func Load(dir string) (*Model, error) {
	net, err := family.Load(dir, family.Types(family.Decoder)...)
	if err != nil {
		return nil, err
	}
	return &Model{net}, nil
}

// Width returns the size of a token's hidden state.
func (m *Model) Width() int { return m.net.Width() }

// VocabSize returns the number of token ids.
func (m *Model) VocabSize() int { return m.net.VocabSize() }

// MaxTokens returns the length of the longest text.
func (m *Model) MaxTokens() int { return m.net.MaxTokens }

// EndIDs returns the tokens that end a text: eos_token_id, of generation_config.json if it has one.
func (m *Model) EndIDs() []int { return slices.Clone(m.net.Rules.End) }
