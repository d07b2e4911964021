package tokenizer

import (
	"errors"
	"fmt"
	"unicode/utf8"
)

// The kinds of model, as tokenizer.json names them.
const (
	kindBPE       = "BPE"
	kindUnigram   = "Unigram"
	kindWordPiece = "WordPiece"
	kindWordLevel = "WordLevel"
)

// maxPieceLength bounds, in bytes, the work of seeking pieces at one place in a word.
const maxPieceLength = 1024

// modelSettings describes a model, apart from its vocabulary.
type modelSettings struct {
	Kind         string  `json:"type"`
	UnknownToken *string `json:"unk_token"`
	UnknownID    *int    `json:"unk_id"`
	Prefix       string  `json:"continuing_subword_prefix"`
	Suffix       string  `json:"end_of_word_suffix"`
	MaxWordChars int     `json:"max_input_chars_per_word"`
	FuseUnknown  bool    `json:"fuse_unk"`
	ByteFallback bool    `json:"byte_fallback"`
	IgnoreMerges bool    `json:"ignore_merges"`
	Dropout      float64 `json:"dropout"`

	byteLevel bool
	merges    mergeTable
	scores    []float64   // by the ids of the pieces that are scored
	scored    *vocabulary // Marian's own pieces; otherwise nil, for the vocabulary itself
}

func (s modelSettings) build(v *vocabulary) (model, error) {
	switch {
	case s.Kind == kindBPE:
		return newBPE(s, v)
	case s.byteLevel:
		return nil, unsupported("pre_tokenizer ByteLevel with the model %s", s.Kind)
	case v.longest > maxPieceLength:
		return nil, fmt.Errorf("the vocabulary has a token of %d bytes, over the limit of %d", v.longest, maxPieceLength)
	case s.Kind == kindUnigram:
		return newUnigram(s, v)
	case s.Kind == kindWordPiece:
		return wordPiece(v.pieces, s.Prefix, s.unknown(v), s.MaxWordChars), nil
	}
	return wordLevel(v.pieces, s.unknown(v)), nil
}

func (s modelSettings) unknown(v *vocabulary) int32 {
	if s.UnknownToken == nil {
		return noID
	}
	return v.pieces.find(*s.UnknownToken)
}

var errNoUnknown = errors.New("the vocabulary cannot spell the text, and lacks a token for unknown text")

func (e *encoder) emitUnknown(id int32, p piece, start, end int) {
	if id == noID {
		e.err = fmt.Errorf("%w: %.40q", errNoUnknown, p.text[start:end])
		return
	}
	e.emit(id, p, start, end)
}

// wordPiece takes the longest piece that fits, again and again. A word that is
// too long, or where none fits, is unknown as a whole.
func wordPiece(pieces *trie, prefix string, unknown int32, maxChars int) model {
	continuations := pieces.walk(0, prefix)
	return func(e *encoder, p piece) {
		at, before := 0, e.tokens.len()
		if len(p.text) <= maxChars || utf8.RuneCountInString(p.text) <= maxChars {
			for node := int32(0); at < len(p.text); node = continuations {
				id, n := pieces.longest(node, p.text[at:], e.allows)
				if n == 0 {
					break
				}
				e.emit(id, p, at, at+n)
				at += n
			}
		}
		if at < len(p.text) {
			e.tokens = e.tokens.slice(0, before)
			e.emitUnknown(unknown, p, 0, len(p.text))
		}
	}
}

func wordLevel(pieces *trie, unknown int32) model {
	return func(e *encoder, p piece) {
		if id := pieces.find(p.text); e.allows(id) {
			e.emit(id, p, 0, len(p.text))
		} else {
			e.emitUnknown(unknown, p, 0, len(p.text))
		}
	}
}

// byteIDs holds the token for each byte, or noID.
type byteIDs [256]int32

// fallbackTokens spell the bytes of a character that is outside the vocabulary.
var fallbackTokens = func() *[256]string {
	var tokens [256]string
	for b := range tokens {
		tokens[b] = fmt.Sprintf("<0x%02X>", b)
	}
	return &tokens
}()

func newByteIDs(pieces *trie, tokens *[256]string) *byteIDs {
	var ids byteIDs
	for b, token := range tokens {
		ids[b] = pieces.find(token)
	}
	return &ids
}

// spells reports whether there is a token for each byte. A nil table has none.
func (ids *byteIDs) spells(text string) bool {
	for i := range len(text) {
		if ids == nil || ids[text[i]] == noID {
			return false
		}
	}
	return true
}
