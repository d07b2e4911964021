package models

import (
	"errors"
	"slices"

	"github.com/heed/heed/models/internal/nn"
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
//
// Unless it is to be cut, a text of any length is read in overlapping windows, and each token
// gets its class from the one where it is farthest from an end.
func (m *Model) Tag(inputs []Input, opts Options) ([][]Tag, error) {
	p := m.begin(Tagging, opts)
	long := m.prepareLong(p, len(inputs), opts, func(i int) (tokenizer.Encoding, []view, error) { return m.viewsToTag(inputs[i], opts) })
	if !p.OK() {
		return finish[[][]Tag](p, nil)
	}
	tags, k := make([][]Tag, len(inputs)), classifier{labels: m.classifier.labels, softmax: true}
	for j, states := range m.net.States(p, long.batch) {
		i, v := long.inputs[j], long.views[j]
		t, first, end := long.encodings[i], v.first, v.end
		if j > 0 && long.inputs[j-1] == i {
			first = (long.views[j-1].end + first) / 2
		}
		if j+1 < len(long.views) && long.inputs[j+1] == i {
			end = (end + long.views[j+1].first) / 2
		}
		logits := p.Result(end-first, len(k.labels))
		m.net.Heads[nn.TokenClass].Logits(p, logits, states.SliceRows(first-v.shift, end-v.shift))
		for n, class := range k.classes(p, logits) {
			if n += first; inputs[i].kind == tokenIDs {
				tags[i] = append(tags[i], Tag{Class: class, ID: t.IDs[n], Word: n})
			} else if !t.Special[n] {
				tags[i] = append(tags[i], Tag{class, t.IDs[n], t.Offsets[n].Start, t.Offsets[n].End, t.Words[n]})
			}
		}
	}
	return finish(p, tags)
}

func (m *Model) viewsToTag(in Input, opts Options) (t tokenizer.Encoding, parts []view, err error) {
	if in.kind == twoTexts {
		return t, nil, errors.New("a pair cannot be tagged, since offsets are into one text")
	}
	limits := m.limits(m.net.MaxTokens, opts)
	if limits.Offsets = true; !opts.Truncate {
		limits.MaxTokens = 0
	}
	if t, err = m.tokenize(in, limits); err != nil {
		return t, nil, err
	} else if in.kind == tokenIDs || len(t.IDs) <= m.net.MaxTokens {
		return t, []view{{Encoding: t, end: len(t.IDs)}}, nil
	}
	limit := m.withinTokenizer(m.net.MaxTokens)
	parts, err = views(t, len(slices.DeleteFunc(slices.Clone(t.Special), func(special bool) bool { return special })), limit, limit/4)
	return t, parts, err
}
