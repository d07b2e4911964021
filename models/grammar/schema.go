package grammar

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// MaxSchemaBytes is the size of the largest schema.
const MaxSchemaBytes = 256 << 10

const maxDepth = 100 // of schemas within schemas, and of references that lead to others

// Schema is the JSON values that fit a JSON Schema. Properties come in the schema's order, and where it lists any, there
// are no others. A keyword that is not supported is an error that names it.
func Schema(text []byte) (*Grammar, error) { return compile(text, nil, inJSON) }

func compile(text []byte, notation *Notation, at level) (*Grammar, error) {
	switch {
	case len(text) > MaxSchemaBytes:
		return nil, fmt.Errorf("grammar: the schema is over the limit of %d bytes", MaxSchemaBytes)
	case !utf8.Valid(text):
		return nil, errors.New("grammar: the schema is not valid UTF-8")
	}
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("grammar: the schema is not valid JSON: %w", err)
	}
	c := compiler{root: gjson.ParseBytes(text), references: map[reference]*node{}, members: map[int]schema{}, notation: notation}
	root, err := c.value(c.root, "#", at)
	if err == nil && !root.prune() {
		err = errImpossible
	}
	if err != nil {
		return nil, fmt.Errorf("grammar: the schema: %w", err)
	}
	return &Grammar{root: root}, nil
}

type schema map[string]gjson.Result

type reference struct {
	pointer string
	level
}

type compiler struct {
	budget
	root       gjson.Result
	notation   *Notation
	references map[reference]*node
	members    map[int]schema // of the objects that references lead through, by their offset
	depth      int
}

var (
	annotations = []string{"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "discriminator",
		"$schema", "$id", "$comment", "$defs", "definitions"}
	typeKeywords = map[string][]string{
		"string": {"minLength", "maxLength", "pattern", "format"}, "number": numberKeywords, "integer": numberKeywords,
		"array": {"items", "prefixItems", "minItems", "maxItems"}, "object": {"properties", "required", "additionalProperties"},
		"boolean": nil, "null": nil,
	}
	keywords = slices.Concat(append(slices.Collect(maps.Values(typeKeywords)), []string{"type", "enum", "const", "$ref", "anyOf", "allOf"})...)
	anything = gjson.Parse("true")
)

// A locatedError says where in the schema its cause is.
type locatedError struct{ error }

func (c *compiler) value(source gjson.Result, path string, at level) (n *node, err error) {
	c.depth++
	defer func() {
		if c.depth--; err != nil && !errors.As(err, new(locatedError)) {
			err = locatedError{fmt.Errorf("at %.200s: %w", path, err)}
		}
	}()
	switch {
	case c.depth > maxDepth:
		return nil, fmt.Errorf("it is nested more than %d deep", maxDepth)
	case !c.spend(1):
		return nil, errTooLarge
	case source.Type == gjson.False:
		return either(), nil
	case source.Type == gjson.True:
		return c.once(reference{"any", at}, func() (*node, error) { return c.typed(nil, path, at) })
	case !source.IsObject():
		return nil, errors.New("a schema must be an object, true or false")
	}
	s := schema(source.Map())
	maps.DeleteFunc(s, func(key string, value gjson.Result) bool {
		return slices.Contains(annotations, key) || strings.HasPrefix(key, "x-") || key == "uniqueItems" && value.Type == gjson.False
	})
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if !slices.Contains(keywords, key) {
			return nil, fmt.Errorf("the keyword %.80q is not supported", key)
		}
	}
	for _, key := range []string{"$ref", "anyOf", "allOf"} {
		if value, ok := s[key]; ok {
			if delete(s, key); len(s) > 0 {
				return nil, fmt.Errorf("the keyword %q is not supported beside %s", slices.Min(slices.Collect(maps.Keys(s))), key)
			}
			return c.combined(key, value, path, at)
		}
	}
	if s["enum"].Exists() || s["const"].Exists() {
		return c.listed(s, path, at)
	}
	return c.typed(s, path, at)
}

// once builds what may contain itself.
func (c *compiler) once(key reference, build func() (*node, error)) (*node, error) {
	if n := c.references[key]; n != nil {
		return n, nil
	}
	n := either()
	c.references[key] = n
	inner, err := build()
	n.parts = []*node{inner}
	return n, err
}

func (c *compiler) combined(key string, value gjson.Result, path string, at level) (*node, error) {
	switch {
	case key == "$ref":
		target, err := c.resolve(value.Str)
		if err != nil {
			return nil, err
		}
		return c.once(reference{value.Str, at}, func() (*node, error) { return c.value(target, value.Str, at) })
	case !value.IsArray():
		return nil, fmt.Errorf("%s must be a list of schemas", key)
	case key == "allOf" && len(value.Array()) != 1:
		return nil, errors.New(`the keyword "allOf" is supported only with one schema`)
	}
	n := either()
	for i, choice := range value.Array() {
		part, err := c.value(choice, fmt.Sprint(path, "/", key, "/", i), at)
		if err != nil {
			return nil, err
		}
		n.parts = append(n.parts, part)
	}
	return n, nil
}

