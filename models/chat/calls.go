package chat

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	blanks     = " \t\r\n"
	maxNesting = 200
)

// parse returns the calls of known tools that a text begins with, and what is left.
func (f *form) parse(text string, tools []Tool) (calls []ToolCall, rest string) {
	for rest = text; ; {
		for before := ""; before != rest; {
			before, rest = rest, strings.TrimLeft(rest, blanks)
			for _, filler := range f.filler {
				rest = strings.TrimPrefix(rest, filler)
			}
		}
		call, after, ok := f.read(rest, tools)
		if ok = ok && toolNamed(tools, call.Name) >= 0 && json.Valid(call.Arguments) && gjson.ParseBytes(call.Arguments).IsObject(); !ok {
			break
		}
		calls, rest = append(calls, call), after
	}
	if calls == nil {
		return nil, text
	}
	return calls, rest
}

func toolNamed(tools []Tool, name string) int {
	return slices.IndexFunc(tools, func(tool Tool) bool { return tool.Name == name })
}

func firstJSON(text string) (value json.RawMessage, rest string, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(&value)
	return value, text[decoder.InputOffset():], err == nil
}

// readObject reads a JSON object that holds the name and the arguments.
func readObject(text string, _ []Tool) (ToolCall, string, bool) {
	object, rest, ok := firstJSON(text)
	fields := gjson.ParseBytes(object).Map()
	arguments := cmp.Or(fields["arguments"].String(), fields["parameters"].String(), "{}")
	return ToolCall{Name: cmp.Or(fields["name"].Str, fields["tool_name"].Str), Arguments: []byte(arguments)}, rest, ok
}

// readHead returns a reader of a head, whose group is the name, and then of the arguments.
func readHead(pattern string, arguments func(text string) (json.RawMessage, string, bool)) func(string, []Tool) (ToolCall, string, bool) {
	head := regexp.MustCompile("^" + pattern)
	return func(text string, tools []Tool) (call ToolCall, rest string, ok bool) {
		found := head.FindStringSubmatch(text)
		if found == nil {
			return readObject(text, tools) // which models can be asked for instead
		}
		call.Name = found[1]
		call.Arguments, rest, ok = arguments(text[len(found[0]):])
		return call, rest, ok
	}
}

func readAfter(head string) func(string, []Tool) (ToolCall, string, bool) {
	return readHead(head, firstJSON)
}

func readLiterals(head, end string) func(string, []Tool) (ToolCall, string, bool) {
	return readHead(head, func(text string) (json.RawMessage, string, bool) {
		l := literals{rest: text}
		ok := l.list("{}", end, 0)
		return l.json, l.rest, ok
	})
}

// literals turns values in Python's or Gemma's notation into JSON.
type literals struct {
	rest string
	json []byte
}

var (
	bareKey  = regexp.MustCompile(`^[^:=,"'<(){}\[\]]+`)
	bareWord = regexp.MustCompile(`^[\w.+-]+`)
	inJSON   = map[string]string{"True": "true", "False": "false", "None": "null"}
)

func (l *literals) take(prefix string) (found bool) {
	l.rest, found = strings.CutPrefix(strings.TrimLeft(l.rest, blanks), prefix)
	return found
}

func appendString(to []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // a string always can be
	return append(to, quoted...)
}

// list reads elements or members up to their end, and writes them between brackets.
func (l *literals) list(brackets, end string, depth int) bool {
	l.json = append(l.json, brackets[0])
	for first := true; !l.take(end); first = false {
		if !first {
			if !l.take(",") {
				return false
			} else if l.take(end) {
				break
			}
			l.json = append(l.json, ',')
		}
		if depth > maxNesting || brackets == "{}" && !l.key() || !l.value(depth+1) {
			return false
		}
	}
	l.json = append(l.json, brackets[1])
	return true
}

func (l *literals) key() bool {
	if key := bareKey.FindString(l.rest); key != "" {
		l.json, l.rest = appendString(l.json, strings.TrimSpace(key)), l.rest[len(key):]
	} else if !l.value(maxNesting) {
		return false
	}
	l.json = append(l.json, ':')
	return l.take(":") || l.take("=")
}

