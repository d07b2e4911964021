package main

import (
	"flag"
	"strconv"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/tokenizer"
)

var tokenizeCommand = command{
	name:      "tokenize",
	arguments: "[TEXT...]",
	summary:   "turn texts into token ids",
	help: `Prints a line of ids for each text, with the special ones around it and never truncated.
Each argument is a text or, without arguments, each row of standard input. No weights are read.

  heed tokenize -model hf:google-bert/bert-base-uncased "Hello, world."`,
	define: func(flags *flag.FlagSet) action {
		model := modelFlags{}
		flags.StringVar(&model.name, "model", "", modelUsage)
		flags.BoolVar(&model.literal, "literal", false, literalUsage)
		defineRowFlags(flags, &model.rows)
		return func(std streams, args []string) error { return tokenize(std, args, &model) }
	},
}

func tokenize(std streams, args []string, flags *modelFlags) error {
	if err := flags.check(); err != nil {
		return err
	}
	t, err := models.LoadTokenizer(flags.name, flags.loadOptions(std))
	if err != nil {
		return err
	}
	texts, err := readRows(std, args, flags.rows, rows.Text)
	if err != nil {
		return err
	}
	var lines []byte // kept back, so that a bad text leaves no partial output
	for i, text := range texts {
		tokens, err := t.Tokenize(text.Cells[0], tokenizer.Options{Literal: flags.literal})
		if err != nil {
			return &models.InputError{Index: i, Err: err}
		}
		for j, id := range tokens.IDs {
			if j > 0 {
				lines = append(lines, ' ')
			}
			lines = strconv.AppendInt(lines, int64(id), 10)
		}
		lines = append(lines, '\n')
	}
	_, err = std.out.Write(lines)
	return err
}
