package grammar

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
)

// A Notation is how a model writes the arguments of a call, if not as a JSON object.
type Notation struct {
	// Key returns what goes before an argument's value. After follows each value, and Comma goes between arguments.
	Key          func(name string) *Grammar
	After, Comma *Grammar
	// Quote, if not nil, stands on both sides of a string that has no escapes, and so cannot contain the marker End.
	Quote *Grammar
	End   string
	// Nested applies Key and Quote within arrays and objects too, which are otherwise JSON.
	Nested bool
}

// Arguments is like [Schema] for the objects that fit. In a notation that is not nil, it is their members without the braces.
func Arguments(schema []byte, notation *Notation) (*Grammar, error) {
	return compile(schema, notation, arguments)
}

// A level says in which notation a value is written.
type level int

const (
	inJSON    level = iota
	arguments       // the object whose members are the arguments
	inNotation
)

func (c *compiler) inside(at level) level {
	if c.notation != nil && (at == arguments || at == inNotation && c.notation.Nested) {
		return inNotation
	}
	return inJSON
}

const maxIndent = 40

var (
	stringCharacter = shared(anyRune.escaped())
	blank           = either(literal(" "), literal("\t"))
	space           = shared(either(sequence(), literal(" "), sequence(literal("\n"), repeat(blank, 0, maxIndent))))
	comma           = shared(sequence(literal(","), space))
	colon           = shared(sequence(literal(":"), optional(literal(" "))))
	quoteMark       = literal(`"`)
)

func (c *compiler) unescaped(at level) bool { return at == inNotation && c.notation.Quote != nil }

func (c *compiler) constant(value gjson.Result, at level) *node {
	if value.Type == gjson.String && c.unescaped(at) {
		return sequence(c.notation.Quote.root, literal(value.Str), c.notation.Quote.root)
	}
	return literal(compact(value))
}

func (c *compiler) text(s schema, at level) (*node, error) {
	least, most, err := s.counts("minLength", "maxLength")
	mark, spell, body := quoteMark, class.escaped, repeat(stringCharacter, least, most)
	if c.unescaped(at) {
		first := []rune(c.notation.End)[0]
		mark, spell = c.notation.Quote.root, func(c class) *node { return c.except(first, first).plain() }
		if body = repeat(spell(anyRune), least, most); least == 0 && most == unbounded {
			body = without(c.notation.End)
		}
	}
	pattern, hasPattern := s["pattern"]
	format, hasFormat := s["format"]
	switch {
	case err != nil:
	case hasPattern && hasFormat:
		err = errors.New(`the keyword "format" is not supported beside pattern`)
	case hasPattern && pattern.Type != gjson.String:
		err = errors.New("pattern must be a string")
	case hasPattern:
		if body, err = c.pattern(pattern.Str, true, least, most, spell); err != nil {
			err = fmt.Errorf("pattern: %w", err)
		}
	case hasFormat && formats[format.Str] == "":
		err = fmt.Errorf("the format %.80s is not supported", format.Raw)
	case hasFormat && least == 0 && most == unbounded:
		body, err = c.once(reference{"format " + format.Str, at}, func() (*node, error) { return c.pattern(formats[format.Str], false, least, most, spell) })
	case hasFormat:
		body, err = c.pattern(formats[format.Str], false, least, most, spell)
	}
	return sequence(mark, body, mark), err
}

func orAnything(s gjson.Result) gjson.Result {
	if s.Exists() {
		return s
	}
	return anything
}

func (c *compiler) array(s schema, path string, inner level) (*node, error) {
	least, most, err := s.counts("minItems", "maxItems")
	if err != nil || least > most {
		return either(), err
	}
	item, err := c.value(orAnything(s["items"]), path+"/items", inner)
	if err != nil {
		return nil, err
	}
	var first []*node
	for i, own := range s["prefixItems"].Array() {
		n, err := c.value(own, fmt.Sprint(path, "/prefixItems/", i), inner)
		if err != nil {
			return nil, err
		}
		first = append(first, n)
	}
	if first == nil {
		first = []*node{item}
	}
	first = first[:min(len(first), most)]
	more := most
	if most != unbounded {
		more -= len(first)
	}
	items := sequence(repeat(sequence(comma, item), max(least-len(first), 0), more), space)
	for i, n := range slices.Backward(first) {
		lead, end := comma, space
		if i == 0 {
			lead, end = space, sequence()
		}
		if items = sequence(lead, n, items); i >= least {
			items = either(items, end)
		}
	}
	return sequence(literal("["), items, literal("]")), nil
}

func (c *compiler) object(s schema, path string, at level) (*node, error) {
	properties, inner := s["properties"], c.inside(at)
	if properties.Exists() && !properties.IsObject() || s["required"].Exists() && !s["required"].IsArray() {
		return nil, errors.New("properties must be an object, and required a list")
	}
	var names []string
	own, required := schema{}, map[string]bool{}
	add := func(name, value gjson.Result) bool {
		if _, seen := own[name.Str]; !seen {
			names, own[name.Str] = append(names, name.Str), value
		}
		return true
	}
	properties.ForEach(add)
	for _, name := range s["required"].Array() {
		required[name.Str] = add(name, orAnything(s["additionalProperties"]))
	}
	key, after, between := func(name string) *node { return sequence(literal(quote(name)), colon) }, sequence(), comma
	anyKey := sequence(quoteMark, repeat(stringCharacter, 0, unbounded), quoteMark, colon)
	if inner == inNotation {
		key, anyKey = func(name string) *node { return c.notation.Key(name).root }, either()
		after, between = c.notation.After.root, c.notation.Comma.root
	}
	// From each property on, some is the ways to write one or more, and rest is what may follow an earlier one.
	some, rest := either(), sequence()
	if names == nil {
		value, err := c.value(orAnything(s["additionalProperties"]), path+"/additionalProperties", inner)
		if err != nil {
			return nil, err
		}
		member := sequence(anyKey, value)
		some = sequence(member, repeat(sequence(between, member), 0, unbounded))
	}
	for _, name := range slices.Backward(names) {
		value, err := c.value(own[name], path+"/properties/"+name, inner)
		if err != nil {
			return nil, err
		}
		from := sequence(key(name), value, after, rest)
		if required[name] {
			some, rest = from, sequence(between, from)
		} else {
			some, rest = either(from, some), either(sequence(between, from), rest)
		}
	}
	bare := at == arguments && c.notation != nil
	if !bare {
		some = sequence(space, some, space)
	}
	if len(required) == 0 {
		some = optional(some)
	}
	if bare {
		return some, nil
	}
	return sequence(literal("{"), some, literal("}")), nil
}
