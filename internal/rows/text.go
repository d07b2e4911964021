package rows

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	encodings "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode obeys a byte order mark, which it drops.
func Decode(in io.Reader) io.Reader {
	buffered := bufio.NewReader(in)
	// The decoder waits for three bytes, which would hold back a short line that is typed.
	if first, _ := buffered.Peek(1); len(first) == 1 && first[0] < utf8.RuneSelf {
		return buffered
	}
	return transform.NewReader(buffered, encodings.BOMOverride(transform.Nop))
}

// ReadText returns up to limit bytes as one text. Its lines end in \n alone and the last in nothing,
// and blank lines at the end are dropped.
func ReadText(in io.Reader, limit int) (string, error) {
	var all strings.Builder
	if _, err := io.Copy(&all, io.LimitReader(Decode(in), int64(limit)+1)); err != nil {
		return "", err
	}
	if all.Len() > limit {
		return "", fmt.Errorf("the input is over the limit of %d MiB", limit>>20)
	}
	text, err := clean(all.String())
	body := strings.TrimRight(text, " \t\r\n")
	restOfLine, _, _ := strings.Cut(text[len(body):], "\n")
	return text[:len(body)+len(restOfLine)], err
}

// EachLine passes on each line, of up to limit bytes, as soon as it has been typed.
func EachLine(in io.Reader, limit int, use func(line string) error) error {
	lines := bufio.NewScanner(Decode(in))
	lines.Buffer(nil, limit)
	number := 1
	for ; lines.Scan(); number++ {
		if err := Check(lines.Text(), number); err != nil {
			return err
		}
		if err := use(lines.Text()); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is over the limit of %d MiB", number, limit>>20)
	}
	return lines.Err()
}

// clean ends lines in \n alone. A lone \r ends one only where nothing else does: elsewhere it was
// pasted into a line, and breaking there would shift every later row.
func clean(text string) (string, error) {
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\r\n", "\n"), "\r\n", "\n")
	text = strings.ReplaceAll(text, "\n\uFEFF", "\n") // files that were joined
	return strings.TrimSuffix(text, "\r"), Check(text, 1)
}

// Check returns an error unless the text, which starts on the given line, is UTF-8.
func Check(text string, firstLine int) error {
	for line := range strings.Lines(text) {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return fmt.Errorf("line %d is not UTF-8 text, or has a NUL byte; save it as UTF-8, or as UTF-16 with a byte order mark", firstLine)
		}
		firstLine++
	}
	return nil
}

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
