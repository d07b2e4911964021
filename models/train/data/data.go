// Package data reads the rows that a model is trained on, from plain lines, TSV, CSV, JSON Lines or CoNLL.
package data

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/heed/heed/internal/rows"
)

// maxData is the most bytes of data, all of which are held as tokens.
const maxData = 256 << 20

// A Column is something that is read from each row. Its Role is what messages and Options.Columns call it,
// and its Names are those that it usually has, in lower case and without punctuation.
type Column = rows.Field

// A Row is one of the data that is not blank. It has its Line, and Cells in the order of the columns.
type Row struct {
	rows.Row
	AfterBlank bool // a blank line parts it from the row before
}

// Options adjusts [Read].
type Options struct {
	Format  string            // "lines", "tsv", "csv" or "jsonl"; left empty, the content tells
	Columns map[string]string // for a role, the name of its column
	IDs     bool              // each text is a list of token ids
	Warn    func(message string)
}

// A Table is data that has been read, but not yet cut into cells. The nil Table has no columns.
type Table struct {
	opts  Options
	text  string
	conll bool
	rows  *rows.Table
	err   error // of reading CoNLL as rows
}

// Open reads all the data, and finds its format and its columns.
func Open(in io.Reader, opts Options) (*Table, error) {
	if opts.Warn == nil {
		opts.Warn = func(string) {}
	}
	text, err := rows.ReadText(in, maxData)
	if err != nil {
		return nil, err
	}
	t := &Table{opts: opts, text: text, conll: opts.Format != string(rows.Lines) && looksLikeCoNLL(text)}
	if t.rows, t.err = rows.Parse(text, rows.Options{Format: rows.Format(opts.Format), Columns: opts.Columns}); !t.conll {
		return t, t.err
	}
	return t, nil
}

// IsCoNLL reports whether the lines are words with the tags of entities.
func (t *Table) IsCoNLL() bool {
	return t != nil && t.conll && (!t.Has(rows.Text) || t.rows.Names != nil && entityTag.MatchString(t.rows.Names[len(t.rows.Names)-1])) // a first word may be "Text"
}

// Has reports whether the data has all the columns under their usual names, or the user has named them.
func (t *Table) Has(columns ...Column) bool {
	return t != nil && t.err == nil && !slices.ContainsFunc(columns, func(c Column) bool { return t.opts.Columns[c.Role] == "" && !t.rows.Has(c.Names...) })
}

func (t *Table) cells(fields []Column) ([]rows.Row, error) {
	switch {
	case fields[0].Role == Words.Role && (t.IsCoNLL() || t.err == nil && t.rows.Names == nil):
		return readCoNLL(t.text)
	case t.err != nil:
		return nil, t.err
	case t.rows.Names == nil && len(fields) > 3: // without a header, further ones would be guesses
		fields = fields[:3]
	}
	return t.rows.Select(fields...)
}

// Select returns the given columns of each row. Optional ones that are last and empty are left out.
func (t *Table) Select(fields ...Column) (lines []Row, err error) {
	if len(fields) == 0 {
		return nil, errors.New("no column is asked for")
	}
	opts, table := t.opts, cmp.Or(t.rows, new(rows.Table))
	plainTexts := len(fields) == 1 && fields[0].Role == rows.Text.Role && len(opts.Columns) == 0
	if kind := otherKind(table); plainTexts && kind != "" {
		return nil, fmt.Errorf("it has %s, on which this model and objective do not train; choose with -objective and -column or, to learn one column as plain text, use -column text=NAME", kind)
	}
	all, err := t.cells(fields)
	if err != nil {
		return nil, err
	}
	for i, row := range all {
		if row.Blank() {
			continue
		}
		for last := len(row.Cells) - 1; last > 0 && fields[last].Optional && strings.TrimSpace(row.Cells[last]) == ""; last-- {
			row.Cells = row.Cells[:last]
		}
		for column, cell := range row.Cells {
			if !fields[column].Optional && strings.TrimSpace(cell) == "" {
				return nil, row.Fault(fmt.Errorf("it has an empty cell for its %s", fields[column].Role))
			}
		}
		lines = append(lines, Row{row, table.Names == nil && lines != nil && all[i-1].Blank()})
	}
	oneCell := func(l Row) bool { return !strings.Contains(strings.TrimSpace(l.Cells[0]), "\t") }
	switch {
	case lines == nil:
		return nil, errors.New("there is no text")
	case plainTexts && table.Names == nil && opts.Format == "" && !opts.IDs && len(lines) > 1 && !slices.ContainsFunc(lines, oneCell):
		return nil, errors.New("every line has a tab, as in a table; for labels use -classify, for one column a header, and for plain texts -format lines")
	case table.Names == nil && fields[len(fields)-1].Role == rows.Second.Role && slices.ContainsFunc(lines, func(l Row) bool { return len(l.Cells) > 2 }):
		opts.Warn("the third column is read as the second text of a pair; if it is none, give the columns a header")
	case plainTexts && table.Has("label", "labels"):
		opts.Warn("the data's labels are not used; -objective classify trains an encoder on them")
	}
	return lines, nil
}

