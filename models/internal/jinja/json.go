package jinja

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// FromJSON reads a value as Python's json.loads does: keys keep their order, and 1.0 is not 1.
// Each string is made by origin, which is [Own] or [Foreign].
func FromJSON(data []byte, origin func(string) Text) (Value, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("it is not valid UTF-8")
	}
	if !json.Valid(data) { // which also bounds the depth
		return nil, json.Unmarshal(data, new(json.RawMessage))
	}
	tokens := json.NewDecoder(bytes.NewReader(data))
	tokens.UseNumber()
	return decode(tokens, origin), nil
}

// decode reads a value that is known to be valid.
func decode(tokens *json.Decoder, origin func(string) Text) Value {
	token, _ := tokens.Token()
	switch token := token.(type) {
	case string:
		return origin(token)
	case json.Number:
		return parseNumber(string(token))
	case json.Delim:
		defer func() { _, _ = tokens.Token() }()
		if token == '[' {
			list := new(List)
			for tokens.More() {
				list.Items = append(list.Items, decode(tokens, origin))
			}
			return list
		}
		dict := new(Dict)
		for tokens.More() {
			key := decode(tokens, origin).(Text)
			dict.put(key.s, key, decode(tokens, origin))
		}
		return dict
	}
	return token
}

func parseNumber(digits string) Value {
	if strings.ContainsAny(digits, ".eE") {
		x, _ := strconv.ParseFloat(digits, 64) // out of range, it is infinite in Python too
		return x
	}
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return n
	}
	return bigInteger(digits)
}

// toJSON is the filter of transformers, which is json.dumps and not Jinja's own.
func toJSON(v Value, c *call) Value {
	args := c.takes("ensure_ascii", false, "indent", nil, "separators", nil, "sort_keys", false)
	w := jsonWriter{builder: &builder{run: c.run}, ascii: truth(args[0]), sorted: truth(args[3]), comma: Own(", "), colon: Own(": ")}
	if w.lines = args[1] != nil; w.lines {
		w.indent, w.comma = c.indentation(args[1]), Own(",")
	}
	if args[2] != nil {
		separators := c.unpack(args[2], 2)
		w.comma, w.colon = text(separators[0]), text(separators[1])
	}
	w.value(v, 0)
	return w.text()
}

// indentation takes a string, or a number of spaces.
func (r *run) indentation(width Value) Text {
	if t, ok := width.(Text); ok {
		return t
	}
	return r.repeat(Own(" "), integer(width))
}

type jsonWriter struct {
	*builder
	ascii, sorted, lines bool
	indent, comma, colon Text
}

func (w *jsonWriter) value(v Value, level int) {
	w.enter()
	defer w.leave()
	switch v := v.(type) {
	case nil:
		w.own("null")
	case bool:
		w.own(strconv.FormatBool(v))
	case int64, bigInteger:
		w.repr(v)
	case float64:
		if math.IsNaN(v) {
			w.own("NaN")
		} else {
			w.own(strings.Replace(formatFloat(v), "inf", "Infinity", 1))
		}
	case Text:
		w.own(`"`)
		w.escape(v, w.character)
		w.own(`"`)
	case *List:
		w.series("[", "]", v.Items, level, func(item Value) { w.value(item, level+1) })
	case *Dict:
		keys := v.keys
		if w.sorted {
			keys = slices.SortedFunc(slices.Values(keys), w.compare)
		}
		w.series("{", "}", keys, level, func(key Value) {
			value, _ := v.find(w.hash(key))
			if !is[Text](key) {
				key = toJSON(key, &call{run: w.run})
			}
			w.value(key, level)
			w.write(w.colon)
			w.value(value, level+1)
		})
	default:
		fail("cannot write %s as JSON", describe(v))
	}
}

func (w *jsonWriter) series(open, end string, items []Value, level int, write func(Value)) {
	newLine := func(level int) {
		if w.lines && len(items) > 0 {
			w.own("\n")
			w.write(w.repeat(w.indent, level))
		}
	}
	w.own(open)
	for i, item := range items {
		if i > 0 {
			w.write(w.comma)
		}
		newLine(level + 1)
		write(item)
	}
	newLine(level)
	w.own(end)
}

func (w *jsonWriter) character(c rune) string {
	switch {
	case c == '"' || c == '\\':
		return `\` + string(c)
	case c < ' ' && controlEscapes[c] != "":
		return controlEscapes[c]
	case c > 0xFFFF && w.ascii:
		high, low := utf16.EncodeRune(c)
		return fmt.Sprintf(`\u%04x\u%04x`, high, low)
	case c < ' ' || c > '~' && w.ascii:
		return fmt.Sprintf(`\u%04x`, c)
	}
	return ""
}
