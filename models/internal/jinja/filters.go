package jinja

import (
	"math"
	"strconv"
	"strings"
	"unicode"
)

var filters map[string]func(Value, *call) Value

func init() {
	method := func(name string) func(Value, *call) Value {
		return func(v Value, c *call) Value { return stringMethods[name](c.str(v), c) }
	}
	length := func(v Value, c *call) Value { return int64(c.length(v)) }
	escape := func(v Value, c *call) Value { return c.escapeHTML(c.str(v)) }
	filters = map[string]func(Value, *call) Value{
		"upper": method("upper"), "lower": method("lower"), "capitalize": method("capitalize"),
		"trim": method("strip"), "replace": method("replace"), "center": method("center"),
		"length": length, "count": length, "escape": escape, "e": escape, "default": withDefault, "d": withDefault,
		"tojson": toJSON, "indent": indent, "truncate": shorten, "int": toInteger, "float": toFloat, "round": round,
		"first": first, "last": last, "reverse": reverse, "join": join, "sum": sum, "batch": batch, "items": items,
		"map": mapItems, "select": choose, "reject": choose, "selectattr": choose, "rejectattr": choose,
		"sort": sortItems, "dictsort": sortDict, "unique": unique, "min": extreme, "max": extreme,
		"title":  titleFilter,
		"string": func(v Value, c *call) Value { return c.str(v) },
		"list":   func(v Value, c *call) Value { return c.list(plainList, c.iterate(v)...) },
		"safe": func(v Value, c *call) Value {
			t := c.str(v)
			t.markup = true
			return t
		},
		"attr": func(v Value, c *call) Value {
			name := text(c.only()).s
			c.scan(name)
			if found, ok := c.member(v, name); ok {
				return found
			}
			return undefined{name}
		},
		"format": func(v Value, c *call) Value {
			if c.named != nil {
				return c.percentFormat(c.str(v), c.dict())
			}
			return c.percentFormat(c.str(v), c.list(tuple, c.args...))
		},
		"abs": func(v Value, c *call) Value {
			if c.compare(v, int64(0)) < 0 {
				return c.arithmetic("-", int64(0), v)
			}
			return v
		},
		"wordcount": func(v Value, c *call) Value {
			s, count := c.str(v).s, int64(0)
			c.step(len(s) / 2)
			for range strings.FieldsFuncSeq(s, func(r rune) bool { return r != '_' && !unicode.In(r, unicode.L, unicode.N) }) {
				count++
			}
			return count
		},
	}
}

func withDefault(v Value, c *call) Value {
	args := c.takes("default_value", Text{}, "boolean", false)
	if is[undefined](v) || truth(args[1]) && !truth(v) {
		return args[0]
	}
	return v
}

func indent(v Value, c *call) Value {
	args := c.takes("width", int64(4), "first", false, "blank", false)
	margin, b := c.indentation(args[0]), builder{run: c.run}
	for i, line := range c.lines(c.concat(text(v), Own("\n")), false) {
		if b.separate(i, "\n"); i == 0 && truth(args[1]) || i > 0 && (truth(line) || truth(args[2])) {
			b.write(margin)
		}
		b.write(text(line))
	}
	return b.text()
}

func shorten(v Value, c *call) Value {
	args := c.takes("length", int64(255), "killwords", false, "end", Own("..."), "leeway", int64(5))
	if c.length(v) <= integer(args[0])+integer(args[3]) {
		return v
	}
	kept := text(c.slice(v, nil, int64(integer(args[0])-c.length(args[2])), nil))
	if at := strings.LastIndexByte(kept.s, ' '); at >= 0 && !truth(args[1]) {
		kept = kept.slice(0, at)
	}
	return c.concat(kept, text(args[2]))
}

// number reads a value as Python's float does.
func (r *run) number(v Value) (float64, bool) {
	t, ok := v.(Text)
	if !ok {
		return asFloat(v)
	}
	r.step(len(t.s) + 16)
	x, err := strconv.ParseFloat(strings.TrimFunc(t.s, isSpace), 64)
	return x, err == nil
}

func toFloat(v Value, c *call) Value {
	if x, ok := c.number(v); ok {
		return x
	}
	return c.takes("default", 0.0)[0]
}

func toInteger(v Value, c *call) Value {
	args := c.takes("default", int64(0), "base", int64(10))
	if n, ok := asInteger(v); ok {
		return n
	}
	x, isNumber := c.number(v)
	if t, ok := v.(Text); ok {
		digits, base := strings.ToLower(strings.TrimFunc(t.s, isSpace)), integer(args[1])
		if n, err := strconv.ParseInt(strings.TrimPrefix(digits, map[int]string{2: "0b", 8: "0o", 16: "0x"}[base]), base, 64); err == nil {
			return n
		}
	}
	if isNumber && !math.IsNaN(x) {
		return truncate(x)
	}
	return args[0]
}

func round(v Value, c *call) Value {
	args := c.takes("precision", int64(0), "method", Own("common"))
	x, ok := asFloat(v)
	digits := min(max(integer(args[0]), -308), 308)
	scale := math.Pow10(digits)
	switch method := text(args[1]).s; {
	case !ok:
		fail("cannot round %s", describe(v))
	case method == "floor":
		return math.Floor(x*scale) / scale
	case method == "ceil":
		return math.Ceil(x*scale) / scale
	case digits < 0:
		if x = math.RoundToEven(x/math.Pow10(-digits)) * math.Pow10(-digits); !is[float64](v) {
			return truncate(x)
		}
	case !is[float64](v):
		return v
	default:
		c.step(64 + digits)
		x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'f', digits, 64), 64)
	}
	return x
}
