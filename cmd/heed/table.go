package main

import (
	"bufio"
	"strconv"
	"strings"
	"unicode"
)

// printNumbers writes one line of tab-separated numbers, each with all its digits.
func printNumbers(out *bufio.Writer, numbers []float32) error {
	line := out.AvailableBuffer()
	for _, x := range numbers {
		line = append(strconv.AppendFloat(line, float64(x), 'g', -1, 32), '\t')
	}
	line[len(line)-1] = '\n'
	_, err := out.Write(line)
	return err
}

// labelCell returns a model's label as one cell of a table: as it is, or in quotes if it could be
// taken for more than text.
func labelCell(label string) string {
	// Persian and the scripts of India spell words with joiners.
	hidden := func(r rune) bool { return !unicode.IsPrint(r) && !unicode.Is(unicode.Join_Control, r) }
	if label == "" || strings.ContainsAny(label[:1], `"=+-@`) || strings.ContainsFunc(label, hidden) {
		return strconv.Quote(label)
	}
	return label
}
