package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/internal/rows"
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
	ids, err := rows.IDs(text)
	return models.IDs(ids), err
}

// ids returns the tokens of a text or, with -ids, those that it lists.
func (c codec) ids(text string, literal bool) ([]int, error) {
	if c.tokenizer == nil {
		return rows.IDs(text)
	}
	tokens, err := c.tokenizer.Tokenize(text, tokenizer.Options{Literal: literal})
	return tokens.IDs, err
}

// whole returns all the arguments, or all of standard input, as one input.
func (c codec) whole(std streams, args []string) (models.Input, error) {
	text, err := readText(std, args)
	if err != nil {
		return models.Input{}, err
	}
	return c.input(text)
}

// inputs returns each argument, or each row of standard input, which with pairs may hold two texts.
// With -ids, all the arguments are one list.
func (c codec) inputs(std streams, args []string, opts rows.Options, pairs bool) ([]models.Input, error) {
	fields := []rows.Field{rows.Text}
	if c.tokenizer == nil && len(args) > 0 {
		args = []string{strings.Join(args, " ")}
	} else if c.tokenizer != nil && pairs {
		fields = []rows.Field{rows.First, rows.Second}
	}
	found, err := readRows(std, args, opts, fields...)
	if err != nil {
		return nil, err
	}
	inputs := make([]models.Input, len(found))
	for i, row := range found {
		// An empty second text is none, as a spreadsheet writes it and as transformers reads it.
		if len(row.Cells) == 2 && row.Cells[1] != "" {
			inputs[i] = models.Pair(row.Cells[0], row.Cells[1])
		} else if inputs[i], err = c.input(row.Cells[0]); err != nil {
			return nil, &models.InputError{Index: i, Err: err}
		}
	}
	return inputs, someText(found)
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

// readText returns the arguments as typed, joined by spaces, or if there are none standard input.
func readText(std streams, args []string) (string, error) {
	if len(args) == 0 {
		return rows.ReadText(std.in, maxInput)
	}
	text := strings.Join(args, " ")
	return text, rows.Check(text, 1)
}

// defineRowFlags is for the commands that read rows.
func defineRowFlags(flags *flag.FlagSet, opts *rows.Options) {
	flags.Func("format", "read the rows as `KIND`: lines, tsv, csv or jsonl; by default their content tells", func(name string) error {
		opts.Format = rows.Format(strings.ToLower(name))
		return opts.Check()
	})
	flags.Func("column", "take the text from the column or key `NAME`, or with ROLE=NAME the pair, label, source or target", func(choice string) error {
		role, name, found := strings.Cut(choice, "=")
		if !found {
			role, name = rows.Text.Role, choice
		}
		if name == "" || opts.Columns[role] != "" {
			return fmt.Errorf("it must name one column for the %s", role)
		}
		if opts.Columns == nil {
			opts.Columns = map[string]string{}
		}
		opts.Columns[role] = name
		return nil
	})
}

// readRows returns the rows of standard input, or one for each argument. Those are as typed, but for a tab between the texts of a pair.
func readRows(std streams, args []string, opts rows.Options, fields ...rows.Field) (found []rows.Row, err error) {
	if len(args) == 0 {
		table, err := rows.Read(std.in, maxInput, opts)
		if err != nil {
			return nil, err
		}
		return table.Select(fields...)
	}
	if opts.Columns != nil || opts.Format != "" && opts.Format != rows.Lines {
		return nil, usagef("-format and -column are for standard input, not for arguments")
	}
	for i, text := range args {
		cells := []string{text}
		if len(fields) > 1 && opts.Format != rows.Lines {
			cells = strings.Split(strings.TrimRight(text, "\t"), "\t")
		}
		if err = rows.Check(text, 1); len(cells) > len(fields) {
			err = errors.New("it has more than one tab, but must be a text or two with a tab between them")
		}
		if err != nil {
			return nil, &models.InputError{Index: i, Err: err}
		}
		found = append(found, rows.Row{Cells: cells})
	}
	return found, nil
}

// readTexts returns each argument, or the text of each row of standard input.
// It is an error if all are blank.
func readTexts(std streams, args []string, opts rows.Options) ([]string, error) {
	found, err := readRows(std, args, opts, rows.Text)
	if err != nil {
		return nil, err
	}
	texts := make([]string, len(found))
	for i, row := range found {
		texts[i] = row.Cells[0]
	}
	return texts, someText(found)
}

func someText(found []rows.Row) error {
	if !slices.ContainsFunc(found, func(row rows.Row) bool { return !row.Blank() }) {
		return errors.New("there is no text")
	}
	return nil
}
