package train

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/nn"
)

// Ignored is the label of a token that has nothing to predict.
const Ignored = kernels.IgnoredLabel

// An Example is a text without padding, and what the model should make of it.
type Example struct {
	// IDs are the tokens that the model reads, special ones included. For a translation they are the source's.
	IDs []int
	// Types, if not nil, has an encoder's token type for each of IDs.
	Types []int
	// Target is what a translation's decoder reads, from its start token on.
	Target []int
	// Labels has, for each token of IDs or of a Target, the id to predict there, or [Ignored]. For a decoder
	// that is the next token, and for a tagger the index of a label. A classifier has none.
	Labels []int
	// Class is the index of a classifier's label. For PoNet's own objective it says how the text's two
	// parts stand: 0 in order, 1 swapped, and 2 from different documents.
	Class int
	// Memory, if not nil, is what Transformer-XL has read before IDs. The call moves it on.
	Memory *Memory
	// Texts are what an embedder reads, in place of IDs.
	Texts []TextIDs
	// Score says how well two texts match.
	Score float32

	query   string // a reranker's
	special []bool // PoNet's [CLS] and [SEP], where they do not have BERT's ids
}

func (e Example) tokens() int {
	count := len(e.IDs) + len(e.Target)
	for _, text := range e.Texts {
		count += len(text.IDs)
	}
	return count
}

// TextIDs are the tokens of a text that an embedder reads.
type TextIDs struct {
	IDs []int
	// Prompt is how many of the first are left out of the pooling.
	Prompt int

	special []bool
}

func (t TextIDs) tokens() nn.Tokens { return nn.Tokens{IDs: t.IDs, Special: t.special} }

func (m *Model) checkTexts(texts []TextIDs) error {
	if (len(texts) > 0) != (m.output == Vectors) {
		return errors.New("an embedder's examples have Texts, and no others do")
	}
	for _, text := range texts {
		if _, err := m.net.Reader().Prepare(text.tokens()); err != nil {
			return err
		}
		if text.Prompt < 0 || text.Prompt >= len(text.IDs) {
			return errors.New("no token is left after the prompt")
		}
	}
	return nil
}

// A Memory is Transformer-XL's, of one text. It carries no gradient. The zero value is empty.
type Memory struct{ inputs []float32 }

// A batch is examples that have been checked.
type batch struct {
	examples  []Example
	sequences []nn.Sequence // if the model has an encoder
	labels    int           // that are not ignored
}

func (m *Model) prepare(examples []Example) (b batch, err error) {
	if b.examples = examples; len(examples) == 0 {
		return b, errors.New("there are no examples")
	}
	for i, e := range examples {
		s, err := m.check(e)
		if err != nil {
			return b, fmt.Errorf("example %d: %w", i, err)
		}
		b.sequences = append(b.sequences, s)
		for _, label := range e.Labels {
			if label != Ignored {
				b.labels++
			}
		}
	}
	return b, nil
}

func (m *Model) check(e Example) (s nn.Sequence, err error) {
	if e.Texts != nil || m.output == Vectors {
		return s, m.checkTexts(e.Texts)
	}
	read, translates := e.IDs, m.translates()
	if translates {
		read = e.Target
	}
	words, positions := m.vocabulary()
	whole, outputs := m.output == Classes || m.output == Scores, cmp.Or(len(m.labels), words)
	switch classes := cmp.Or(len(m.labels), orders); {
	case len(read) == 0:
		return s, errors.New("there are no tokens")
	case e.Target != nil && !translates:
		return s, errors.New("it has a Target, but the model does not translate")
	case e.Memory != nil && (m.net.Kind != family.SegmentDecoder || len(e.Memory.inputs)%(len(m.net.Blocks)*m.net.Width()) != 0):
		return s, errors.New("it has a Memory that is not this model's")
	case whole && e.Labels != nil:
		return s, errors.New("it has Labels, but a classifier takes a Class")
	case !whole && len(e.Labels) != len(read):
		return s, fmt.Errorf("there are %d labels for %d tokens", len(e.Labels), len(read))
	case (m.output == Classes || m.ordersSentences()) && (e.Class < 0 || e.Class >= classes):
		return s, fmt.Errorf("its Class is %d, but must be from 0 to %d", e.Class, classes-1)
	}
	for i, label := range e.Labels {
		if (label < 0 || label >= outputs) && (label != Ignored || m.net.Kind == family.SegmentDecoder) {
			return s, fmt.Errorf("label %d at position %d is out of range: the model has 0 to %d", label, i, outputs-1)
		}
	}
	if m.family.Encodes || m.translates() {
		s, err = m.stacks()[0].Prepare(nn.Tokens{IDs: e.IDs, Types: e.Types, Special: e.special})
	}
	return s, cmp.Or(err, nn.CheckIDs("token id", read, words), nn.CheckLength(len(read), positions))
}
