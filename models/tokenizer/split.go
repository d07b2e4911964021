package tokenizer

import (
	"strings"
	"unicode/utf8"
)

// A behavior says what becomes of a pattern's matches when a text is cut at them.
type behavior string

const (
	removed            behavior = "Removed"
	isolated           behavior = "Isolated"
	contiguous         behavior = "Contiguous"
	mergedWithPrevious behavior = "MergedWithPrevious"
	mergedWithNext     behavior = "MergedWithNext"
)

// joins reports whether two neighbors stay together, given which are matches.
func (b behavior) joins(left, right bool) bool {
	switch b {
	case contiguous:
		return left == right
	case mergedWithPrevious:
		return !left && right
	case mergedWithNext:
		return left && !right
	}
	return false
}

// split cuts at the matches of a pattern or, inverted, at what lies between them.
func split(matches pattern, b behavior, invert bool) stage {
	return func(e *encoder, p piece, rest pipeline) {
		var held Span // not yet handed on, as what follows may join it
		var wasMatch bool
		extend := func(end int, isMatch bool) {
			if !b.joins(wasMatch, isMatch) {
				rest.run(e, p.slice(held.Start, held.End))
				held.Start = held.End
			}
			if held.End, wasMatch = end, isMatch; isMatch && b == removed {
				held.Start = end
			}
		}
		matches(e, p.text, func(start, end int) bool {
			if start > held.End {
				extend(start, invert)
			}
			extend(end, !invert)
			return !e.done()
		})
		if held.End < len(p.text) {
			extend(len(p.text), invert)
		}
		rest.run(e, p.slice(held.Start, held.End))
	}
}

// splitAtSpace cuts at white space, which it drops, and around each character
// of the class alone.
func splitAtSpace(alone class) stage {
	return func(e *encoder, p piece, rest pipeline) {
		start := 0
		for at, r := range p.text {
			c := classes.of(r)
			if c&(space|alone) == 0 {
				continue
			}
			rest.run(e, p.slice(start, at))
			if start = at + utf8.RuneLen(r); c&alone != 0 {
				rest.run(e, p.slice(at, start))
			}
			if e.done() {
				return
			}
		}
		rest.run(e, p.slice(start, len(p.text)))
	}
}

// wordsAndSymbols matches \w+|[^\w\s]+.
func wordsAndSymbols(_ *encoder, text string, yield func(start, end int) bool) {
	for start := 0; start < len(text); {
		n, c := runLength(text[start:], wordPart|space)
		if c != space && !yield(start, start+n) {
			return
		}
		start += n
	}
}

// runLength measures the characters at the start of text that agree in some properties.
func runLength(text string, properties class) (length int, c class) {
	for at, r := range text {
		if next := classes.of(r) & properties; at == 0 {
			c = next
		} else if next != c {
			return at, c
		}
	}
	return len(text), c
}

func splitDigits(individually bool) stage {
	if individually {
		return split(number.each, isolated, false)
	}
	return split(number.each, contiguous, false)
}

// A prefixRule says which pieces get a space in front.
type prefixRule string

const (
	prefixAlways prefixRule = "always"
	prefixFirst  prefixRule = "first"
	prefixNever  prefixRule = "never"
)

// metaspace writes a mark for each space and, by the rule, before a piece that
// begins with neither. If cut is set, each mark begins a word.
func metaspace(mark string, rule prefixRule, cut bool) pipeline {
	plain := replaceAll(literally(" "), mark)
	prefixed := rewrite(func(w *editor) {
		w.prepend(mark)
		plain(w)
	})
	line := pipeline{func(e *encoder, p piece, rest pipeline) {
		wanted := rule == prefixAlways || rule == prefixFirst && p.first
		if wanted && p.text[0] != ' ' && !strings.HasPrefix(p.text, mark) {
			prefixed.stage(e, p, rest)
		} else {
			plain.stage(e, p, rest)
		}
	}}
	if cut {
		line = append(line, split(literally(mark), mergedWithNext, false))
	}
	return line
}