func (c *compiler) resolve(ref string) (gjson.Result, error) {
	pointer, err := url.PathUnescape(ref)
	steps, at := strings.Split(pointer, "/"), c.root
	for _, step := range steps[1:] {
		if c.members[at.Index] == nil && at.Exists() {
			members := schema{}
			at.ForEach(func(key, value gjson.Result) bool { members[key.String()] = value; return true })
			c.members[at.Index] = members
		}
		if at = c.members[at.Index][strings.NewReplacer("~1", "/", "~0", "~").Replace(step)]; !at.Exists() {
			break
		}
	}
	if err != nil || steps[0] != "#" || !at.Exists() {
		return at, fmt.Errorf(`$ref is %.80q, but must point into this schema, as in "#/$defs/name"`, ref)
	}
	return at, nil
}

// listed returns the values of enum or const that fit the other keywords too.
func (c *compiler) listed(s schema, path string, at level) (*node, error) {
	values := s["enum"].Array()
	if only, ok := s["const"]; ok && s["enum"].Exists() {
		values = slices.DeleteFunc(values, func(value gjson.Result) bool { return compact(value) != compact(only) })
	} else if ok {
		values = []gjson.Result{only}
	} else if !s["enum"].IsArray() {
		return nil, errors.New("enum must be a list")
	}
	delete(s, "enum")
	delete(s, "const")
	rest := compiler{budget: c.budget, root: c.root, references: map[reference]*node{}, members: c.members, depth: c.depth}
	others, err := rest.typed(s, path, inJSON)
	if c.budget = rest.budget; err != nil {
		return nil, err
	}
	n, m := either(), newMachine(nil)
	for _, value := range values {
		if end := m.read(m.current(m.start(others)), compact(value)); len(s) == 0 || end != nil && end.complete {
			n.parts = append(n.parts, c.constant(value, at))
		}
	}
	return n, nil
}

func quote(text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always can be
	return strings.NewReplacer(`\\`, `\\`, `\u2028`, "\u2028", `\u2029`, "\u2029", "\n", "").Replace(out.String())
}

func compact(value gjson.Result) string {
	switch {
	case value.Type == gjson.String:
		return quote(value.Str)
	case value.Type == gjson.Number && strings.ContainsAny(value.Raw, ".eE"):
		return strconv.FormatFloat(value.Num, 'f', -1, 64)
	}
	return value.Get("@ugly").Raw
}

// typesOf returns the schema's types. Without any, they are those that it has keywords for, or else all.
func typesOf(s schema) (types []string) {
	for _, name := range s["type"].Array() {
		types = append(types, name.String())
	}
	if s["type"].Exists() {
		return slices.Compact(slices.Sorted(slices.Values(types)))
	}
	all := []string{"object", "array", "string", "number", "boolean", "null"}
	for _, name := range all {
		if slices.ContainsFunc(typeKeywords[name], func(key string) bool { return s[key].Exists() }) {
			types = append(types, name)
		}
	}
	if types == nil {
		return all
	}
	return types
}

func (c *compiler) typed(s schema, path string, at level) (*node, error) {
	n := either()
	for _, name := range typesOf(s) {
		var part *node
		var err error
		if _, known := typeKeywords[name]; !known {
			return nil, fmt.Errorf("there is no type %.80q", name)
		}
		switch {
		case name == "object":
			part, err = c.object(s, path, at)
		case at == arguments:
			continue
		case name == "array":
			part, err = c.array(s, path, c.inside(at))
		case name == "string":
			part, err = c.text(s, at)
		case name == "boolean":
			part = either(literal("true"), literal("false"))
		case name == "null":
			part = literal("null")
		default:
			part, err = c.number(s, name == "integer")
		}
		if err != nil {
			return nil, err
		}
		n.parts = append(n.parts, part)
	}
	return n, nil
}

// counts returns the bounds on a length.
func (s schema) counts(minimum, maximum string) (least, most int, err error) {
	read := func(key string, otherwise int) int {
		value, ok := s[key]
		if !ok {
			return otherwise
		}
		if value.Type != gjson.Number || value.Num < 0 || value.Num < unbounded && value.Num != float64(value.Int()) {
			err = cmp.Or(err, fmt.Errorf("%s must be a whole number, 0 or more", key))
		}
		return int(min(value.Num, unbounded))
	}
	least, most = read(minimum, 0), read(maximum, unbounded)
	return least, most, err
}