func (l *literals) value(depth int) bool {
	switch {
	case l.take("{"):
		return l.list("{}", "}", depth)
	case l.take("["):
		return l.list("[]", "]", depth)
	case l.take("("):
		return l.list("[]", ")", depth)
	case l.take(gemmaQuote):
		text, rest, ok := strings.Cut(l.rest, gemmaQuote)
		l.json, l.rest = appendString(l.json, text), rest
		return ok
	case strings.HasPrefix(l.rest, `"`) || strings.HasPrefix(l.rest, "'"):
		return l.quoted()
	}
	word := bareWord.FindString(l.rest)
	l.json, l.rest = append(l.json, cmp.Or(inJSON[word], word)...), l.rest[len(word):]
	return word != ""
}

func (l *literals) quoted() bool {
	if value, rest, ok := firstJSON(l.rest); ok {
		l.json, l.rest = append(l.json, value...), rest
		return true
	}
	var text strings.Builder
	for mark, rest := l.rest[0], l.rest[1:]; rest != ""; {
		if rest[0] == mark {
			l.json, l.rest = appendString(l.json, text.String()), rest[1:]
			return true
		}
		r, _, tail, err := strconv.UnquoteChar(rest, mark)
		if err != nil { // Python takes either quotation mark after a backslash, and keeps one before anything unknown
			if r, tail = '\\', rest[1:]; strings.HasPrefix(tail, `"`) || strings.HasPrefix(tail, "'") {
				r, tail = rune(tail[0]), tail[1:]
			}
		}
		text.WriteRune(r)
		rest = tail
	}
	return false
}

var (
	functionTag  = regexp.MustCompile(`^<function=([\w.-]+)>`)
	parameterTag = regexp.MustCompile(`^\s*<parameter=([^>\n]+)>\n?((?s:.*?))\n?</parameter>`)
)

// readTags reads arguments between tags, where only the schema tells a string from other values.
func readTags(text string, tools []Tool) (call ToolCall, rest string, ok bool) {
	head := functionTag.FindStringSubmatch(text)
	if head == nil || toolNamed(tools, head[1]) < 0 {
		return readObject(text, tools)
	}
	root := gjson.ParseBytes(tools[toolNamed(tools, head[1])].Parameters)
	var members []string
	for rest = text[len(head[0]):]; ; {
		found := parameterTag.FindStringSubmatch(rest)
		if found == nil {
			break
		}
		value, types := strings.TrimSpace(found[2]), map[string]bool{}
		value = cmp.Or(inJSON[value], value)
		collectTypes(types, root, root.Get("properties."+gjson.Escape(found[1])))
		if kind := typeOf(gjson.Parse(value)); !json.Valid([]byte(value)) || kind == "string" || types["string"] && !types[kind] {
			value = string(appendString(nil, found[2]))
		}
		members, rest = append(members, string(appendString(nil, found[1]))+":"+value), rest[len(found[0]):]
	}
	rest, ok = strings.CutPrefix(strings.TrimLeft(rest, blanks), "</function>")
	return ToolCall{Name: head[1], Arguments: []byte("{" + strings.Join(members, ",") + "}")}, rest, ok
}

func typeOf(value gjson.Result) string {
	switch {
	case value.IsBool():
		return "boolean"
	case value.IsArray():
		return "array"
	case value.IsObject():
		return "object"
	}
	return strings.ToLower(value.Type.String())
}

// collectTypes adds the types that a schema allows, and the references that it has followed.
func collectTypes(types map[string]bool, root, schema gjson.Result) {
	fields := schema.Map()
	for _, name := range fields["type"].Array() {
		types[strings.Replace(name.Str, "integer", "number", 1)] = true
	}
	for _, value := range slices.Concat(fields["enum"].Array(), fields["const"].Array()) {
		types[typeOf(value)] = true
	}
	for _, choice := range slices.Concat(fields["anyOf"].Array(), fields["oneOf"].Array(), fields["allOf"].Array()) {
		collectTypes(types, root, choice)
	}
	if ref := fields["$ref"].Str; strings.HasPrefix(ref, "#/") && !types[ref] {
		types[ref] = true
		collectTypes(types, root, root.Get(strings.ReplaceAll(ref[2:], "/", ".")))
	}
}
