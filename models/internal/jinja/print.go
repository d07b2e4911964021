package jinja

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// quoted shows text from a template or its input in an error.
func quoted(s string) string { return fmt.Sprintf("%.80q", s) }

// str is Python's.
func (r *run) str(v Value) Text {
	switch v := v.(type) {
	case Text:
		return v
	case undefined:
		return Text{}
	}
	return r.repr(v)
}

func (r *run) repr(v Value) Text {
	b := builder{run: r}
	b.repr(v)
	return b.text()
}

func (b *builder) repr(v Value) {
	b.enter()
	defer b.leave()
	switch v := v.(type) {
	case nil:
		b.own("None")
	case undefined:
		b.own("Undefined")
	case bool:
		if v {
			b.own("True")
		} else {
			b.own("False")
		}
	case int64:
		b.own(strconv.FormatInt(v, 10))
	case bigInteger:
		b.own(string(v))
	case float64:
		b.step(8)
		b.own(formatFloat(v))
	case Text:
		b.reprText(v)
	case *List:
		b.reprList(v)
	case *Dict:
		b.own("{")
		for i, key := range v.keys {
			b.separate(i, ", ")
			b.repr(key)
			b.own(": ")
			b.repr(v.values[i])
		}
		b.own("}")
	case *namespace:
		b.own("<Namespace ")
		b.repr(&v.Dict)
		b.own(">")
	default:
		fail("cannot print %s", describe(v))
	}
}

func (b *builder) separate(index int, separator string) {
	if index > 0 {
		b.own(separator)
	}
}

func (b *builder) reprList(l *List) {
	open, end := "[", "]"
	switch {
	case l.kind == generator:
		fail("cannot print a generator")
	case l.kind == tuple && len(l.Items) == 1:
		open, end = "(", ",)"
	case l.kind == tuple:
		open, end = "(", ")"
	case l.kind != plainList:
		open, end = string(l.kind)+"([", "])"
	}
	b.own(open)
	for i, item := range l.Items {
		b.separate(i, ", ")
		b.repr(item)
	}
	b.own(end)
}

func (b *builder) reprText(t Text) {
	quote := "'"
	if strings.Contains(t.s, "'") && !strings.Contains(t.s, `"`) {
		quote = `"`
	}
	b.own(quote)
	b.escape(t, func(c rune) string {
		switch {
		case c == '\\' || c == rune(quote[0]):
			return `\` + string(c)
		case c == '\n' || c == '\r' || c == '\t':
			return controlEscapes[c]
		case unicode.IsPrint(c):
			return ""
		case c <= 0xFF:
			return fmt.Sprintf(`\x%02x`, c)
		case c <= 0xFFFF:
			return fmt.Sprintf(`\u%04x`, c)
		}
		return fmt.Sprintf(`\U%08x`, c)
	})
	b.own(quote)
}

var controlEscapes = [' ']string{'\n': `\n`, '\r': `\r`, '\t': `\t`, '\b': `\b`, '\f': `\f`}

// formatFloat gives the shortest digits, laid out as Python does.
func formatFloat(x float64) string {
	switch size := math.Abs(x); {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return strings.ToLower(strings.TrimPrefix(fmt.Sprint(x), "+"))
	case size >= 1e16 || size < 1e-4 && x != 0:
		return strconv.FormatFloat(x, 'e', -1, 64)
	case x == math.Trunc(x):
		return strconv.FormatFloat(x, 'f', 1, 64)
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}
