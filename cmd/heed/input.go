package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/internal/textfile"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/tokenizer"
)

// maxInput is the most bytes that a command reads from standard input.
const maxInput = 16 << 20

// A codec turns input into token ids. With -ids, it has no tokenizer.
type codec struct{ tokenizer *tokenizer.Tokenizer }

// input returns a text as a model takes it or, with -ids, the ids that it lists.
func (c codec) input(text string) (models.Input, error) {
	if c.tokenizer != nil {
		return models.Text(text), nil
	}
	ids, err := textfile.IDs(text)
	return models.IDs(ids), err
}

// whole returns all the arguments, or all of standard input, as one input.
func (c codec) whole(std streams, args []string) (models.Input, error) {
	text, err := readText(std, args)
	if err != nil {
		return models.Input{}, err
	}
	return c.input(text)
}

// inputs returns each argument, or each line of standard input. With -ids, all the arguments are one list.
func (c codec) inputs(std streams, args []string, convert func(text string) (models.Input, error)) ([]models.Input, error) {
	if c.tokenizer == nil && len(args) > 0 {
		args = []string{strings.Join(args, " ")}
	}
	texts, err := readTexts(std, args)
	inputs := make([]models.Input, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		if inputs[i], err = convert(texts[i]); err != nil {
			err = &models.InputError{Index: i, Err: err}
		}
	}
	return inputs, err
}

// quote shows a token as one cell of a table: in quotes, with tabs, newlines and control characters
// escaped. It is empty if the token has no text.
func (c codec) quote(id int) string {
	if c.tokenizer == nil {
		return ""
	}
	text, err := c.tokenizer.Decode([]int{id}, tokenizer.DecodeOptions{KeepSpecial: true})
	if _, known := c.tokenizer.Token(id); !known || err != nil {
		return "" // a model's vocabulary may be larger than its tokenizer's
	}
	return strconv.Quote(text)
}

// readText returns the arguments joined by spaces or, if there are none, standard input. Lines end in
// \n alone, and the last in nothing. Blank lines at the end are dropped.
func readText(std streams, args []string) (string, error) {
	text := strings.Join(args, " ")
	if len(args) == 0 {
		data, err := io.ReadAll(io.LimitReader(std.in, maxInput+1))
		if err != nil {
			return "", err
		}
		if len(data) > maxInput {
			return "", fmt.Errorf("the input is over the limit of %d MiB", maxInput>>20)
		}
		text = string(data)
	}
	text, err := textfile.Clean(text, 1)
	if err != nil {
		return "", err
	}
	body := strings.TrimRight(text, " \t\n")
	restOfLine, _, _ := strings.Cut(text[len(body):], "\n")
	return text[:len(body)+len(restOfLine)], nil
}

// readTexts returns each argument, or each line of standard input.
// It is an error if all are blank.
func readTexts(std streams, args []string) ([]string, error) {
	texts, err := readEach(std, args)
	if err == nil && !slices.ContainsFunc(texts, func(text string) bool { return strings.TrimSpace(text) != "" }) {
		err = errors.New("there is no text")
	}
	return texts, err
}

func readEach(std streams, args []string) (texts []string, err error) {
	if len(args) == 0 {
		text, err := readText(std, nil)
		if err != nil {
			return nil, err
		}
		texts = strings.Split(text, "\n")
	}
	for i := range args {
		text, err := readText(std, args[i:i+1])
		if err != nil {
			return nil, &models.InputError{Index: i, Err: err}
		}
		texts = append(texts, text)
	}
	return texts, nil
}

// eachLine passes on each line as soon as it has been typed, by the rules of readText.
func eachLine(in io.Reader, use func(line string) error) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxInput)
	for number := 1; lines.Scan(); {
		text, err := textfile.Clean(strings.TrimRight(lines.Text(), "\r"), number)
		for line := range strings.SplitSeq(text, "\n") {
			if number++; err == nil {
				err = use(line)
			}
		}
		if err != nil {
			return err
		}
	}
	return lines.Err()
}
