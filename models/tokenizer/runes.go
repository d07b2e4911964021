package tokenizer

import (
	"slices"
	"sync/atomic"
	"unicode"

	"golang.org/x/text/unicode/rangetable"
)

// A runeTable remembers a function of characters, a block at a time as texts
// use them, because each search of Unicode's tables costs more than the rest of
// the pipeline.
type runeTable[T any] struct {
	compute func(rune) T
	blocks  [0x20000 / 256]atomic.Pointer[[256]T]
}

func (t *runeTable[T]) of(r rune) T {
	if int(r>>8) >= len(t.blocks) {
		return t.compute(r)
	}
	block := t.blocks[r>>8].Load()
	if block == nil {
		block = new([256]T)
		for i := range block {
			block[i] = t.compute(r&^0xFF + rune(i))
		}
		t.blocks[r>>8].Store(block)
	}
	return block[r&0xFF]
}

// The tokenizers library takes BERT's categories from Unicode 8.
var unicode8 = rangetable.Assigned("8.0.0")

// formerCategories holds the characters that have changed theirs since.
var formerCategories = map[rune]*unicode.RangeTable{
	0x166D: unicode.P, 0x1734: unicode.Mn, 0x1885: unicode.L, 0x1886: unicode.L, 0xA9BD: unicode.Mn, 0x111C9: unicode.P,
}

func wasIn(r rune, categories ...*unicode.RangeTable) bool {
	if former, ok := formerCategories[r]; ok {
		return slices.Contains(categories, former)
	}
	return unicode.In(r, categories...) && unicode.Is(unicode8, r)
}

// A class is a set of the properties by which words are cut.
type class uint8

const (
	letter class = 1 << iota
	number
	space
	punctuation // as BERT has it, with all of ASCII's symbols
	wordPart    // \w
)

var classes = runeTable[class]{compute: func(r rune) (c class) {
	switch {
	case unicode.IsLetter(r):
		return letter | wordPart
	case unicode.IsNumber(r):
		c = number
	case unicode.IsSpace(r):
		return space
	case wasIn(r, unicode.P) || r <= unicode.MaxASCII && unicode.IsSymbol(r):
		c = punctuation
	}
	if unicode.In(r, unicode.Nl, unicode.Other_Alphabetic, unicode.M, unicode.Nd, unicode.Pc, unicode.Join_Control) {
		c |= wordPart
	}
	return c
}}

func (c class) has(r rune) bool { return classes.of(r)&c != 0 }
