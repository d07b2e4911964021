// Package textfile has the rules for text as people save and type it.
package textfile

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clean drops a byte order mark and ends lines in \n alone. The first line has the given number.
func Clean(text string, number int) (string, error) {
	text = lineEndings.Replace(strings.TrimPrefix(text, "\uFEFF"))
	for line := range strings.Lines(text) {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", fmt.Errorf("line %d is not UTF-8 text, or has a NUL byte; convert the input if it is UTF-16 or another encoding", number)
		}
		number++
	}
	return text, nil
}

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// IDs reads a list of token ids, between spaces or commas.
func IDs(text string) ([]int, error) {
	var ids []int
	list := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(text), "["), "]")
	for field := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		id, err := strconv.Atoi(field)
		if err != nil {
			return nil, fmt.Errorf("the input must be token ids, but it has %.40q", field)
		}
		ids = append(ids, id)
	}
	return ids, nil
}
