package grammar

import (
	"fmt"
	"slices"
	"unicode/utf8"
)

// A node is an expression over bytes. Nodes form a graph, in whose cycles a byte is read or the last part is entered.
type node struct {
	kind        kind
	low, high   byte    // of a span
	parts       []*node // a repeat has one
	least, most int     // of a repeat
	settled     bool    // some text is known to fit, so prune leaves it alone and grammars can share it
}

type kind uint8

const (
	eitherKind kind = iota
	sequenceKind
	repeatKind
	spanKind
)

const unbounded = 1<<31 - 1

func span(low, high byte) *node { return &node{kind: spanKind, low: low, high: high, settled: true} }

func either(choices ...*node) *node { return &node{kind: eitherKind, parts: choices} }

func sequence(parts ...*node) *node { return &node{kind: sequenceKind, parts: parts} }

func optional(n *node) *node { return either(sequence(), n) }

func repeat(n *node, least, most int) *node {
	if least > most {
		return either()
	}
	return &node{kind: repeatKind, parts: []*node{n}, least: least, most: most}
}

var singleBytes = func() (nodes [256]*node) {
	for b := range nodes {
		nodes[b] = span(byte(b), byte(b))
	}
	return nodes
}()

func literal(text string) *node {
	n := &node{kind: sequenceKind, parts: make([]*node, len(text)), settled: true}
	for i := range len(text) {
		n.parts[i] = singleBytes[text[i]]
	}
	return n
}

// prune removes the choices that no text fits, so that a reply never meets a dead end. It reports whether any text fits n.
func (n *node) prune() bool {
	users, lacking := map[*node][]*node{}, map[*node]int{n: 0}
	all, ready := []*node{n}, []*node(nil)
	for i := 0; i < len(all); i++ {
		at := all[i]
		if at.settled {
			ready = append(ready, at)
			continue
		}
		lacking[at] = map[kind]int{eitherKind: 1, sequenceKind: len(at.parts), repeatKind: min(at.least, 1)}[at.kind]
		if lacking[at] == 0 {
			ready = append(ready, at)
		}
		for _, part := range at.parts {
			if _, seen := lacking[part]; !seen {
				all, lacking[part] = append(all, part), 0
			}
			users[part] = append(users[part], at)
		}
	}
	for i := 0; i < len(ready); i++ {
		for _, user := range users[ready[i]] {
			if lacking[user]--; lacking[user] == 0 {
				ready = append(ready, user)
			}
		}
	}
	dead := func(part *node) bool { return lacking[part] > 0 }
	for _, at := range ready {
		if at.settled {
			continue
		}
		if at.settled = true; at.kind == eitherKind {
			at.parts = slices.DeleteFunc(slices.Clone(at.parts), dead)
		} else if at.kind == repeatKind && dead(at.parts[0]) {
			at.most = 0
		}
	}
	return n.settled
}

// shared settles a node that all grammars use.
func shared(n *node) *node {
	n.prune()
	return n
}

// A class is characters, as pairs of the first and last of a range.
type class []rune

func (c class) except(first, last rune) (rest class) {
	for pair := range slices.Chunk(c, 2) {
		if pair[0] < first {
			rest = append(rest, pair[0], min(pair[1], first-1))
		}
		if pair[1] > last {
			rest = append(rest, max(pair[0], last+1), pair[1])
		}
	}
	return rest
}

func (c class) has(r rune) bool { return !slices.Equal(c, c.except(r, r)) }

// plain returns a character of the class in UTF-8.
func (c class) plain() *node {
	n := either()
	for pair := range slices.Chunk(c.except(0xD800, 0xDFFF), 2) {
		n.addRange(pair[0], pair[1])
	}
	return n
}

// addRange splits a range until each of its bytes can vary on its own.
func (n *node) addRange(first, last rune) {
	cuts := []rune{0x7F, 0x7FF, 0xFFFF}
	for low := rune(0x3F); first >= utf8.RuneSelf && low < utf8.MaxRune; low = low<<6 | 0x3F {
		if first&low != 0 {
			cuts = append(cuts, first|low)
		}
		if last&low != low && last&^low > first {
			cuts = append(cuts, last&^low-1)
		}
	}
	for _, cut := range cuts {
		if first <= cut && cut < last {
			n.addRange(first, cut)
			n.addRange(cut+1, last)
			return
		}
	}
	n.addBytes(string(first), string(last))
}

// addBytes shares the first bytes with the choice before, since a class such as \pL has hundreds of ranges.
func (n *node) addBytes(low, high string) {
	first := span(low[0], high[0])
	if len(low) == 1 {
		n.parts = append(n.parts, first)
		return
	}
	sameStart := func(c *node) bool {
		return c.kind == sequenceKind && c.parts[0].low == first.low && c.parts[0].high == first.high
	}
	if len(n.parts) == 0 || !sameStart(n.parts[len(n.parts)-1]) {
		n.parts = append(n.parts, sequence(first, either()))
	}
	n.parts[len(n.parts)-1].parts[1].addBytes(low[1:], high[1:])
}

// escaped returns a character of the class as a JSON string has it.
func (c class) escaped() *node {
	n := c.except(0, 0x1F).except('"', '"').except('\\', '\\').plain()
	short := map[rune]string{'"': `\"`, '\\': `\\`, '\b': `\b`, '\f': `\f`, '\n': `\n`, '\r': `\r`, '\t': `\t`}
	for r := range '\\' + 1 {
		if escape, ok := short[r]; ok && c.has(r) {
			n.parts = append(n.parts, literal(escape))
		} else if r < 0x20 && c.has(r) {
			n.parts = append(n.parts, literal(fmt.Sprintf(`\u%04x`, r)))
		}
	}
	return n
}
