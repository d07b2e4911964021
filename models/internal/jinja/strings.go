package jinja

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

var stringMethods methods[Text]

func init() {
	recase := func(change func(string) string) func(Text, *call) Value {
		return func(t Text, c *call) Value { return c.convert(t, change) }
	}
	whole := func(holds func(string) bool) func(Text, *call) Value {
		return func(t Text, c *call) Value {
			c.step(len(t.s) / 2)
			return holds(t.s)
		}
	}
	all := func(has func(rune) bool) func(Text, *call) Value {
		return whole(func(s string) bool { return s != "" && strings.TrimLeftFunc(s, has) == "" })
	}
	stringMethods = methods[Text]{
		"upper": recase(upper), "lower": recase(lower), "capitalize": recase(capitalize),
		"title":    func(t Text, c *call) Value { return c.eachWord(t, capitalize, isCaseless) },
		"casefold": recase(func(s string) string { return cases.Fold().String(s) }),
		"isdigit":  all(unicode.IsDigit), "isdecimal": all(unicode.IsDigit), "isnumeric": all(unicode.IsNumber),
		"isalpha": all(unicode.IsLetter), "isspace": all(isSpace),
		"isalnum": all(func(c rune) bool { return unicode.IsLetter(c) || unicode.IsNumber(c) }),
		"islower": whole(func(s string) bool { return s == lower(s) && s != upper(s) }),
		"isupper": whole(func(s string) bool { return s == upper(s) && s != lower(s) }),
		"strip":   strip, "lstrip": strip, "rstrip": strip,
		"split": split, "rsplit": split, "partition": partition, "rpartition": partition,
		"startswith": hasAffix, "endswith": hasAffix,
		"find": find, "rfind": find, "index": find, "rindex": find,
		"ljust": justify, "rjust": justify, "center": justify,
		"replace": replace, "format": braceFormat,
		"zfill": func(t Text, c *call) Value { return c.pad(t, integer(c.only()), '=', Own("0")) },
		"join":  func(t Text, c *call) Value { return c.join(t, each(c.iterate(c.only()), text)) },
		"count": func(t Text, c *call) Value {
			args := c.takes("sub", required, "start", nil, "end", nil)
			return int64(strings.Count(text(c.slice(t, args[1], args[2], nil)).s, text(args[0]).s))
		},
		"splitlines": func(t Text, c *call) Value {
			return c.list(plainList, c.lines(t, truth(c.takes("keepends", false)[0]))...)
		},
		"removeprefix": func(t Text, c *call) Value {
			c.scan(t.s)
			return t.slice(len(t.s)-len(strings.TrimPrefix(t.s, text(c.only()).s)), len(t.s))
		},
		"removesuffix": func(t Text, c *call) Value {
			c.scan(t.s)
			return t.slice(0, len(strings.TrimSuffix(t.s, text(c.only()).s)))
		},
	}
}

func upper(s string) string { return cases.Upper(language.Und).String(s) }
func lower(s string) string { return cases.Lower(language.Und).String(s) }

func capitalize(s string) string {
	first, size := utf8.DecodeRuneInString(s)
	if size == 0 {
		return s
	}
	head := string(unicode.ToTitle(first))
	if full := upper(s[:size]); utf8.RuneCountInString(full) > 1 { // such as ß
		head = capitalize(lower(full))
	}
	return head + lower(s)[len(lower(s[:size])):]
}

func isCaseless(c rune) bool { return !unicode.In(c, unicode.Lu, unicode.Ll, unicode.Lt) }

// titleFilter, unlike the method, keeps a word together across an apostrophe or an underscore.
func titleFilter(v Value, c *call) Value {
	return c.eachWord(c.str(v), func(word string) string {
		_, size := utf8.DecodeRuneInString(word)
		return upper(word[:size]) + lower(word[size:])
	}, func(c rune) bool { return isSpace(c) || strings.ContainsRune("-({[<", c) })
}

func (r *run) eachWord(t Text, change func(string) string, divides func(rune) bool) Text {
	return r.convert(t, func(s string) string {
		var out strings.Builder
		for word := range strings.FieldsFuncSeq(s, divides) {
			r.step(16)
			gap := len(s) - len(strings.TrimLeftFunc(s, divides))
			out.WriteString(s[:gap] + change(word))
			s = s[gap+len(word):]
		}
		return out.String() + s
	})
}

// strip serves strip, lstrip and rstrip, as each function below serves its kin: by the call's name.
func strip(t Text, c *call) Value {
	chars := c.takes("chars", nil)[0]
	drops := func(char rune) bool {
		if chars == nil {
			c.step(1)
			return isSpace(char)
		}
		c.scan(text(chars).s)
		return strings.ContainsRune(text(chars).s, char)
	}
	if c.name != "lstrip" {
		t = t.slice(0, len(strings.TrimRightFunc(t.s, drops)))
	}
	if c.name != "rstrip" {
		t = t.slice(len(t.s)-len(strings.TrimLeftFunc(t.s, drops)), len(t.s))
	}
	return t
}

