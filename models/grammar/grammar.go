// Package grammar holds a model's reply to a JSON Schema, a Go type or a regular expression.
//
// A [Grammar] goes into [models.Writing] as its Constraint. Keep it for many replies: it remembers which tokens
// each of its states allows.
package grammar

import (
	"errors"
	"sync"
	"unicode"

	"github.com/heed/heed/models"
	"github.com/heed/heed/models/tokenizer"
)

// A Grammar is a set of texts. It is safe for concurrent use.
type Grammar struct {
	root     *node
	machines sync.Map // by tokenizer
}

// Start implements [models.Constraint].
func (g *Grammar) Start(t *tokenizer.Tokenizer) models.Matcher {
	found, ok := g.machines.Load(t)
	if !ok {
		found, _ = g.machines.LoadOrStore(t, newMachine(vocabularyOf(t)))
	}
	m := found.(*machine)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return &matcher{m, m.start(g.root)}
}

// Matches reports whether a whole text is one of the grammar's.
func (g *Grammar) Matches(text string) bool { return g.root.matches(text) }

// Literal is one text.
func Literal(text string) *Grammar { return &Grammar{root: literal(text)} }

// Token is one special token, which no text can stand for.
func Token(id int) *Grammar { return &Grammar{root: literal(specialBytes(id))} }

// Sequence is the parts, one after the other.
func Sequence(parts ...*Grammar) *Grammar { return &Grammar{root: sequence(roots(parts)...)} }

// Either is any one of the choices.
func Either(choices ...*Grammar) *Grammar { return &Grammar{root: either(roots(choices)...)} }

// Optional is g, or nothing.
func Optional(g *Grammar) *Grammar { return &Grammar{root: optional(g.root)} }

// Repeat is g any number of times, or not at all.
func Repeat(g *Grammar) *Grammar { return &Grammar{root: repeat(g.root, 0, unbounded)} }

// Without is any text that does not contain a marker, whose first character must occur in it only once.
func Without(marker string) *Grammar { return &Grammar{root: without(marker)} }

func roots(grammars []*Grammar) (nodes []*node) {
	for _, g := range grammars {
		nodes = append(nodes, g.root)
	}
	return nodes
}

func without(marker string) *node {
	runes := []rune(marker)
	matched := make([]*node, len(runes)+1) // what may follow so many of the marker's characters
	for i := range matched {
		matched[i] = either()
	}
	for i, r := range runes {
		others := anyRune.except(r, r).except(runes[0], runes[0])
		matched[i].parts = []*node{sequence(), sequence(others.plain(), matched[0]), sequence(literal(string(r)), matched[i+1])}
		if i > 0 {
			matched[i].parts = append(matched[i].parts, sequence(literal(string(runes[0])), matched[1]))
		}
	}
	matched[0].prune()
	return matched[0]
}

var anyRune = class{0, unicode.MaxRune}

var errImpossible = errors.New("no text can fit it")
