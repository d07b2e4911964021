package main

import (
	"bufio"
	"flag"
	"fmt"

	"github.com/heed/heed/models"
)

var tagCommand = command{
	name:      "tag",
	arguments: "[TEXT...]",
	summary:   "find the names in texts, or label each token",
	help: `Prints the entities of each text, as tab-separated lines: which text it is, the entity's
first byte in it and the byte after its last, its label, its score, and its text in quotes.
Each argument is a text or, without arguments, each row of standard input.

  heed tag -model hf:dslim/bert-base-NER "Ada Lovelace was born in London."`,
	define: func(flags *flag.FlagSet) action {
		model := defineModelFlags(flags).withTextOptions(false, "tag only the start of a text that is too long, which is otherwise read in overlapping windows")
		tokens := flags.Bool("tokens", false, "print a line for each token instead")
		return func(std streams, args []string) error { return tag(std, args, model, *tokens) }
	},
}

func tag(std streams, args []string, flags *modelFlags, tokens bool) error {
	model, _, err := flags.open(std, models.Tagging)
	if err != nil {
		return err
	}
	texts, err := readTexts(std, args, flags.rows)
	if err != nil {
		return err
	}
	tagged, err := model.Tag(models.Texts(texts...), flags.options())
	if err != nil {
		return err
	}
	out := bufio.NewWriter(std.out)
	for i, tags := range tagged {
		spans := models.Entities(tags)
		if tokens {
			spans = spans[:0]
			for _, t := range tags {
				spans = append(spans, models.Entity{Label: t.Label, Score: t.Score, Start: t.Start, End: t.End})
			}
		}
		for _, s := range spans {
			fmt.Fprintf(out, "%d\t%d\t%d\t%s\t%.6f\t%q\n", i+1, s.Start, s.End, labelCell(s.Label), s.Score, texts[i][s.Start:s.End])
		}
	}
	return flags.finish(std, out)
}
