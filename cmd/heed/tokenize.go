package main

import (
	"flag"
	"strconv"
	"strings"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/chat"
)

var tokenizeCommand = command{
	name:      "tokenize",
	arguments: "[TEXT...]",
	summary:   "turn texts into token ids",
	help: `Prints a line of ids for each text, with the special ones around it and never truncated.
Each argument is a text or, without arguments, each row of standard input. No weights are read.
With -chat, each argument or line is {"messages": […], "tools": […]} in OpenAI's form, and the ids
are those of the prompt for a reply, by the model's own template.

  heed tokenize -model hf:google-bert/bert-base-uncased "Hello, world."`,
	define: func(flags *flag.FlagSet) action {
		model := modelFlags{}
		flags.StringVar(&model.name, "model", "", modelUsage)
		flags.BoolVar(&model.literal, "literal", false, literalUsage)
		defineRowFlags(flags, &model.rows)
		asChat := flags.Bool("chat", false, "take conversations in JSON, and print the ids of their prompts")
		return func(std streams, args []string) error { return tokenize(std, args, &model, *asChat) }
	},
}

func tokenize(std streams, args []string, flags *modelFlags, asChat bool) error {
	if err := flags.check(); err != nil {
		return err
	}
	if asChat && (flags.rows.Columns != nil || flags.rows.Format != "") {
		return usagef("-chat takes whole lines of JSON, so it does not go with -format or -column")
	}
	t, err := models.LoadTokenizer(flags.name, flags.loadOptions(std))
	if err != nil {
		return err
	}
	encode := func(text string) ([]int, error) { return codec{t}.ids(text, flags.literal) }
	if asChat {
		template, err := chat.New(t)
		if err != nil {
			return err
		}
		flags.rows.Format = rows.Lines
		encode = func(request string) ([]int, error) {
			if strings.TrimSpace(request) == "" {
				return nil, nil // as for an empty text, the lines stay in step
			}
			return template.PromptJSON([]byte(request), chat.Options{})
		}
	}
	texts, err := readRows(std, args, flags.rows, rows.Text)
	if err == nil && asChat {
		err = someText(texts)
	}
	if err != nil {
		return err
	}
	var lines []byte // kept back, so that a bad text leaves no partial output
	for i, text := range texts {
		ids, err := encode(text.Cells[0])
		if err != nil {
			return &models.InputError{Index: i, Err: err}
		}
		for j, id := range ids {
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
