package main

import (
	"bufio"
	"flag"
	"fmt"
	"strings"

	"github.com/heed/heed/models"
)

var classifyCommand = command{
	name:      "classify",
	arguments: "[TEXT...]",
	summary:   "give texts, or pairs of them, a label",
	help: `Prints the likeliest label and its score for each input, as a tab-separated line. Each
argument is an input or, without arguments, each row of standard input. An input is a
text, or two: with a tab between them, or in columns such as text and text_pair.

  heed classify -model hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english "A joy."

With -labels, an entailment model chooses among labels of your own, with no training. With
-multi-label it prints each label and its own score.

  heed classify -model hf:facebook/bart-large-mnli -labels sport,politics,food "The soup was cold."`,
	define: func(flags *flag.FlagSet) action {
		model := defineModelFlags(flags).withIDs().withTextOptions(true, truncateUsage)
		logits := flags.Bool("logits", false, "print the head's outputs instead, in the order of the labels' ids")
		var z zeroShot
		flags.StringVar(&z.labels, "labels", "", "choose among these `LABELS`, with commas between them")
		flags.StringVar(&z.Template, "template", "", "with -labels, the `HYPOTHESIS`, with {} for the label (default \"This example is {}.\")")
		flags.BoolVar(&z.MultiLabel, "multi-label", false, "with -labels, score each label on its own")
		return func(std streams, args []string) error { return classify(std, args, model, z, *logits) }
	},
}

type zeroShot struct {
	labels string
	models.ZeroShotOptions
}

func (z zeroShot) list() []string {
	labels := strings.Split(z.labels, ",")
	for i := range labels {
		labels[i] = strings.TrimSpace(labels[i])
	}
	return labels
}

func classesOf(std streams, args []string, flags *modelFlags, z zeroShot) ([]models.Class, error) {
	if z.Options = flags.options(); flags.isSet("labels") && flags.ids || !flags.isSet("labels") && (z.MultiLabel || z.Template != "") {
		return nil, usagef("-template and -multi-label need -labels, which does not go with -ids")
	}
	model, codec, err := flags.open(std, models.Classification)
	if err != nil {
		return nil, err
	}
	if flags.isSet("labels") {
		texts, err := readTexts(std, args, flags.rows)
		if err != nil {
			return nil, err
		}
		return model.ZeroShot(texts, z.list(), z.ZeroShotOptions)
	}
	inputs, err := codec.inputs(std, args, flags.rows, true)
	if err != nil {
		return nil, err
	}
	return model.Classify(inputs, z.Options)
}

func classify(std streams, args []string, flags *modelFlags, z zeroShot, logits bool) error {
	classes, err := classesOf(std, args, flags, z)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(std.out)
	for _, class := range classes {
		if z.MultiLabel && !logits {
			cells := z.list()
			for i, label := range cells {
				cells[i] = fmt.Sprintf("%s\t%.6f", labelCell(label), class.Scores[i])
			}
			fmt.Fprintln(out, strings.Join(cells, "\t"))
		} else if !logits {
			fmt.Fprintf(out, "%s\t%.6f\n", labelCell(class.Label), class.Score)
		} else if err := printNumbers(out, class.Logits); err != nil {
			return err
		}
	}
	return flags.finish(std, out)
}
