package rnope

import (
	"errors"
	"iter"

	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/state"
	"github.com/heed/heed/paged"
	"github.com/heed/heed/tensor"
)

// A State is one text, held as each layer's keys and values. It serves one goroutine at a time.
//
// Tokens go through the layers in chunks, so a long prompt needs little memory beyond the caches.
// A call that fails, is cancelled or panics in Hidden leaves the state as it was. If the windows have moved on
// by then, the next call reads the text again.
type State struct {
	model *Model
	text  *decoder.Text
}

// NewState returns an empty text whose keys and values are stored as T. A 16-bit type halves their
// memory, and what each new token has to read.
func NewState[T tensor.Float](m *Model) (*State, error) {
	if m == nil || m.net == nil {
		return nil, errors.New("rnope: there is no model; make one with Load")
	}
	store := state.Store{Rings: true}
	switch any(T(0)).(type) {
	case tensor.Float16:
		store.Storage = paged.Float16
	case tensor.BFloat16:
		store.Storage = paged.BFloat16
	}
	cache, err := m.net.NewCache(store)
	if err != nil {
		return nil, nn.Named("rnope", err)
	}
	return &State{m, cache.NewText("rnope")}, nil
}

// Len returns the number of tokens in the text.
func (s *State) Len() int { return s.text.Len() }

// Bytes returns the memory that the caches have taken.
func (s *State) Bytes() int64 { return s.text.States.Bytes() }

// Reserve takes the caches' memory for a text of the given length in all. Without it they grow as needed.
func (s *State) Reserve(tokens int) error { return nn.Named("rnope", s.text.Reserve(tokens)) }

// Reset empties the text, and keeps the memory for the next.
func (s *State) Reset() { s.text.Reset() }

// Feed adds tokens to the text, and computes no logits.
func (s *State) Feed(ids []int, opts Options) error { return s.text.Feed(ids, opts) }

// Next returns the logits of the token that would follow the text, which must not be empty.
// To sample, draw a token from them and Feed it.
func (s *State) Next(opts Options) ([]float32, error) { return s.text.Next(opts) }

// Logits is like Feed, and returns a row for each token: the logits of the one after it.
func (s *State) Logits(ids []int, opts Options) (tensor.Matrix[float32], error) {
	return s.text.Logits(ids, opts)
}

// Score is like Feed, and returns the natural logarithm of each token's probability after all
// those before it. The first token of a text is taken as given, and gets 0.
func (s *State) Score(ids []int, opts Options) ([]float32, error) {
	return s.text.Score(ids, opts)
}

// Generate continues the text, which must not be empty, with the likeliest token at each step,
// among those that generation_config.json does not ban.
// Each token is in the text by the time it is yielded. The sequence ends only with an error, such
// as the text reaching [Model.MaxTokens], so break at one of [Model.EndIDs] or when you have enough.
func (s *State) Generate(opts Options) iter.Seq2[int, error] {
	return s.text.Generate(opts)
}
