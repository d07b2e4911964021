package chat

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/mitsuhiko/minijinja/minijinja-go/v2/value"
)

// Chat templates call Python's methods of strings and dictionaries, which are no part of Jinja.
// So each such call x.f(…) is rewritten as asPython(x).f(…).
const asPython = "_python"

const quotedString = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`

var (
	tag      = regexp.MustCompile(`(?s)\{#.*?#\}|\{\{(?:` + quotedString + `|[^'"])*?\}\}|\{%(?:` + quotedString + `|[^'"])*?%\}`)
	lexeme   = regexp.MustCompile(`(?s)` + quotedString + `|\.\w+\(?|\w+|\S`)
	method   = regexp.MustCompile(`^\.([lr]?strip|split|startswith|endswith|lower|upper|replace|get|items|keys|values)\($`)
	operand  = regexp.MustCompile(`^[\w'"]`)
	keywords = []string{"if", "elif", "else", "in", "is", "not", "and", "or"}
)

func wrapReceivers(source string) string {
	return tag.ReplaceAllStringFunc(source, func(code string) string {
		if strings.HasPrefix(code, "{#") {
			return code
		}
		// For each open bracket, where the chain of attributes, indices and calls within it begins.
		starts, inChain, out, done := []int{0}, false, []byte(nil), 0
		for _, at := range lexeme.FindAllStringIndex(code, -1) {
			word, start := code[at[0]:at[1]], &starts[len(starts)-1]
			out, done = append(out, code[done:at[0]]...), at[1]
			isOperand, opens := operand.MatchString(word) && !slices.Contains(keywords, word), strings.ContainsAny(word[len(word)-1:], "([{")
			if isOperand || opens && !inChain {
				*start = len(out)
			} else if method.MatchString(word) {
				out = append(slices.Insert(out, *start, []byte(asPython+"(")...), ')')
			}
			closes := strings.ContainsAny(word[:1], ")]}") && len(starts) > 1
			if out, inChain = append(out, word...), !opens && (isOperand || closes || word[0] == '.'); opens {
				starts = append(starts, len(out))
			} else if closes {
				starts = starts[:len(starts)-1]
			}
		}
		return string(out)
	})
}

// A python is a value with the methods that Python gives it.
type python struct{ of value.Value }

func (*python) GetAttr(string) value.Value { return value.Undefined() }

func (p *python) CallMethod(_ value.State, name string, args []value.Value, named map[string]value.Value) (value.Value, error) {
	var result any
	if text, ok := p.of.AsString(); ok && len(named) == 0 {
		result = stringMethod(text, name, args)
	} else if p.of.Kind() == value.KindMap && len(named) == 0 {
		result = dictionaryMethod(p.of, name, args)
	}
	if result == nil {
		return value.Undefined(), fmt.Errorf("the method %s of a %v is not supported with these arguments", name, p.of.Kind())
	}
	return value.FromAny(result), nil
}

// stringMethod returns nil for a call that it does not know.
func stringMethod(s, name string, args []value.Value) any {
	switch fmt.Sprint(name, len(args)) {
	case "strip0":
		return strings.TrimSpace(s)
	case "lstrip0":
		return strings.TrimLeftFunc(s, unicode.IsSpace)
	case "rstrip0":
		return strings.TrimRightFunc(s, unicode.IsSpace)
	case "strip1":
		return strings.Trim(s, args[0].String())
	case "lstrip1":
		return strings.TrimLeft(s, args[0].String())
	case "rstrip1":
		return strings.TrimRight(s, args[0].String())
	case "split0":
		return strings.Fields(s)
	case "split1":
		return strings.Split(s, args[0].String())
	case "split2":
		cuts, _ := args[1].AsInt()
		return strings.SplitN(s, args[0].String(), int(min(uint64(cuts), uint64(len(s))))+1)
	case "startswith1":
		return matchesAny(s, args[0], strings.HasPrefix)
	case "endswith1":
		return matchesAny(s, args[0], strings.HasSuffix)
	case "lower0":
		return strings.ToLower(s)
	case "upper0":
		return strings.ToUpper(s)
	case "replace2":
		return strings.ReplaceAll(s, args[0].String(), args[1].String())
	}
	return nil
}

func matchesAny(s string, oneOrMore value.Value, matches func(s, part string) bool) bool {
	parts, ok := oneOrMore.AsSlice()
	if !ok {
		parts = []value.Value{oneOrMore}
	}
	return slices.ContainsFunc(parts, func(part value.Value) bool { return matches(s, part.String()) })
}

// dictionaryMethod returns nil for a call that it does not know.
func dictionaryMethod(d value.Value, name string, args []value.Value) any {
	each := func(f func(key value.Value) any) (list []any) {
		for _, key := range d.Iter() {
			list = append(list, f(key))
		}
		return list
	}
	switch fmt.Sprint(name, len(args)) {
	case "get1", "get2":
		if found := d.GetItem(args[0]); !found.IsUndefined() {
			return found
		}
		return append(slices.Clip(args), value.None())[1]
	case "keys0":
		return each(func(key value.Value) any { return key })
	case "values0":
		return each(func(key value.Value) any { return d.GetItem(key) })
	case "items0":
		return each(func(key value.Value) any { return []any{key, d.GetItem(key)} })
	}
	return nil
}
