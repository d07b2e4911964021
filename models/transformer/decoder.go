package transformer

import (
	"fmt"
	"iter"
	"slices"

	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/state"
	"github.com/heed/heed/tensor"
)

// Translate yields the likeliest token at each step that generation_config.json does not ban, up to
// and including one of [Model.EndIDs]. A translation that outgrows [Model.MaxTokens] before that
// ends with an error.
func (m *Model) Translate(source []int, opts Options) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		d, err := m.start(source, opts)
		if err != nil {
			yield(0, err)
			return
		}
		for id, err := range d.text.Generate(opts) {
			if !yield(id, err) || slices.Contains(m.net.Rules.End, id) {
				return
			}
		}
	}
}

func (m *Model) start(source []int, opts Options) (*Decoder, error) {
	encoded, err := m.Encode(source, opts)
	if err != nil {
		return nil, err
	}
	d, err := m.NewDecoder(encoded, opts)
	if err != nil {
		return nil, err
	}
	return d, d.Feed([]int{m.StartID()}, opts)
}

// A Decoder is one translation in the making. It keeps the keys and values of the source and of its
// own tokens, so none is computed twice. A call that fails or is cancelled leaves it as it was.
// It serves one goroutine at a time.
type Decoder struct{ text *decoder.Text }

// NewDecoder returns an empty translation of what [Model.Encode] returned.
func (m *Model) NewDecoder(encoded tensor.Matrix[float32], opts Options) (*Decoder, error) {
	cache, err := m.net.NewCache(state.Store{})
	if err != nil {
		return nil, nn.Named("transformer", err)
	}
	p, text := nn.Begin(opts), cache.NewText("transformer")
	p.Check(encoded.Err())
	p.Check(nn.CheckLength(encoded.Rows, m.MaxTokens()))
	if encoded.Rows == 0 || encoded.Cols != m.Width() {
		p.Check(fmt.Errorf("encoded is %d × %d, but needs a row of %d for each of one or more tokens", encoded.Rows, encoded.Cols, m.Width()))
	}
	m.net.SetSource(p, text.States, encoded)
	return nn.Finish(p, "transformer", &Decoder{text})
}

// Len returns the number of tokens fed so far.
func (d *Decoder) Len() int { return d.text.Len() }

// Feed adds tokens to the translation, and computes no logits. Begin with [Model.StartID].
func (d *Decoder) Feed(ids []int, opts Options) error { return d.text.Feed(ids, opts) }

// Next returns the logits of the token that would follow those fed so far.
func (d *Decoder) Next(opts Options) ([]float32, error) { return d.text.Next(opts) }

// Logits is like Feed, and returns a row for each token: the logits of the one after it.
func (d *Decoder) Logits(ids []int, opts Options) (tensor.Matrix[float32], error) {
	return d.text.Logits(ids, opts)
}

// Score is like Feed, and returns the natural logarithm of each token's probability after the
// source and the tokens before it. The start token gets 0.
func (d *Decoder) Score(ids []int, opts Options) ([]float32, error) {
	return d.text.Score(ids, opts)
}
