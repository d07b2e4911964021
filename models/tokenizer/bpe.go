package tokenizer

import (
	"errors"
	"math"
	"slices"
)

// A bpe model takes a word apart into characters or bytes, and merges neighbors.
type bpe struct {
	modelSettings
	pieces   *trie
	bytes    *byteIDs // if the model reads bytes
	fallback *byteIDs // if it spells unknown characters in bytes
	unknown  int32
}

func newBPE(s modelSettings, v *vocabulary) (model, error) {
	switch {
	case s.Dropout != 0:
		return nil, unsupported("BPE with dropout")
	case s.Prefix != "":
		return nil, unsupported("BPE with a continuing_subword_prefix")
	case s.Suffix != "":
		return nil, unsupported("BPE with an end_of_word_suffix")
	}
	b := &bpe{modelSettings: s, pieces: v.pieces, unknown: s.unknown(v)}
	if s.byteLevel {
		b.bytes = newByteIDs(v.pieces, byteLetters)
	} else if s.ByteFallback {
		b.fallback = newByteIDs(v.pieces, fallbackTokens)
	}
	return b.encode, nil
}

func (b *bpe) encode(e *encoder, p piece) {
	if len(p.text) > math.MaxInt32/2 {
		e.err = errors.New("the text has a word of over 1 GiB")
		return
	}
	if b.IgnoreMerges {
		if id := b.find(p.text); e.allows(id) {
			e.emit(id, p, 0, len(p.text))
			return
		}
	}
	before := e.tokens.len()
	for window := mergeWindow; !b.mergeInWindows(e, p, window); window = 8 * min(window, len(p.text)/8+1) {
		e.tokens = e.tokens.slice(0, before)
	}
}

// mergeWindow is how many bytes of a long word are merged at once, which takes some 40 bytes for each.
const mergeWindow = 16 << 10

// mergeInWindows emits a word's tokens, unless the window is too short to find them.
//
// Tokens are the word's own if each two neighbors, merged by themselves, stay apart. That holds
// within a window, and so throughout if each window finds again the token that it begins with.
func (b *bpe) mergeInWindows(e *encoder, p piece, window int) bool {
	shared := symbol{id: noID}
	for at := 0; at < len(p.text) && e.err == nil; {
		end := len(p.text)
		if end-at > window {
			end = charStart(p.text, at+window)
		}
		b.takeApart(e, p.text[at:end])
		merged := e.word.merge(b.merges, e.allows)
		if shared.id != noID && (len(merged) == 0 || merged[0].id != shared.id || merged[0].end != shared.end-shared.start) {
			return false
		}
		kept, next := len(merged), end
		if end < len(p.text) {
			// The last quarter may change with what follows. The bytes that spell an unknown character stay together.
			kept--
			for kept > 0 && (int(merged[kept].end) > window/4*3 || merged[kept].start < merged[kept-1].end) {
				kept--
			}
			if kept <= 0 {
				return false
			}
			shared, next = merged[kept], at+int(merged[kept].start)
		}
		for _, s := range merged[:kept] {
			e.emit(s.id, p, at+int(s.start), at+int(s.end))
		}
		at = next
	}
	return true
}

func (b *bpe) find(text string) int32 {
	if b.bytes == nil {
		return b.pieces.find(text)
	}
	var node int32
	for i := 0; i < len(text) && node != noNode; i++ {
		node = b.pieces.walk(node, byteLetters[text[i]])
	}
	return b.pieces.id(node)
}

// takeApart fills the encoder's word. As in the tokenizers library, a model
// without an unknown token leaves out what it cannot spell.
func (b *bpe) takeApart(e *encoder, text string) {
	w := &e.word
	w.symbols = slices.Grow(w.symbols[:0], len(text))
	afterUnknown := false
	for start, end := 0, 0; start < len(text) && e.err == nil; start = end {
		var id int32
		if b.bytes != nil {
			end, id = start+1, b.bytes[text[start]]
		} else {
			end = start + charLength(text[start:])
			id = b.pieces.find(text[start:end])
		}
		fuses := afterUnknown && b.FuseUnknown
		afterUnknown = false
		switch {
		case e.allows(id):
			w.add(id, start, end)
		case b.fallback.spells(text[start:end]):
			for at := start; at < end; at++ {
				w.add(b.fallback[text[at]], start, end)
			}
		case b.UnknownToken == nil:
		case b.unknown == noID:
			e.err = errNoUnknown
		case fuses:
			w.symbols[len(w.symbols)-1].end, afterUnknown = int32(end), true
		default:
			w.add(b.unknown, start, end)
			afterUnknown = true
		}
	}
}
