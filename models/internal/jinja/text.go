package jinja

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Text is a string that knows which of its bytes are foreign: not written by the template's author.
type Text struct {
	s      string
	marks  string // a mark for each byte, or empty if none is foreign
	markup bool   // it has been through the filter safe, so + escapes what is added to it
}

const ownMark, foreignMark = "\x00", "\x01"

// Own returns a text that counts as the template's.
func Own(s string) Text { return Text{s: s} }

// Foreign returns a text from outside.
func Foreign(s string) Text { return Text{s: s, marks: strings.Repeat(foreignMark, len(s))} }

func (t Text) String() string { return t.s }

// ForeignSpans yields the start and end of each run of foreign bytes, from left to right.
func (t Text) ForeignSpans() iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		at := 0
		for part := range t.runs() {
			if part.isForeign() && !yield(at, at+len(part.s)) {
				return
			}
			at += len(part.s)
		}
	}
}

// runs cuts the text where its origin changes.
func (t Text) runs() iter.Seq[Text] {
	return func(yield func(Text) bool) {
		for start, end := 0, 0; start < len(t.s); start = end {
			end = len(t.s)
			if t.marks != "" {
				if n := strings.IndexByte(t.marks[start:], t.marks[start]^1); n >= 0 {
					end = start + n
				}
			}
			if !yield(t.slice(start, end)) {
				return
			}
		}
	}
}

func (t Text) isForeign() bool { return strings.Contains(t.marks, foreignMark) }

func (t Text) slice(start, end int) Text {
	if t.s = t.s[start:end]; t.marks != "" {
		t.marks = t.marks[start:end]
	}
	return t
}

// derive returns s as a text that was made from t: foreign if any of t is.
func (t Text) derive(s string) Text {
	if t.isForeign() {
		return Foreign(s)
	}
	return Own(s)
}

// convert applies a change of case, which at most triples the length.
func (r *run) convert(t Text, change func(string) string) Text {
	r.step(8 + len(t.s)/4)
	r.allocate(len(t.s), 6)
	changed := change(t.s)
	if len(changed) == len(t.s) && (t.marks == "" || utf8.RuneCountInString(t.s) == len(t.s)) {
		t.s = changed
		return t
	}
	return t.derive(changed)
}

// A builder joins texts, and pays for them.
type builder struct {
	*run
	s, marks strings.Builder
}

func (b *builder) write(t Text) {
	b.step(1)
	b.allocate(len(t.s), 2)
	if t.marks != "" {
		b.markOwn()
		b.marks.Grow(len(t.marks))
		b.marks.WriteString(t.marks)
	}
	b.s.Grow(len(t.s)) // doubles, where writing would leave more garbage
	b.s.WriteString(t.s)
}

func (b *builder) own(s string) { b.write(Own(s)) }

func (b *builder) markOwn() { b.marks.WriteString(strings.Repeat(ownMark, b.s.Len()-b.marks.Len())) }

func (b *builder) text() Text {
	if b.marks.Len() > 0 {
		b.markOwn()
	}
	return Text{s: b.s.String(), marks: b.marks.String()}
}

// escape writes a text in which each character has been replaced, unless its replacement is empty.
func (b *builder) escape(t Text, replacement func(rune) string) {
	b.scan(t.s)
	done := 0
	for at, c := range t.s {
		if with := replacement(c); with != "" {
			b.write(t.slice(done, at))
			_, size := utf8.DecodeRuneInString(t.s[at:])
			done = at + size
			b.write(t.slice(at, done).derive(with))
		}
	}
	b.write(t.slice(done, len(t.s)))
}

func (r *run) concat(texts ...Text) Text { return r.join(Text{}, texts) }

func (r *run) join(separator Text, texts []Text) Text {
	b := builder{run: r}
	for i, t := range texts {
		if i > 0 && separator.s != "" {
			b.write(separator)
		}
		b.write(t)
	}
	return b.text()
}

func (r *run) repeat(t Text, times int) Text {
	times = max(times, 0)
	r.allocate(times, 2*len(t.s))
	return Text{s: strings.Repeat(t.s, times), marks: strings.Repeat(t.marks, times)}
}

var entities = map[rune]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '"': "&#34;", '\'': "&#39;"}

func (r *run) escapeHTML(t Text) Text {
	if !t.markup {
		b := builder{run: r}
		b.escape(t, func(c rune) string { return entities[c] })
		t = b.text()
	}
	t.markup = true
	return t
}

// isSpace is Python's, which also counts the four separators of ASCII.
func isSpace(c rune) bool { return unicode.IsSpace(c) || 0x1C <= c && c <= 0x1F }

func (r *run) characters(t Text) []Value {
	count := r.length(t)
	r.step(count)
	r.allocate(count, valueBytes)
	items := make([]Value, 0, count)
	for at := 0; at < len(t.s); {
		_, size := utf8.DecodeRuneInString(t.s[at:])
		items, at = append(items, t.slice(at, at+size)), at+size
	}
	return items
}

// between returns the characters from start to end, which lie within the text.
func (t Text) between(start, end int) Text {
	skip := func(at, count int) int {
		for range count {
			_, size := utf8.DecodeRuneInString(t.s[at:])
			at += size
		}
		return at
	}
	from := skip(0, start)
	return t.slice(from, skip(from, end-start))
}
