package rows

import (
	"bufio"
	"encoding/csv"
	"iter"
	"strings"
)

// A record is a row as it is written. Empty cells at its end are dropped.
type record struct {
	Row
	written int  // cells, with the empty ones
	lines   int  // that it spans
	empty   bool // it has only separators and spaces
}

// records cuts a text at a separator, or with 0 only into lines.
func records(text string, separator rune) iter.Seq[record] {
	return func(yield func(record) bool) {
		c := cutter{separator, bufio.NewReader(nil)}
		for rest, number := text, 1; ; {
			cells, source := c.next(rest)
			r := record{Row{number, cells}, len(cells), 1 + strings.Count(source, "\n"), strings.Trim(source, " \t"+string(separator)) == ""}
			for i := 0; i < len(cells) && r.written > 1; i++ {
				cells[i] = strings.TrimSpace(cells[i])
			}
			for len(r.Cells) > 1 && r.Cells[len(r.Cells)-1] == "" {
				r.Cells = r.Cells[:len(r.Cells)-1]
			}
			if !yield(r) || len(source) == len(rest) {
				return
			}
			rest, number = rest[len(source)+1:], number+r.lines
		}
	}
}

type cutter struct {
	separator rune
	buffer    *bufio.Reader
}

// next returns the first record of a text, and the lines that hold it.
func (c cutter) next(text string) (cells []string, source string) {
	line, _, _ := strings.Cut(text, "\n")
	if c.separator == 0 {
		return []string{line}, line
	}
	if strings.Contains(line, `"`) {
		if cells, length := c.unquote(text); cells != nil {
			return cells, strings.TrimSuffix(text[:length], "\n")
		}
	}
	// Most TSV is written without quoting, so a quotation mark that encloses no cell is text.
	cells = strings.Split(line, string(c.separator))
	for i, cell := range cells {
		if cell = strings.TrimSpace(cell); strings.HasPrefix(cell, `"`) {
			if inside, _ := c.unquote(cell); inside != nil {
				cells[i] = inside[0]
			}
		}
	}
	return cells, line
}

// unquote returns the first record and its length, or nil if it breaks the rules of quoting.
func (c cutter) unquote(text string) (cells []string, length int) {
	c.buffer.Reset(strings.NewReader(text))
	reader := csv.NewReader(c.buffer)
	reader.Comma, reader.TrimLeadingSpace = c.separator, c.separator != '\t'
	cells, err := reader.Read()
	if err != nil {
		return nil, 0
	}
	return cells, int(reader.InputOffset())
}
