package train

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/heed/heed/internal/rows"
)

// maxData is the most bytes of data, all of which are held as tokens.
const maxData = 256 << 20

// A line is a row of the data that is not blank.
type line struct {
	rows.Row
	afterBlank bool
}

// readLines returns the fields of each row. An optional one that is empty is left out.
func readLines(data io.Reader, plan Plan, opts RunOptions, fields ...rows.Field) (lines []line, err error) {
	table, err := rows.Read(data, maxData, rows.Options{Format: rows.Format(plan.Format), Columns: plan.Columns})
	if err != nil {
		return nil, err
	}
	plainTexts := len(fields) == 1 && len(plan.Columns) == 0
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
		lines = append(lines, line{row, table.Names == nil && lines != nil && all[i-1].Blank()})
	}
	oneCell := func(l line) bool { return !strings.Contains(strings.TrimSpace(l.Cells[0]), "\t") }
	switch {
	case lines == nil:
		return nil, errors.New("there is no text")
	case plainTexts && table.Names == nil && plan.Format == "" && !plan.IDs && len(lines) > 1 && !slices.ContainsFunc(lines, oneCell):
		return nil, errors.New("every line has a tab, as in a table; for labels use -classify, for one column a header, and for plain texts -format lines")
	case table.Names == nil && slices.ContainsFunc(lines, func(l line) bool { return len(l.Cells) > 2 }):
		opts.warnf("the third column is read as the second text of a pair; if it is none, give the columns a header")
	case plainTexts && table.Has("label", "labels"):
		opts.warnf("the data's labels are not used; -classify trains an encoder on them")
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

// labelsOf returns the first cells that occur, in order. It refuses those that look like no labels.
func labelsOf(lines []line) ([]string, error) {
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
