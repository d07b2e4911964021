package jinja

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// A layout says how one value is formatted.
type layout struct {
	fill             Text
	align, verb      byte // or 0
	sign, grouping   string
	width, precision int // the second may be -1
}

var (
	percentField = regexp.MustCompile(`^%(?:\(([^)]*)\))?([-+ 0]*)(\d*)(?:\.(\d+))?([sradifeEgGxXo%])`)
	braceField   = regexp.MustCompile(`^\{([^{}!:.\[]*)((?:\.\w+|\[[^\]]+\])*)(?:!([rs]))?(?::([^{}]*))?\}`)
	fieldStep    = regexp.MustCompile(`\.\w+|\[[^\]]+\]`)
	formatSpec   = regexp.MustCompile(`^(?:(.)?([<>^=]))?([-+ ]?)(0?)(\d*)([,_]?)(?:\.(\d+))?([sdfeEgGxXob%]?)$`)
)

// stepsPerField pays for matching a field's pattern.
const stepsPerField = 32

func size(digits string, otherwise int) int {
	if digits == "" {
		return otherwise
	}
	n, _ := strconv.ParseInt(digits, 10, 31) // the largest, if there are too many
	return int(n)
}

func firstByte(s string) byte { return (s + "\x00")[0] }

// fields copies a format. Where it has one of the marks, field writes something and says how many bytes that stands for.
func (r *run) fields(format Text, marks string, field func(b *builder, rest Text) int) Text {
	b := &builder{run: r}
	r.step(len(format.s))
	for {
		at := strings.IndexAny(format.s, marks)
		if at < 0 {
			b.write(format)
			return b.text()
		}
		r.step(stepsPerField)
		b.write(format.slice(0, at))
		format = format.slice(at, len(format.s))
		format = format.slice(field(b, format), len(format.s))
	}
}

// percentFormat is format % values.
func (r *run) percentFormat(format Text, values Value) Text {
	args := []Value{values}
	if l, ok := values.(*List); ok && l.kind == tuple {
		args = l.Items
	}
	result := r.fields(format, "%", func(b *builder, rest Text) int {
		m := percentField.FindStringSubmatch(rest.s)
		var v Value
		switch {
		case m == nil:
			fail("the format at %.10q is not supported", rest.s)
		case m[5] == "%":
			b.write(rest.slice(0, 1))
			return len(m[0])
		case m[1] != "":
			v = r.item(values, Own(m[1]))
		case len(args) == 0:
			fail("a format has too few arguments")
		default:
			v, args = args[0], args[1:]
		}
		l := layout{fill: Own(" "), align: '>', verb: m[5][0], sign: strings.Trim(m[2], "-0"), width: size(m[3], 0), precision: size(m[4], -1)}
		switch l.verb {
		case 's':
			v = r.str(v)
		case 'r', 'a':
			v, l.verb = r.repr(v), 's'
		case 'd', 'i':
			if l.verb = 'd'; is[float64](v) {
				v = truncate(v.(float64))
			}
		}
		if strings.Contains(m[2], "-") {
			l.align = '<'
		} else if strings.Contains(m[2], "0") && l.verb != 's' {
			l.fill, l.align = Own("0"), '='
		}
		b.write(r.format(v, l))
		return len(m[0])
	})
	if len(args) > 0 && !is[*Dict](values) {
		fail("a format has too many arguments")
	}
	return result
}

// braceFormat is the method format.
func braceFormat(format Text, c *call) Value {
	next := 0
	return c.fields(format, "{}", func(b *builder, rest Text) int {
		if strings.HasPrefix(rest.s, "{{") || strings.HasPrefix(rest.s, "}}") {
			b.write(rest.slice(0, 1))
			return 2
		}
		m := braceField.FindStringSubmatch(rest.s)
		if m == nil {
			fail("the format at %.10q is not supported", rest.s)
		}
		v, found := c.keyword(m[1])
		at, err := strconv.Atoi(m[1])
		if m[1] == "" {
			at, err, next = next, nil, next+1
		}
		if err == nil && 0 <= at && at < len(c.args) {
			v = c.args[at]
		} else if !found {
			fail("the format's field %s has no argument", quoted(m[0]))
		}
		for _, step := range fieldStep.FindAllString(m[2], -1) {
			v = c.item(v, pathKey(strings.TrimSuffix(step[1:], "]")))
		}
		if m[3] == "r" {
			v = c.repr(v)
		} else if m[3] == "s" || m[4] == "" {
			v = c.str(v)
		}
		b.write(c.format(v, parseLayout(m[4], rest.slice(0, len(m[0])))))
		return len(m[0])
	})
}

func parseLayout(spec string, field Text) layout {
	m := formatSpec.FindStringSubmatch(spec)
	if m == nil {
		fail("the format %s is not supported", quoted(spec))
	}
	l := layout{align: firstByte(m[2]), verb: firstByte(m[8]), sign: strings.Trim(m[3], "-"), grouping: m[6], width: size(m[5], 0), precision: size(m[7], -1)}
	if l.fill = field.derive(cmp.Or(m[1], m[4], " ")); m[4] != "" && l.align == 0 {
		l.align = '='
	}
	return l
}

func (r *run) format(v Value, l layout) Text {
	if t, ok := v.(Text); ok && (l.verb == 0 || l.verb == 's') {
		if l.precision >= 0 {
			t = t.between(0, min(l.precision, r.length(t)))
		}
		return r.pad(t, l.width, cmp.Or(l.align, '<'), l.fill)
	}
	r.allocate(max(l.precision, 0), 4)
	r.step(max(l.precision, 0) + 64)
	digits, negative := strings.CutPrefix(formatNumber(v, l), "-")
	if l.grouping != "" {
		for at := len(digits) - len(strings.TrimLeft(digits, "0123456789")) - 3; at > 0; at -= 3 {
			r.allocate(len(digits), 1)
			digits = digits[:at] + l.grouping + digits[at:]
		}
	}
	if negative {
		l.sign = "-"
	}
	return r.pad(Own(l.sign+digits), l.width, cmp.Or(l.align, '>'), l.fill)
}

func formatNumber(v Value, l layout) string {
	n, isInteger := asInteger(v)
	x, isNumber := asFloat(v)
	base, precision := map[byte]int{0: 10, 'd': 10, 'x': 16, 'X': 16, 'o': 8, 'b': 2}[l.verb], l.precision
	if precision < 0 {
		precision = 6
	}
	switch {
	case isInteger && l.verb == 'X':
		return strings.ToUpper(strconv.FormatInt(n, base))
	case isInteger && base != 0:
		return strconv.FormatInt(n, base)
	case !isNumber || base != 0 && l.verb != 0 || l.verb == 's':
		fail("cannot format %s as %q", describe(v), l.verb)
	case math.IsNaN(x) || math.IsInf(x, 0) || l.verb == 0 && l.precision < 0:
		return formatFloat(x)
	case l.verb == 0:
		fail("a format with a precision needs a type, such as f")
	case l.verb == '%':
		return strconv.FormatFloat(100*x, 'f', precision, 64) + "%"
	}
	return strconv.FormatFloat(x, l.verb, precision, 64)
}

func truncate(x float64) int64 {
	if !(math.Abs(x) < 1<<63) {
		fail("%v is no integer of 64 bits", x)
	}
	return int64(x)
}
