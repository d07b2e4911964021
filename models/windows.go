package models

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/heed/heed/models/tokenizer"
)

// WindowOptions adjusts [Model.Windows]. The zero value is the usual case.
type WindowOptions struct {
	// Tokens is the most that a window has, with the prompt and the special ones. 0 means all that [Model.Embed] reads.
	Tokens int
	// Overlap is about how many tokens a window shares with the one before: 0 means an eighth of its text, and -1 none.
	Overlap int
	// Prompt and Literal are those that the windows will be embedded with.
	Prompt  string
	Literal bool
}

// Windows cuts a text of any length into overlapping parts that [Model.Embed] reads whole, and returns
// their bytes. It cuts between words where it can. A text without tokens has no windows.
func (m *Model) Windows(text string, opts WindowOptions) ([]tokenizer.Span, error) {
	p := m.begin(Embedding, Options{})
	e := m.route(p, opts.Prompt, ByRecipe)
	if !p.OK() {
		return finish[[]tokenizer.Span](p, nil)
	}
	limits := e.recipeLimits(e.pipeline, Options{Truncate: true, Literal: opts.Literal})
	if opts.Tokens < 0 || opts.Tokens > limits.MaxTokens {
		p.Check(fmt.Errorf("option Tokens is %d, but must be from 1 to the model's limit of %d", opts.Tokens, limits.MaxTokens))
	}
	limits.MaxTokens, limits.Truncate = cmp.Or(opts.Tokens, limits.MaxTokens), false
	read := e.reader(p, e.pipeline, e.prompt, limits)
	if !p.OK() {
		return finish[[]tokenizer.Span](p, nil)
	}
	spans, err := e.windows(text, opts, limits.MaxTokens, read)
	p.Check(err)
	return finish(p, spans)
}

func (m *Model) windows(text string, opts WindowOptions, limit int, read textReader) (spans []tokenizer.Span, err error) {
	empty, _, errEmpty := read(Text(""))
	all, err := m.tokenize(Text(text), tokenizer.Options{Bare: true, Literal: opts.Literal, Offsets: true})
	room := limit - len(empty.IDs)
	overlap := max(cmp.Or(opts.Overlap, room/8), 0)
	if err = cmp.Or(err, errEmpty); err != nil {
		return nil, err
	} else if overlap >= room {
		return nil, fmt.Errorf("a window has room for %d tokens of text, which must be more than the overlap of %d", room, overlap)
	}
	bytesOf := func(first, end int) tokenizer.Span {
		return trimmed(text, tokenizer.Span{Start: all.Offsets[first].Start, End: all.Offsets[end-1].End})
	}
	for first, end := 0, 0; end < len(all.IDs); first = wordStart(all.Words, max(end-overlap, first+1), max(end-2*overlap, first+1)) {
		// Alone, a part may have other tokens than it had within the text.
		for end = min(first+room, len(all.IDs)); ; end -= 1 + (end-first)/32 {
			end = wordStart(all.Words, end, (first+end+1)/2)
			span := bytesOf(first, end)
			if _, _, err = read(Text(text[span.Start:span.End])); err == nil {
				break
			} else if !errors.Is(err, ErrTooLong) || end == first+1 {
				return nil, err
			}
		}
		if span := bytesOf(first, end); span.Start < span.End {
			spans = append(spans, span)
		}
	}
	return spans, nil
}

// wordStart moves back from a token to the first of its word, unless that is before the earliest.
func wordStart(words []int, token, earliest int) int {
	for i := token; i >= earliest && i < len(words); i-- {
		if words[i] != words[i-1] {
			return i
		}
	}
	return token
}

// trimmed leaves out the space at both ends, which some tokenizers count to a token.
func trimmed(text string, s tokenizer.Span) tokenizer.Span {
	part := text[s.Start:max(s.Start, s.End)]
	inner := strings.TrimSpace(part)
	start := s.Start + strings.Index(part, inner)
	return tokenizer.Span{Start: start, End: start + len(inner)}
}
