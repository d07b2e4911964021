// Package data reads the rows that a model is trained on, from plain lines, TSV, CSV or JSON Lines.
package data

import (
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

// Read returns the given columns of each row. An optional one that is last and empty is left out.
func Read(in io.Reader, opts Options, fields ...Column) (lines []Row, err error) {
	if len(fields) == 0 {
		return nil, errors.New("no column is asked for")
	}
	if opts.Warn == nil {
		opts.Warn = func(string) {}
	}
	table, err := rows.Read(in, maxData, rows.Options{Format: rows.Format(opts.Format), Columns: opts.Columns})
	if err != nil {
		return nil, err
	}
	plainTexts := len(fields) == 1 && fields[0].Role == rows.Text.Role && len(opts.Columns) == 0
	if kind := otherKind(table); plainTexts && kind != "" {
		return nil, fmt.Errorf("it has %s, on which heed cannot train yet; to learn one column as plain text, use -column text=NAME", kind)
	}
	all, err := table.Select(fields...)
	if err != nil {
		return nil, err
	}
	for i, row := range all {
		if row.Blank() {
			continue
		}
		if last := len(fields) - 1; fields[last].Optional && strings.TrimSpace(row.Cells[last]) == "" {
			row.Cells = row.Cells[:last]
		}
		if empty := slices.IndexFunc(row.Cells, func(cell string) bool { return strings.TrimSpace(cell) == "" }); empty >= 0 {
			return nil, row.Fault(fmt.Errorf("it has an empty cell for its %s", fields[empty].Role))
		}
		lines = append(lines, Row{row, table.Names == nil && lines != nil && all[i-1].Blank()})
	}
	oneCell := func(l Row) bool { return !strings.Contains(strings.TrimSpace(l.Cells[0]), "\t") }
	switch {
	case lines == nil:
		return nil, errors.New("there is no text")
	case plainTexts && table.Names == nil && opts.Format == "" && !opts.IDs && len(lines) > 1 && !slices.ContainsFunc(lines, oneCell):
		return nil, errors.New("every line has a tab, as in a table; for labels use -classify, for one column a header, and for plain texts -format lines")
	case table.Names == nil && slices.ContainsFunc(lines, func(l Row) bool { return len(l.Cells) > 2 }):
		opts.Warn("the third column is read as the second text of a pair; if it is none, give the columns a header")
	case plainTexts && table.Has("label", "labels"):
		opts.Warn("the data's labels are not used; -classify trains an encoder on them")
	}
	return lines, nil
}

// otherKind names the data of an objective that heed lacks, of which one column alone would teach something else.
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
