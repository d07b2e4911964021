// Package roberta runs RoBERTa (Liu and others, 2019) from a Hugging Face checkpoint: the encoder,
// embeddings of whole texts, and the head that predicts masked tokens. [Recipe] prepares text as its
// pretraining does.
//
// The sequences of a batch may differ in length, or be padded. Either way they run packed, with no
// work spent on padding, and each gives the same bits as it does alone.
package roberta

import (
	"github.com/heed/heed/models/internal/family"
)

// A Model is made by [Load]. It is safe for concurrent use.
type Model struct{ net *family.Model }

// Load reads a Hugging Face folder whose model_type is roberta or xlm-roberta. The masked-token head
// is optional. For another type of model, the error matches [errors.ErrUnsupported].
func Load(dir string) (*Model, error) {
	net, err := family.Load(dir, "roberta", "xlm-roberta")
	if err != nil {
		return nil, err
	}
	return &Model{net}, nil
}

// Width returns the length of a hidden state.
func (m *Model) Width() int { return m.net.Width() }

// VocabSize returns the highest token id plus one.
func (m *Model) VocabSize() int { return m.net.VocabSize() }

// MaxTokens returns the most tokens in a sequence, counting <s> and </s> but no padding.
func (m *Model) MaxTokens() int { return m.net.MaxTokens }
