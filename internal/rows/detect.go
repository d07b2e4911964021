package rows

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// lookAhead is how many lines at the top may be a title.
const lookAhead = 12

var (
	startsObjects = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"(?:[^"\\\n]|\\.)*"\s*:`)
	nameLike      = regexp.MustCompile(`^[^\s.!?]*(?:[ .][^\s.!?]+){0,3}$`) // a few words, and no sentence
	identifier    = regexp.MustCompile(`^\pL[\pL\pN_]*$`)

	// One of these shows a header. The others are also words that a text or a label may be, so it takes two.
	sureNames  = strings.Fields("text texts sentence sentences sentence1 sentence2 text1 text2 texta textb textpair")
	knownNames = slices.Concat(Text.Names, Label.Names, Source.Names, Target.Names, strings.Fields("id idx index title score tokens nertags tags messages instruction"))
)

// detect finds the format and the names.
func (t *Table) detect() error {
	switch format := t.opts.Format; {
	case format == Lines:
		return nil
	case format == JSONLines || format == "" && startsObjects.MatchString(t.text[:min(len(t.text), 1<<12)]):
		t.objects = true
		return t.readKeys()
	}
	rest := strings.TrimLeft(t.text, " \n")
	if t.Names, t.separator = t.header(rest); t.Names != nil {
		return t.checkLoneName(rest)
	}
	for range lookAhead {
		_, rest, _ = strings.Cut(rest, "\n")
		if t.startsTable(rest) {
			return fmt.Errorf("line %d starts a table or JSON Lines, but there is text above it; delete that or, if all lines are texts, use -format lines",
				1+strings.Count(t.text[:len(t.text)-len(rest)], "\n"))
		}
	}
	if t.opts.Format != "" {
		t.separator = t.separators()[0]
		for _, separator := range slices.Backward(t.separators()) {
			if len(top(strings.TrimLeft(t.text, " \n"), separator, 1)[0].Cells) > 1 {
				t.separator = separator
			}
		}
	}
	return nil
}

// separators lists those that the format allows, the likeliest first. Programs also save tabs as CSV.
func (t *Table) separators() []rune {
	if t.opts.Format == TSV {
		return []rune{'\t'}
	}
	return []rune{'\t', ',', ';'}
}

// header returns the first line's names and separator, if it is a header.
func (t *Table) header(text string) ([]string, rune) {
	for _, separator := range t.separators() {
		if rows := top(text, separator, lookAhead); rows[0].written > 1 && !countsOn(rows) && (t.hasNames(rows[0].Cells) || isExport(text, rows, separator)) {
			return rows[0].Cells, separator
		}
	}
	separator := ','
	if t.opts.Format == TSV {
		separator = '\t'
	}
	rows := top(text, separator, lookAhead)
	if names := rows[0].Cells; len(names) == 1 && (t.hasNames(names) || namesObjects(rows)) && !countsOn(rows) && strings.Contains(text, "\n") {
		return []string{strings.TrimSpace(names[0])}, separator
	}
	return nil, 0
}

// namesObjects recognises one word over lists of objects, as in a table of conversations.
func namesObjects(rows []record) bool {
	return len(rows) > 1 && identifier.MatchString(rows[0].Cells[0]) && strings.HasPrefix(rows[1].Cells[0], "[{")
}

func (t *Table) hasNames(cells []string) bool {
	sure, known := false, 0
	for _, cell := range cells {
		cell = strings.TrimSpace(cell)
		if cell != "" && t.opts.chose(cell) {
			return true
		}
		if !nameLike.MatchString(cell) {
			return false
		}
		if sure = sure || slices.Contains(sureNames, plain(cell)); slices.Contains(knownNames, plain(cell)) {
			known++
		}
	}
	return sure || known > 1
}

// countsOn reports whether a first cell such as "text 1" has one such as "text 2" below it, and so is no name.
func countsOn(rows []record) bool {
	stem := func(cell string) string { return strings.TrimRight(cell, "0123456789") }
	for column, name := range rows[0].Cells {
		continues := func(r record) bool { return column < len(r.Cells) && stem(r.Cells[column]) == stem(name) }
		if stem(name) != name && slices.Contains(knownNames, plain(name)) && slices.ContainsFunc(rows[1:], continues) {
			return true
		}
	}
	return false
}

// isExport recognises CSV with unknown names: single words with no space after the commas, over rows of as many cells.
func isExport(text string, rows []record, separator rune) bool {
	names := rows[0].Cells
	if names[0] == "" { // the index that pandas writes
		names = names[1:]
	}
	return separator != '\t' && len(rows) > 1 && len(names) > 0 && !strings.Contains(firstLine(text), " ") && even(rows) &&
		!slices.ContainsFunc(names, func(name string) bool { return !identifier.MatchString(name) })
}

// checkLoneName refuses a first line such as "text", or whose only known name is like "text 1", unless something else shows that it is a header.
func (t *Table) checkLoneName(text string) error {
	if t.opts.Format == "" && len(t.opts.Columns) == 0 && top(text, t.separator, 1)[0].written == 1 {
		return fmt.Errorf("the first line, %q, may be a header or a text; use -format csv or tsv for the first, and -format lines for the second", t.Names[0])
	}
	known := t.matches(knownNames...)
	if len(t.opts.Columns) == 0 && len(known) == 1 && len(t.Names) > 1 && strings.Contains(t.Names[known[0]], " ") {
		return fmt.Errorf("%q in the first line may be a column's name or a text; use -column for the first, and for the second add a header or use -format lines", t.Names[known[0]])
	}
	return nil
}

// startsTable reports whether a text starts with objects, or with a header and rows to match.
func (t *Table) startsTable(text string) bool {
	line := firstLine(text)
	if t.opts.Format == "" && strings.HasPrefix(text, "{") && strings.HasSuffix(line, "}") && startsObjects.MatchString(line) {
		below := Table{text: line, opts: t.opts}
		return below.readKeys() == nil && below.Has(knownNames...)
	}
	return slices.ContainsFunc(t.separators(), func(separator rune) bool {
		rows := top(text, separator, 3)
		return len(rows) > 1 && len(rows[0].Cells) > 1 && t.hasNames(rows[0].Cells) && !countsOn(rows) && even(rows[:2]) && !strings.HasPrefix(text, "\n")
	})
}

func even(rows []record) bool {
	return !slices.ContainsFunc(rows, func(r record) bool { return r.written != rows[0].written })
}

// top returns the first record, and the next ones that are not empty up to a count.
func top(text string, separator rune, count int) (rows []record) {
	const enough = 1 << 16 // bytes, since a header is short
	for r := range records(text[:min(len(text), enough)], separator) {
		if rows == nil || !r.empty {
			rows = append(rows, r)
		}
		if len(rows) == count {
			break
		}
	}
	return rows
}
