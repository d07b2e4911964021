package jinja

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endOfTemplate tokenKind = iota
	plainText
	word
	constant
	symbol // an operator, a bracket, or one of {{ }} {% %}
)

type token struct {
	kind  tokenKind
	text  string
	value Value // of a constant
	line  int
}

const maxWord = 256

var (
	tagStart   = regexp.MustCompile(`\{[{%#][-+]?`)
	rawStart   = regexp.MustCompile(`^\s*raw\s*-?%\}`)
	rawEnd     = regexp.MustCompile(`\{%([-+]?)\s*endraw\s*([-+]?)%\}`)
	wordForm   = regexp.MustCompile(`^[\pL_][\pL\pN\pM_]*`)
	indexForm  = regexp.MustCompile(`^\d+`)
	numberForm = regexp.MustCompile(`^(?i:0[box][\da-f_]+|\d+(_\d+)*(\.\d+(_\d+)*)?(e[-+]?\d+)?)`)
	symbolForm = regexp.MustCompile(`^(//|\*\*|[=!<>]=|[-+*/%~\[\](){}<>=.:|,])`)
	newlines   = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

type lexer struct {
	rest      string
	line      *int
	lineStart bool // nothing has been read of this line
	tokens    []token
}

// lex cuts a template into tokens, and applies the rules for white space around tags.
func lex(source string, line *int) []token {
	*line = 1
	l := lexer{rest: strings.TrimSuffix(newlines.Replace(source), "\n"), line: line, lineStart: true}
	for {
		at := tagStart.FindStringIndex(l.rest)
		if at == nil {
			l.emit(plainText, l.rest, nil)
			l.emit(endOfTemplate, "", nil)
			return l.tokens
		}
		opener, sign := l.rest[at[0]:at[0]+2], l.rest[at[0]+2:at[1]]
		l.text(at[0], sign, opener != "{{")
		l.take(at[1] - at[0])
		switch {
		case opener == "{#":
			l.comment()
		case opener == "{{":
			l.code(opener, "}}")
		case rawStart.MatchString(l.rest):
			l.raw()
		default:
			l.code(opener, "%}")
		}
	}
}

func (l *lexer) emit(kind tokenKind, text string, value Value) {
	l.tokens = append(l.tokens, token{kind, text, value, *l.line})
}

func (l *lexer) take(n int) (taken string) {
	if taken, l.rest = l.rest[:n], l.rest[n:]; n > 0 {
		*l.line += strings.Count(taken, "\n")
		l.lineStart = taken[n-1] == '\n'
	}
	return taken
}

func (l *lexer) skipSpace() { l.take(len(l.rest) - len(strings.TrimLeftFunc(l.rest, isSpace))) }

// text reads the n bytes before a tag, which has a sign or none.
func (l *lexer) text(n int, sign string, isBlock bool) {
	text := l.rest[:n]
	trimmed, lastLine := strings.TrimRightFunc(text, isSpace), strings.LastIndexByte(text, '\n')+1
	if sign == "-" {
		text = trimmed
	} else if sign == "" && isBlock && (lastLine > 0 || l.lineStart) && len(trimmed) <= lastLine {
		text = text[:lastLine]
	}
	l.emit(plainText, text, nil)
	l.take(n)
}

// afterTag skips the white space that a tag's end takes with it.
func (l *lexer) afterTag(sign string, isBlock bool) {
	if sign == "-" {
		l.skipSpace()
	} else if sign != "+" && isBlock && strings.HasPrefix(l.rest, "\n") {
		l.take(1)
	}
}

func (l *lexer) comment() {
	n := strings.Index(l.rest, "#}")
	if n < 0 {
		fail("a comment is not closed")
	}
	l.afterTag(l.take(n + 2)[max(n-1, 0):n], true)
}

func (l *lexer) raw() {
	if strings.HasSuffix(l.take(len(rawStart.FindString(l.rest))), "-%}") {
		l.skipSpace()
	}
	at := rawEnd.FindStringSubmatchIndex(l.rest)
	if at == nil {
		fail("raw is not closed")
	}
	before, after := l.rest[at[2]:at[3]], l.rest[at[4]:at[5]]
	l.text(at[0], before, true)
	l.take(at[1] - at[0])
	l.afterTag(after, true)
}

func (l *lexer) code(opener, closer string) {
	l.emit(symbol, opener, nil)
	for braces := 0; ; {
		l.skipSpace()
		for _, sign := range []string{"", "-", "+"} {
			if braces == 0 && strings.HasPrefix(l.rest, sign+closer) {
				l.emit(symbol, closer, nil)
				l.take(len(sign) + len(closer))
				l.afterTag(sign, closer == "%}")
				return
			}
		}
		switch l.token() {
		case "{":
			braces++
		case "}":
			braces--
		}
	}
}

// token reads one within a tag, and returns it if it is a symbol.
func (l *lexer) token() string {
	if l.rest == "" {
		fail("a tag is not closed")
	}
	switch first := l.rest[0]; {
	case first == '"' || first == '\'':
		l.emit(constant, "", Own(l.quoted()))
	case '0' <= first && first <= '9':
		l.emit(constant, "", l.number())
	case wordForm.MatchString(l.rest):
		name := l.take(len(wordForm.FindString(l.rest)))
		if len(name) > maxWord {
			fail("the name %s has over %d bytes", quoted(name), maxWord)
		}
		l.emit(word, name, nil)
	default:
		op := l.take(len(symbolForm.FindString(l.rest)))
		if op == "" {
			fail("unexpected %.1q", l.rest)
		}
		l.emit(symbol, op, nil)
		return op
	}
	return ""
}

func (l *lexer) number() Value {
	form := numberForm
	if l.tokens[len(l.tokens)-1].text == "." {
		form = indexForm
	}
	digits := l.take(len(form.FindString(l.rest)))
	if n, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return n
	}
	if strings.ContainsAny(digits, "boxBOX") {
		fail("the number %s is not valid in 64 bits", quoted(digits))
	}
	return parseNumber(strings.ReplaceAll(digits, "_", ""))
}

// quoted reads a string with Python's escapes.
func (l *lexer) quoted() string {
	var s strings.Builder
	for quote := l.take(1); ; {
		n := strings.IndexAny(l.rest, quote+`\`)
		if n < 0 || l.rest[n:] == `\` {
			fail("a string is not closed")
		}
		s.WriteString(l.take(n))
		if l.rest[0] != '\\' {
			l.take(1)
			return s.String()
		}
		s.WriteString(l.escape())
	}
}

var octalEscape = regexp.MustCompile(`^\\[0-7]{1,3}`)

func (l *lexer) escape() string {
	if digits := octalEscape.FindString(l.rest); digits != "" {
		code, _ := strconv.ParseInt(l.take(len(digits))[1:], 8, 32)
		return string(rune(code))
	}
	switch next := l.rest[1]; next {
	case '\n':
		l.take(2)
		return ""
	case '\'', '"':
		return l.take(2)[1:]
	case 'a', 'b', 'f', 'n', 'r', 't', 'v', '\\', 'x', 'u', 'U', 'N':
		c, _, rest, err := strconv.UnquoteChar(l.rest, 0)
		if err != nil || !utf8.ValidRune(c) {
			fail("the escape at %.10q is not supported", l.rest)
		}
		l.take(len(l.rest) - len(rest))
		return string(c)
	}
	return l.take(1)
}
