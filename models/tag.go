package models

import (
	"errors"
	"strings"

	"github.com/heed/heed/models/tokenizer"
)

// A Tag is the class of one token of a text.
type Tag struct {
	Class
	ID int
	// Start and End are the token's bytes in the text, and Word counts the word that it is part of.
	Start, End, Word int
}

// Tag classifies the tokens of each text, but for the special ones around it. Of [IDs], it classifies
// all, and each is a word with no bytes. [Entities] joins the result into names.
func (m *Model) Tag(inputs []Input, opts Options) ([][]Tag, error) {
	p := m.begin(Tagging, opts)
	if !p.OK() {
		return finish[[][]Tag](p, nil)
	}
	tokens, limits := make([]tokenizer.Encoding, len(inputs)), m.limits(m.encoder.MaxTokens, opts)
	limits.Offsets = true
	batch := m.prepare(p, len(inputs), func(i int) (t tokenizer.Encoding, err error) {
		if inputs[i].kind == twoTexts {
			return t, errors.New("a pair cannot be tagged, since offsets are into one text")
		}
		tokens[i], err = m.tokenize(inputs[i], limits)
		return tokens[i], err
	})
	tags, k := make([][]Tag, len(inputs)), classifier{labels: m.classifier.labels, softmax: true}
	for i, states := range m.encoder.States(p, batch) {
		t, logits := tokens[i], p.Result(states.Rows, len(k.labels))
		m.encoder.TokenHead.Logits(p, logits, states)
		for j, class := range k.classes(p, logits) {
			if inputs[i].kind == tokenIDs {
				tags[i] = append(tags[i], Tag{Class: class, ID: t.IDs[j], Word: j})
			} else if !t.Special[j] {
				tags[i] = append(tags[i], Tag{class, t.IDs[j], t.Offsets[j].Start, t.Offsets[j].End, t.Words[j]})
			}
		}
	}
	return finish(p, tags)
}

// An Entity is a run of words with one label.
type Entity struct {
	Label      string  // without B- or I-
	Score      float32 // the mean over its words
	Start, End int     // its bytes in the text
}

// Entities joins the tags of a text as transformers' pipeline does with the strategy "first": a word
// has the class of its first token, B- begins an entity, and O is none.
func Entities(tags []Tag) []Entity {
	var entities []Entity
	words := 0 // of the last entity, while it may go on
	for i, tag := range tags {
		label, begins := strings.CutPrefix(tag.Label, "B-")
		if !begins {
			label = strings.TrimPrefix(label, "I-")
		}
		last := len(entities) - 1
		switch {
		case i > 0 && tag.Word == tags[i-1].Word:
			if words > 0 {
				entities[last].End = tag.End
			}
		case label == "O":
			words = 0
		case words > 0 && !begins && label == entities[last].Label:
			words++
			entities[last].End = tag.End
			entities[last].Score += (tag.Score - entities[last].Score) / float32(words)
		default:
			entities, words = append(entities, Entity{label, tag.Score, tag.Start, tag.End}), 1
		}
	}
	return entities
}
