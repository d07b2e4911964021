package grammar

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode"
)

// maxSize bounds the states and ranges that a grammar's patterns and numbers unfold into.
const maxSize = 200_000

var errTooLarge = fmt.Errorf("it unfolds into more than %d states", maxSize)

// A budget is how much a grammar has unfolded.
type budget int

func (b *budget) spend(n int) bool {
	*b += budget(n)
	return *b <= maxSize
}

// Regexp is the texts that a regular expression in Go's syntax matches as a whole. It cannot have \b, or anchors for lines.
func Regexp(pattern string) (*Grammar, error) {
	root, err := new(budget).pattern(pattern, false, 0, unbounded, class.plain)
	if err == nil && !root.prune() {
		err = errImpossible
	}
	if err != nil {
		return nil, fmt.Errorf("grammar: the pattern: %w", err)
	}
	return &Grammar{root: root}, nil
}

var backslashed = regexp.MustCompile(`\\(u[0-9a-fA-F]{4}|.)`)

func compilePattern(pattern string, anywhere bool) (*syntax.Prog, error) {
	pattern = backslashed.ReplaceAllStringFunc(pattern, func(escape string) string { // JavaScript's \u0041
		if len(escape) == len(`\u0041`) {
			return `\x{` + escape[2:] + `}`
		}
		return escape
	})
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	if anywhere {
		anything := &syntax.Regexp{Op: syntax.OpStar, Sub: []*syntax.Regexp{{Op: syntax.OpAnyChar}}}
		parsed = &syntax.Regexp{Op: syntax.OpConcat, Sub: []*syntax.Regexp{anything, parsed, anything}}
	}
	return syntax.Compile(parsed.Simplify())
}

// A place is an instruction of a pattern, after so many characters.
type place struct {
	pc     uint32
	length int
	ended  bool // it is past a $
}

// unfold builds the graph of the states that can be reached from the first. Choices returns a state's, given the node of any other.
func unfold[S comparable](b *budget, first S, choices func(at S, to func(S) *node) []*node) (*node, error) {
	nodes, todo := map[S]*node{}, []S(nil)
	to := func(at S) *node {
		if nodes[at] == nil {
			nodes[at], todo = either(), append(todo, at)
		}
		return nodes[at]
	}
	root := to(first)
	for i := 0; i < len(todo); i++ {
		n := nodes[todo[i]]
		if n.parts = choices(todo[i], to); !b.spend(max(len(n.parts), 1)) {
			return nil, errTooLarge
		}
	}
	return root, nil
}

// pattern returns the texts of least to most characters that a pattern matches, as a whole or anywhere.
func (b *budget) pattern(pattern string, anywhere bool, least, most int, spell func(class) *node) (*node, error) {
	program, err := compilePattern(pattern, anywhere)
	if err != nil {
		return nil, err
	}
	for _, inst := range program.Inst {
		if inst.Op == syntax.InstEmptyWidth && syntax.EmptyOp(inst.Arg)&^(syntax.EmptyBeginText|syntax.EmptyEndText) != 0 {
			return nil, errors.New(`\b, \B and anchors for lines are not supported`)
		}
	}
	characters := make([]*node, len(program.Inst))
	return unfold(b, place{pc: uint32(program.Start)}, func(at place, to func(place) *node) []*node {
		inst := &program.Inst[at.pc]
		next := place{inst.Out, at.length, at.ended}
		switch inst.Op {
		case syntax.InstFail:
			return nil
		case syntax.InstMatch:
			if at.length < least {
				return nil
			}
			return []*node{sequence()}
		case syntax.InstAlt, syntax.InstAltMatch:
			return []*node{to(next), to(place{inst.Arg, at.length, at.ended})}
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg) == syntax.EmptyBeginText && at.length > 0 {
				return nil
			}
			next.ended = at.ended || syntax.EmptyOp(inst.Arg) == syntax.EmptyEndText
			return []*node{to(next)}
		case syntax.InstCapture, syntax.InstNop:
			return []*node{to(next)}
		}
		if at.ended || at.length == most {
			return nil
		}
		if next.length++; most == unbounded {
			next.length = min(next.length, max(least, 1))
		}
		if characters[at.pc] == nil {
			ranges := classOf(inst, anywhere)
			characters[at.pc] = spell(ranges)
			b.spend(max(len(ranges)/2, len(characters[at.pc].parts)))
		}
		return []*node{sequence(characters[at.pc], to(next))}
	})
}

func classOf(inst *syntax.Inst, javaScript bool) class {
	if inst.Op == syntax.InstRuneAnyNotNL && javaScript {
		return class(inst.Rune).except('\r', '\r').except('\u2028', '\u2029')
	}
	if len(inst.Rune) != 1 {
		return inst.Rune
	}
	first := inst.Rune[0]
	c := class{first, first}
	for r := unicode.SimpleFold(first); syntax.Flags(inst.Arg)&syntax.FoldCase != 0 && !slices.Contains(c, r); r = unicode.SimpleFold(r) {
		c = append(c, r, r)
	}
	return c
}

const (
	leapYear = `(\d\d(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)`
	anyYear  = `([1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])`
	date     = `(` + anyYear + `-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|` + leapYear + `-02-29)`
	minute   = `([01]\d|2[0-3]):[0-5]\d`
	clock    = minute + `:[0-5]\d(\.\d{1,9})?(Z|[+-]` + minute + `)`
	hours    = `T(\d{1,9}H(\d{1,9}M(\d{1,9}S)?)?|\d{1,9}M(\d{1,9}S)?|\d{1,9}S)`
	label    = `[a-zA-Z0-9]([a-zA-Z0-9]|-[a-zA-Z0-9]){0,20}`
	octet    = `(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
	hex      = `[0-9a-fA-F]`
	group    = hex + `{1,4}`
)

// formats has a pattern for the usual values of each format.
var formats = map[string]string{
	"date": date, "time": clock, "date-time": date + `T` + clock,
	"duration": `P((\d{1,9}Y(\d{1,9}M(\d{1,9}D)?)?|\d{1,9}M(\d{1,9}D)?|\d{1,9}D)(` + hours + `)?|` + hours + `|\d{1,9}W)`,
	"email":    `[\w+-]{1,20}(\.[\w+-]{1,20}){0,2}@` + label + `(\.` + label + `){1,3}`,
	"hostname": label + `(\.` + label + `){0,5}`,
	"ipv4":     octet + `(\.` + octet + `){3}`,
	"ipv6":     group + `(:` + group + `){7}|(` + group + `(:` + group + `){0,2})?::(` + group + `(:` + group + `){0,3})?`,
	"uuid":     hex + `{8}(-` + hex + `{4}){3}-` + hex + `{12}`,
	"uri":      `https?://` + label + `(\.` + label + `){0,5}(/[\w.~/=&+-]*)?(\?[\w.~/=&+-]*)?`,
}
