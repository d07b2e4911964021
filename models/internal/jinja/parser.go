package jinja

import "slices"

const maxNesting = 200

// A parser compiles tokens to closures as it reads them.
type parser struct {
	tokens   []token // those not yet read; the last stays
	line     int
	nesting  int
	inLoop   bool
	mentions map[string]bool // of the macro that is being read
}

func (p *parser) next() token {
	t := p.tokens[0]
	if p.line = t.line; t.kind != endOfTemplate {
		p.tokens = p.tokens[1:]
	}
	return t
}

// sees reports whether the next token is one of some words or symbols.
func (p *parser) sees(texts ...string) bool {
	t := p.tokens[0]
	return (t.kind == word || t.kind == symbol) && slices.Contains(texts, t.text)
}

func (p *parser) accept(text string) bool {
	found := p.sees(text)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.unexpected(quoted(text))
	}
}

func (p *parser) unexpected(wanted string) {
	switch t := p.next(); t.kind {
	case endOfTemplate:
		fail("expected %s, but the template ends", wanted)
	case constant:
		fail("expected %s, but found %s", wanted, describe(t.value))
	default:
		fail("expected %s, but found %s", wanted, quoted(t.text))
	}
}

func (p *parser) name() string {
	if p.tokens[0].kind != word {
		p.unexpected("a name")
	}
	return p.next().text
}

// commas reads elements up to and with a closing bracket.
func (p *parser) commas(closer string, element func()) {
	for !p.accept(closer) {
		if element(); !p.sees(closer) {
			p.expect(",")
		}
	}
}

// nest counts a level of recursion, and returns the function that ends it.
func (p *parser) nest() func() {
	if p.nesting++; p.nesting > maxNesting {
		fail("%w: it nests more than %d deep", ErrLimit, maxNesting)
	}
	return func() { p.nesting-- }
}
