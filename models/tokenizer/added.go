package tokenizer

import (
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxAddedLength bounds, in bytes, the work of seeking added tokens at one
// place in a text.
const maxAddedLength = 256

// An addedToken is found in the text whole, and is never split or merged.
type addedToken struct {
	ID         int
	Content    string
	Special    bool
	Normalized *bool // if absent, true unless the token is special
	LStrip     bool  // swallows the white space before it
	RStrip     bool  // swallows the white space after it
	SingleWord bool  `json:"single_word"` // is not found inside a word

	plain    bool   // the file gave a string, and so no flags
	verbatim bool   // decodes as itself, even if it is a piece of a byte-level model
	pattern  string // what is sought: the content, normalized if the flag says so
}

// UnmarshalJSON reads a token given as an object or as a string.
func (a *addedToken) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		a.plain = true
		return json.Unmarshal(data, &a.Content)
	}
	type fields addedToken
	return json.Unmarshal(data, (*fields)(a))
}

func (a *addedToken) isNormalized() bool {
	if a.Normalized != nil {
		return *a.Normalized
	}
	return !a.Special
}

// splitAdded returns the stage that cuts out some added tokens: the leftmost
// first, and the longest of those that begin in one place.
func splitAdded(tokens []*addedToken) stage {
	var begins [256]bool // spares most bytes of a text a search
	items := make([]item, len(tokens))
	for i, token := range tokens {
		items[i], begins[token.pattern[0]] = item{token.pattern, int32(i)}, true
	}
	patterns := newTrie(items)
	return func(e *encoder, p piece, rest pipeline) {
		text := p.text
		done := 0     // text before this is accounted for
		spaceEnd := 0 // remembered, so that a run of white space is measured once
		for at := 0; at < len(text); at++ {
			if !begins[text[at]] {
				continue
			}
			i, n := patterns.longest(0, text[at:], func(int32) bool { return true })
			if n == 0 {
				continue
			}
			token, start, end := tokens[i], at, at+n
			at = end - 1
			if e.literal && e.vocab.special[int32(token.ID)] || token.SingleWord && touchesWord(text[:start], text[end:]) {
				continue
			}
			if token.LStrip {
				start = done + len(strings.TrimRightFunc(text[min(done, start):start], unicode.IsSpace))
			}
			if token.RStrip {
				spaceEnd = len(text) - len(strings.TrimLeftFunc(text[max(end, spaceEnd):], unicode.IsSpace))
				end = spaceEnd
			}
			if start >= end {
				continue // the token before has swallowed it
			}
			if rest.run(e, p.slice(min(done, start), start)); e.done() {
				return
			}
			e.emit(int32(token.ID), p, start, end)
			e.endWord()
			done = end
		}
		rest.run(e, p.slice(done, len(text)))
	}
}

func touchesWord(before, after string) bool {
	left, _ := utf8.DecodeLastRuneInString(before)
	right, _ := utf8.DecodeRuneInString(after)
	return wordPart.has(left) || wordPart.has(right)
}
