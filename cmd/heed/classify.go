package main

import (
	"bufio"
	"flag"
	"fmt"

	"github.com/heed/heed/models"
)

var classifyCommand = command{
	name:      "classify",
	arguments: "[TEXT...]",
	summary:   "give texts, or pairs of them, a label",
	help: `Prints the likeliest label and its score for each input, as a tab-separated line. Each
argument is an input or, without arguments, each row of standard input. An input is a
text, or two: with a tab between them, or in columns such as text and text_pair.

  heed classify -model hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english "A joy."`,
	define: func(flags *flag.FlagSet) action {
		model := defineModelFlags(flags).withIDs().withTextOptions(true, truncateUsage)
		logits := flags.Bool("logits", false, "print the head's outputs instead, in the order of the labels' ids")
		return func(std streams, args []string) error { return classify(std, args, model, *logits) }
	},
}

func classify(std streams, args []string, flags *modelFlags, logits bool) error {
	model, codec, err := flags.open(std, models.Classification)
	if err != nil {
		return err
	}
	inputs, err := codec.inputs(std, args, flags.rows, true)
	if err != nil {
		return err
	}
	classes, err := model.Classify(inputs, flags.options())
	if err != nil {
		return err
	}
	out := bufio.NewWriter(std.out)
	for _, class := range classes {
		if !logits {
			fmt.Fprintf(out, "%s\t%.6f\n", labelCell(class.Label), class.Score)
		} else if err := printNumbers(out, class.Logits); err != nil {
			return err
		}
	}
	return flags.finish(std, out)
}
