// Package ponet runs PoNet (Tan and others, 2021) from a Hugging Face checkpoint. It is BERT's encoder
// with pooling in place of self-attention, so its time and memory are linear in a sequence's length.
//
// The sequences of a batch may differ in length, or be padded. Either way they run packed, with no
// work spent on padding, and each gives the same bits as it does alone.
package ponet

import (
	"github.com/heed/heed/models/internal/family"
)

// A Model is made by [Load]. It is safe for concurrent use.
type Model struct{ net *family.Model }

// Load reads a Hugging Face folder whose model_type is ponet. The pooler is optional. For another
// type of model, the error matches [errors.ErrUnsupported].
func Load(dir string) (*Model, error) {
	net, err := family.Load(dir, "ponet")
	if err != nil {
		return nil, err
	}
	return &Model{net}, nil
}

// Width returns the length of a hidden state.
func (m *Model) Width() int { return m.net.Width() }

// VocabSize returns the highest token id plus one.
func (m *Model) VocabSize() int { return m.net.VocabSize() }

// MaxTokens returns the most tokens in a sequence, counting [CLS], [SEP] and any padding on the left.
func (m *Model) MaxTokens() int { return m.net.MaxTokens }