// otherKind names the data of another objective, of which one column alone would teach something else.
func otherKind(table *rows.Table) string {
	switch {
	case table.Has("messages", "conversations"):
		return "conversations"
	case table.Has("nertags"):
		return "tagged words"
	case table.Has(rows.Second.Names...) && table.Has(rows.First.Names...),
		!table.Has("text") && table.Has("instruction", "output", "completion", "chosen", "positive", "target") && len(table.Names) > 1:
		return "pairs of texts"
	}
	return ""
}

// Labels returns the first cells that occur, in order, and trims them in place. It refuses those that look like no labels.
func Labels(lines []Row) ([]string, error) {
	counts, spellings, texts := map[string]int{}, map[string]string{}, map[string]bool{}
	for _, l := range lines {
		l.Cells[0] = norm.NFC.String(strings.TrimSpace(l.Cells[0]))
		label := l.Cells[0]
		plain := strings.TrimSuffix(strings.ToLower(norm.NFKC.String(label)), ".")
		if other := spellings[plain]; other != "" && other != label {
			return nil, l.Fault(fmt.Errorf("the label %.40q differs only in case, width or a full stop from %.40q; spell them alike, or apart", label, other))
		}
		counts[label]++
		spellings[plain], texts[l.Cells[1]] = label, true
	}
	const enoughToTell = 10 // lines for each label
	switch first := lines[0]; {
	case len(lines) >= 2*enoughToTell && 2*len(counts) > len(lines), len(counts) == len(lines) && 2*len(texts) <= len(lines) && len(texts) > 1:
		return nil, fmt.Errorf("%d lines have %d different labels; the label must come before the text", len(lines), len(counts))
	case len(counts) > 1 && counts[first.Cells[0]] == 1 && len(lines) > enoughToTell*(len(counts)-1):
		return nil, first.Fault(fmt.Errorf("no other line has the label %.40q; if this is a header, delete it", first.Cells[0]))
	}
	return slices.Sorted(maps.Keys(counts)), nil
}

// HoldOut returns the lines to train on, and a share of them to test on: rows of a table at random, or the end of a text.
func HoldOut(lines []Row, share float64, table bool, random *rand.Rand) (kept, held []Row) {
	count := min(int(math.Round(float64(share*float64(len(lines))))), len(lines)-1)
	if table && count > 0 {
		random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	}
	return lines[:len(lines)-count], lines[len(lines)-count:]
}

// HoldOutGroups is like [HoldOut] for a table, but keeps the rows with one first cell together, such as a query's.
// It holds out a share of those groups.
func HoldOutGroups(lines []Row, share float64, random *rand.Rand) (kept, held []Row) {
	groups, firsts := map[string][]Row{}, []Row(nil)
	for _, l := range lines {
		if groups[l.Cells[0]] = append(groups[l.Cells[0]], l); len(groups[l.Cells[0]]) == 1 {
			firsts = append(firsts, l)
		}
	}
	whole := func(firsts []Row) (all []Row) {
		for _, l := range firsts {
			all = append(all, groups[l.Cells[0]]...)
		}
		return all
	}
	kept, held = HoldOut(firsts, share, true, random)
	return whole(kept), whole(held)
}
