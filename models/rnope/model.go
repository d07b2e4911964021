// Package rnope runs RNoPE-SWA (Yang et al., 2025) from a Cohere2 checkpoint, and its baseline with
// rotary positions in every layer from a Llama checkpoint.
//
// In RNoPE-SWA most layers are windowed: they rotate their queries and keys, and keep a ring of the
// last few thousand. The full layers between them see the whole text, and get no positions at all.
//
// A [Model] holds the weights, and a [State] one text that it is reading or writing.
package rnope

import (
	"context"
	"slices"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/tensor"
)

// Options adjusts a call. The zero value is the usual case.
type Options struct {
	// Hidden, if not nil, is shown each chunk of tokens as it enters the first layer (index 0) and
	// as it leaves each layer, the last after the final norm. The states last until it returns.
	Hidden func(index int, states tensor.Matrix[float32])
	// Context, if not nil, can cancel the call. [State] says what is then left.
	Context context.Context
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// A Model is made by [Load]. It never changes, so any number of states can use it at once.
type Model struct{ decoder *decoder.Decoder }

// Load reads a Hugging Face folder whose model_type is cohere2, llama, or that of another decoder
// that package models runs. For any other, the error matches [errors.ErrUnsupported].
func Load(dir string) (*Model, error) {
	return family.Load(dir, family.Decoders(), func(c *checkpoint.Checkpoint) *Model { return &Model{family.Read(c).Decoder} })
}

// Width returns the size of a token's hidden state.
func (m *Model) Width() int { return m.decoder.Width() }

// VocabSize returns the number of token ids.
func (m *Model) VocabSize() int { return m.decoder.VocabSize() }

// MaxTokens returns the length of the longest text.
func (m *Model) MaxTokens() int { return m.decoder.MaxTokens }

// EndIDs returns the tokens that end a text: eos_token_id, of generation_config.json if it has one.
func (m *Model) EndIDs() []int { return slices.Clone(m.decoder.Rules.End) }
