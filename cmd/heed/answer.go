package main

import (
	"bufio"
	"flag"
	"fmt"

	"github.com/heed/heed/models"
)

var answerCommand = command{
	name:      "answer",
	arguments: "QUESTION [TEXT...]",
	summary:   "find the answer to a question in texts",
	help: `Prints the part of each text that best answers the question, as tab-separated lines: which
text it is, the answer's first byte in it and the byte after its last, its score, and the
answer in quotes. Each argument after the question is a text of any length or, without
any, each row of standard input.

  heed answer -model hf:distilbert/distilbert-base-cased-distilled-squad "Who wrote Emma?" < passages.txt`,
	define: func(flags *flag.FlagSet) action {
		model, opts := defineModelFlags(flags), new(models.AnswerOptions)
		defineRowFlags(flags, &model.rows)
		flags.BoolVar(&model.literal, "literal", false, literalUsage)
		flags.IntVar(&opts.Top, "top", 1, "print the best `N` answers in each text")
		flags.IntVar(&opts.MaxTokens, "longest", 30, "an answer has at most `N` tokens")
		flags.BoolVar(&opts.AllowNone, "allow-none", false, "let the empty answer compete, for a model that learnt to give none")
		return func(std streams, args []string) error { return answer(std, args, model, *opts) }
	},
}

func answer(std streams, args []string, flags *modelFlags, opts models.AnswerOptions) error {
	switch {
	case len(args) == 0:
		return usagef("the question is required")
	case opts.Top < 1 || opts.MaxTokens < 1:
		return usagef("-top is %d and -longest is %d, but both must be 1 or more", opts.Top, opts.MaxTokens)
	}
	model, _, err := flags.open(std, models.Answering)
	if err != nil {
		return err
	}
	question, err := readText(std, args[:1])
	if err != nil {
		return fmt.Errorf("the question: %w", err)
	}
	texts, err := readTexts(std, args[1:], flags.rows)
	if err != nil {
		return err
	}
	opts.Options = flags.options()
	found, err := model.Answer(question, texts, opts)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(std.out)
	for i, answers := range found {
		for _, a := range answers {
			fmt.Fprintf(out, "%d\t%d\t%d\t%.6f\t%q\n", i+1, a.Start, a.End, a.Score, a.Text)
		}
	}
	return out.Flush()
}
