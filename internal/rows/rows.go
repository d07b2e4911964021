// Package rows reads users' data as people, spreadsheets and programs save it: plain lines, TSV, CSV
// and JSON Lines. [Read] tells the format from the content, and [Table.Select] finds columns by their
// names. Whatever could be read in two ways is an error, which names the flags -format and -column.
package rows

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// A Format is a way to write rows. The zero value leaves it to the content.
type Format string

// The formats.
const (
	Lines     Format = "lines" // a text in each line, exactly as it stands
	TSV       Format = "tsv"
	CSV       Format = "csv" // with commas or semicolons
	JSONLines Format = "jsonl"
)

// FormatOf returns the format that a file's name promises, if any.
func FormatOf(name string) Format {
	return map[string]Format{".tsv": TSV, ".csv": CSV, ".jsonl": JSONLines, ".ndjson": JSONLines}[strings.ToLower(filepath.Ext(name))]
}

// Options are what the user has said about the data.
type Options struct {
	Format  Format
	Columns map[string]string // for a field's role, the name of its column
}

// Check returns an error for a format that does not exist.
func (o Options) Check() error {
	if !slices.Contains([]Format{"", Lines, TSV, CSV, JSONLines}, o.Format) {
		return fmt.Errorf("the format is %.40q, but must be lines, tsv, csv or jsonl", o.Format)
	}
	return nil
}

// A Row has a cell for each field that was selected.
type Row struct {
	Line  int // where it starts, counting from 1
	Cells []string
}

// Fault says in which line an error is.
func (r Row) Fault(err error) error { return fmt.Errorf("line %d: %w", r.Line, err) }

// Blank reports whether the row has no text.
func (r Row) Blank() bool {
	return !slices.ContainsFunc(r.Cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

// A Table is data whose format is known.
type Table struct {
	// Names are those of the header's columns, or the objects' keys. They are nil if there are none.
	Names []string

	opts      Options
	text      string
	objects   bool
	separator rune // 0 for lines that nothing shows to be a table
}

// Read takes up to limit bytes.
func Read(in io.Reader, limit int, opts Options) (*Table, error) {
	if err := opts.Check(); err != nil {
		return nil, err
	}
	text, err := ReadText(in, limit)
	if err != nil {
		return nil, err
	}
	return Parse(text, opts)
}

// Parse is like [Read] for what [ReadText] has returned.
func Parse(text string, opts Options) (*Table, error) {
	if err := opts.Check(); err != nil {
		return nil, err
	}
	t := &Table{opts: opts, text: text}
	return t, t.detect()
}

// Select returns the cells of the fields. Under names, it leaves out blank rows and other columns.
// Without names, every line gives a row: for one field the line as it stands, and for more its cells in their order.
func (t *Table) Select(fields ...Field) ([]Row, error) {
	if t.Names == nil {
		return t.selectByPosition(fields)
	}
	columns, err := t.find(fields)
	if err != nil {
		return nil, err
	}
	if t.objects {
		return t.selectKeys(fields, columns)
	}
	return t.selectColumns(columns)
}

func (t *Table) selectByPosition(fields []Field) (selected []Row, err error) {
	if len(t.opts.Columns) > 0 {
		return nil, fmt.Errorf("-column needs a header with that name, but the first line is %.60q", firstLine(t.text))
	}
	separator, needed := t.separator, slices.IndexFunc(fields, func(f Field) bool { return f.Optional })
	if needed < 0 {
		needed = len(fields)
	}
	if separator == 0 && len(fields) > 1 && t.opts.Format != Lines {
		separator = '\t'
	}
	for r := range records(t.text, separator) {
		if err := t.checkSpan(r, separator); err != nil {
			return nil, err
		}
		if count := len(r.Cells); count > len(fields) || count < needed && !r.Blank() {
			return nil, r.Fault(fmt.Errorf("it has %s, but without a header it must have %s; "+
				"name the columns in the first line, or choose with -format csv, tsv or lines", cellCount(count, separator), describe(fields)))
		}
		selected = append(selected, Row{r.Line, append(r.Cells, make([]string, len(fields)-len(r.Cells))...)})
	}
	return selected, nil
}

func (t *Table) selectColumns(columns []int) (selected []Row, err error) {
	header := true
	for r := range records(t.text, t.separator) {
		if r.empty || header {
			header = header && r.empty
			continue
		}
		if err := t.checkSpan(r, t.separator); err != nil {
			return nil, err
		}
		// Editors strip the tabs at the end of a line, but not the commas.
		if len(r.Cells) > len(t.Names) || r.written < len(t.Names) && (t.separator != '\t' || r.written == 1 && slices.Max(columns) > 0) {
			return nil, r.Fault(fmt.Errorf("it has %s, but the header has %d; put a text with that sign in quotes or, "+
				"if this is no table, use -format lines", cellCount(r.written, t.separator), len(t.Names)))
		}
		row := Row{r.Line, make([]string, len(columns))}
		for i, column := range columns {
			if column >= 0 && column < len(r.Cells) {
				row.Cells[i] = r.Cells[column]
			}
		}
		selected = append(selected, row)
	}
	if selected == nil {
		return nil, fmt.Errorf("there is nothing under the header %.60q; if that is a text, use -format lines", firstLine(t.text))
	}
	return selected, nil
}

// checkSpan refuses a cell of several lines that may as well be several rows, of which the first
// starts with a quotation mark and the last ends with one.
func (t *Table) checkSpan(r record, separator rune) error {
	swallowsTabs := separator == '\t' && slices.ContainsFunc(r.Cells, func(cell string) bool {
		return strings.Contains(cell, "\t") && strings.Contains(cell, "\n")
	})
	if r.lines > 1 && t.opts.Format == "" && (swallowsTabs || t.Names == nil && r.written == 1) {
		return fmt.Errorf("lines %d to %d may be one cell in quotes or %d rows; use -format tsv for the first, "+
			"and for the second -format lines or double the quotes inside quotes", r.Line, r.Line+r.lines-1, r.lines)
	}
	return nil
}

func cellCount(count int, separator rune) string {
	between := map[rune]string{'\t': "tab", ',': "comma", ';': "semicolon", 0: "separator"}[separator]
	if count == 1 {
		return "no " + between
	}
	return fmt.Sprintf("%d cells between %ss", count, between)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}