// cut divides a text at the first or last separator, which for nil is a white space.
func (r *run) cut(t Text, separator Value, last bool) (before, match, after Text, found bool) {
	index, indexFunc, at, size := strings.Index, strings.IndexFunc, 0, 0
	if last {
		index, indexFunc = strings.LastIndex, strings.LastIndexFunc
	}
	if separator == nil {
		at = indexFunc(t.s, isSpace)
		_, size = utf8.DecodeRuneInString(t.s[max(at, 0):])
	} else if at, size = index(t.s, text(separator).s), len(text(separator).s); size == 0 {
		fail("the separator is empty")
	}
	if r.step(1); at < 0 {
		return before, match, after, false
	}
	return t.slice(0, at), t.slice(at, at+size), t.slice(at+size, len(t.s)), true
}

func split(t Text, c *call) Value {
	args, fromEnd := c.takes("sep", nil, "maxsplit", int64(-1)), c.name == "rsplit"
	c.step(len(t.s) / 4)
	var parts []Value
	for cuts := integer(args[1]); ; cuts-- {
		if args[0] == nil {
			side := map[bool]string{false: "lstrip", true: "rstrip"}[fromEnd]
			if t = text(strip(t, &call{run: c.run, name: side})); t.s == "" {
				break
			}
		}
		part, _, rest, found := c.cut(t, args[0], fromEnd)
		if c.allocate(1, valueBytes); !found || cuts == 0 {
			parts = append(parts, t)
			break
		}
		if fromEnd {
			part, rest = rest, part
		}
		parts, t = append(parts, part), rest
	}
	if fromEnd {
		slices.Reverse(parts)
	}
	return &List{Items: parts}
}

func partition(t Text, c *call) Value {
	c.scan(t.s)
	before, match, after, found := c.cut(t, text(c.only()), c.name == "rpartition")
	if !found && c.name == "rpartition" {
		after = t
	} else if !found {
		before = t
	}
	return c.list(tuple, before, match, after)
}

func (r *run) lines(t Text, keepEnds bool) (lines []Value) {
	r.step(len(t.s) / 4)
	for t.s != "" {
		end, next := strings.IndexFunc(t.s, endsLine), len(t.s)
		if end >= 0 {
			_, size := utf8.DecodeRuneInString(t.s[end:])
			if next = end + size; strings.HasPrefix(t.s[end:], "\r\n") {
				next++
			}
		}
		if end < 0 || keepEnds {
			end = next
		}
		r.allocate(1, valueBytes)
		lines, t = append(lines, t.slice(0, end)), t.slice(next, len(t.s))
	}
	return lines
}

func endsLine(c rune) bool {
	return '\n' <= c && c <= '\r' || 0x1C <= c && c <= 0x1E || c == 0x85 || c == 0x2028 || c == 0x2029
}

func hasAffix(t Text, c *call) Value {
	args, has := c.takes("affix", required, "start", nil, "end", nil), strings.HasPrefix
	if c.name == "endswith" {
		has = strings.HasSuffix
	}
	if args[1] != nil || args[2] != nil {
		t = text(c.slice(t, args[1], args[2], nil))
	}
	affixes := args[:1]
	if is[*List](args[0]) {
		affixes = c.iterate(args[0])
	}
	return slices.ContainsFunc(affixes, func(affix Value) bool {
		c.scan(text(affix).s)
		return has(t.s, text(affix).s)
	})
}

func find(t Text, c *call) Value {
	args, index := c.takes("sub", required, "start", nil, "end", nil), strings.Index
	if c.name[0] == 'r' {
		index = strings.LastIndex
	}
	first, end := bounds(c.length(t), args[1], args[2], 1)
	within := t.between(first, max(first, end)).s
	if at := index(within, text(args[0]).s); at >= 0 {
		return int64(first + utf8.RuneCountInString(within[:at]))
	}
	if strings.HasSuffix(c.name, "index") {
		fail("%s: the substring is not there", c.name)
	}
	return int64(-1)
}

func replace(t Text, c *call) Value {
	args := c.takes("old", required, "new", required, "count", nil)
	old, with, count, b := c.str(args[0]).s, c.str(args[1]), -1, builder{run: c.run}
	if args[2] != nil {
		count = integer(args[2])
	}
	c.scan(t.s)
	for skip := 0; count != 0 && skip <= len(t.s); count-- {
		at := strings.Index(t.s[skip:], old)
		if at < 0 {
			break
		}
		b.write(t.slice(0, skip+at))
		b.write(with)
		if t = t.slice(skip+at+len(old), len(t.s)); old == "" { // which is found between all characters
			_, size := utf8.DecodeRuneInString(t.s)
			skip = max(size, 1)
		}
	}
	b.write(t)
	return b.text()
}

func justify(t Text, c *call) Value {
	args := c.takes("width", int64(80), "fillchar", Own(" "))
	width := integer(args[0])
	if c.name == "center" && width%2 == 1 && width > c.length(t) && c.length(t)%2 == 0 {
		t = c.concat(text(args[1]), t) // unlike a format, it then leans right
	}
	return c.pad(t, width, map[string]byte{"ljust": '<', "rjust": '>', "center": '^'}[c.name], text(args[1]))
}

// pad fills a text to a width. The alignment is that of a format: < > ^ or, for between sign and digits, =.
func (r *run) pad(t Text, width int, align byte, fill Text) Text {
	room, left, sign := max(width-r.length(t), 0), 0, 0
	switch align {
	case '=':
		if left = room; strings.IndexAny(t.s, "+- ") == 0 {
			sign = 1
		}
	case '>':
		left = room
	case '^':
		left = room / 2
	}
	return r.concat(t.slice(0, sign), r.repeat(fill, left), t.slice(sign, len(t.s)), r.repeat(fill, room-left))
}
