package tokenizer

import (
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/graphemes"
)

// A charsMap is SentencePiece's table of replacements. Its file holds the size
// in bytes of a double-array trie, the trie in the layout of darts-clone, and
// the replacements, each ended by a zero byte.
type charsMap struct {
	units        []uint32
	replacements string
}

// maxKeyLength bounds a search, since a damaged trie can hold a cycle.
const maxKeyLength = 64

func newCharsMap(data []byte) (*charsMap, error) {
	errDamaged := errors.New("the precompiled_charsmap is damaged")
	if len(data) < 8 {
		return nil, errDamaged
	}
	size, data := binary.LittleEndian.Uint32(data), data[4:]
	if size < 4 || uint64(size) > uint64(len(data)) || !utf8.Valid(data[size:]) {
		return nil, errDamaged
	}
	m := &charsMap{units: make([]uint32, size/4), replacements: string(data[size:])}
	_, err := binary.Decode(data, binary.LittleEndian, m.units)
	return m, err
}

func (m *charsMap) unit(at uint32) uint32 {
	if uint64(at) >= uint64(len(m.units)) {
		return 1 << 31 // neither a label nor a replacement
	}
	return m.units[at]
}

// find returns the length and the replacement of the shortest or the longest
// key that text begins with. The length is 0 if there is none.
func (m *charsMap) find(text string, longest bool) (length int, replacement string) {
	offset := func(unit uint32) uint32 { return unit >> 10 << (unit & (1 << 9) >> 6) }
	at := offset(m.units[0])
	for i := range min(len(text), maxKeyLength) {
		at ^= uint32(text[i])
		unit := m.unit(at)
		if text[i] == 0 || unit&(1<<31|0xFF) != uint32(text[i]) {
			break
		}
		at ^= offset(unit)
		if endsKey := unit&(1<<8) != 0; !endsKey || i+1 < len(text) && !utf8.RuneStart(text[i+1]) {
			continue
		}
		if value := int(m.unit(at) &^ (1 << 31)); value < len(m.replacements) && utf8.RuneStart(m.replacements[value]) {
			length = i + 1
			replacement, _, _ = strings.Cut(m.replacements[value:], "\x00")
		}
		if !longest {
			break
		}
	}
	return length, replacement
}

// byLongestKey applies the table as SentencePiece does.
func (m *charsMap) byLongestKey(w *editor) {
	for at := 0; at < len(w.text); {
		n, replacement := m.find(w.text[at:], true)
		if n > 0 {
			w.replaceEach(at, at+n, replacement)
		} else {
			n = charLength(w.text[at:])
		}
		at += n
	}
}

// byGrapheme applies the table as the tokenizers library does: to a whole
// grapheme of under six bytes if a key begins it, and otherwise to each of its
// characters.
func (m *charsMap) byGrapheme(w *editor) {
	replace := func(start, end int) bool {
		n, replacement := m.find(w.text[start:end], false)
		if n > 0 {
			w.replaceEach(start, end, replacement)
		}
		return n > 0
	}
	for g := graphemes.FromString(w.text); g.Next(); {
		start, end := g.Start(), g.End()
		if end-start < 6 && (replace(start, end) || start+charLength(w.text[start:]) == end) {
			continue
		}
		for at, r := range w.text[start:end] {
			replace(start+at, start+at+utf8.RuneLen(r))
		}
	}
}
