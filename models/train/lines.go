package train

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/heed/heed/internal/textfile"
)

// maxData is the most bytes of data, all of which are held as tokens.
const maxData = 256 << 20

// A line is one of the data that is not blank.
type line struct {
	number     int
	cells      []string
	afterBlank bool
}

func (l line) fault(err error) error { return fmt.Errorf("line %d: %w", l.number, err) }

// readLines returns the lines, each as one cell.
func readLines(data io.Reader) (lines []line, err error) {
	raw, err := io.ReadAll(io.LimitReader(data, maxData+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > maxData {
		return nil, fmt.Errorf("it is over the limit of %d MiB", maxData>>20)
	}
	text, err := textfile.Clean(string(raw), 1)
	if err != nil {
		return nil, err
	}
	number := 0
	for content := range strings.SplitSeq(text, "\n") {
		if number++; strings.TrimSpace(content) != "" {
			lines = append(lines, line{number, []string{content}, lines != nil && lines[len(lines)-1].number < number-1})
		}
	}
	if lines == nil {
		return nil, errors.New("there is no text")
	}
	return lines, nil
}

var (
	quotedCell  = regexp.MustCompile(`^"(?:[^"]|"")*"$`)
	firstColumn = regexp.MustCompile(`(?i)^(labels?|class|category|sentiment|source|src)$`)
	textColumn  = regexp.MustCompile(`(?i)^(text|sentence|target|tgt)s?[ _]?(1|2|a|b|pair)?$`)
)

// splitCells cuts the lines of a table at its tabs, as a spreadsheet saves it, and obeys a header.
func splitCells(lines []line, most int, want string) ([]line, error) {
	for i, l := range lines {
		cells := strings.Split(strings.TrimRight(l.cells[0], " \t"), "\t")
		for j, cell := range cells {
			if cells[j] = strings.TrimSpace(cell); quotedCell.MatchString(cells[j]) {
				cells[j] = strings.TrimSpace(strings.ReplaceAll(cells[j][1:len(cells[j])-1], `""`, `"`))
			}
		}
		switch {
		case len(cells) == 1:
			return nil, l.fault(fmt.Errorf("it has no tab between two texts, but must have %s; if this is CSV, save it with tabs", want))
		case len(cells) > most:
			return nil, l.fault(fmt.Errorf("it has %d cells, but must have %s", len(cells), want))
		case slices.Contains(cells, ""):
			return nil, l.fault(fmt.Errorf("it has an empty cell, but must have %s", want))
		}
		lines[i].cells = cells
	}
	return underHeader(lines)
}

// underHeader returns the lines after a header, if there is one. If that has the label last, it is moved first.
func underHeader(lines []line) ([]line, error) {
	names := lines[0].cells
	switch last := len(names) - 1; {
	case len(lines) == 1:
	case textColumn.MatchString(names[0]) && firstColumn.MatchString(names[last]):
		for i, l := range lines {
			if len(l.cells) != len(names) {
				return nil, l.fault(fmt.Errorf("it has %d cells, but the header has %d", len(l.cells), len(names)))
			}
			lines[i].cells = slices.Concat(l.cells[last:], l.cells[:last])
		}
		return underHeader(lines)
	case firstColumn.MatchString(names[0]) && slices.ContainsFunc(names[1:], textColumn.MatchString):
		for _, name := range names[1:] {
			if !textColumn.MatchString(name) {
				return nil, lines[0].fault(fmt.Errorf("the column %.40q would be read as a text of a pair; delete it, or name it text_pair", name))
			}
		}
		return lines[1:], nil
	}
	return lines, nil
}

// labelsOf returns the first cells that occur, in order. It refuses those that look like no labels.
func labelsOf(lines []line) ([]string, error) {
	counts, spellings := map[string]int{}, map[string]string{}
	for _, l := range lines {
		l.cells[0] = norm.NFC.String(l.cells[0])
		label := l.cells[0]
		plain := strings.TrimSuffix(strings.ToLower(norm.NFKC.String(label)), ".")
		if other := spellings[plain]; other != "" && other != label {
			return nil, l.fault(fmt.Errorf("the label %.40q differs only in case, width or a full stop from %.40q; spell them alike, or apart", label, other))
		}
		counts[label]++
		spellings[plain] = label
	}
	const enoughToTell = 10 // lines for each label
	switch first := lines[0]; {
	case len(lines) >= 2*enoughToTell && 2*len(counts) > len(lines):
		return nil, fmt.Errorf("%d lines have %d different labels; the label must come before the text", len(lines), len(counts))
	case len(counts) > 1 && counts[first.cells[0]] == 1 && len(lines) > enoughToTell*(len(counts)-1):
		return nil, first.fault(fmt.Errorf("no other line has the label %.40q; if this is a header, delete it", first.cells[0]))
	}
	return slices.Sorted(maps.Keys(counts)), nil
}
