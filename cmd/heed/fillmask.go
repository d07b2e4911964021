package main

import (
	"bufio"
	"flag"
	"fmt"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/models"
)

var fillMaskCommand = command{
	name:      "fill-mask",
	arguments: "[TEXT...]",
	oneText:   true,
	summary:   "predict the masked tokens of a text",
	help: `Prints the likeliest tokens for each mask token in a text, such as <mask> or [MASK], as
tab-separated lines: which mask it is, the probability, the token's id, and its text in
quotes. The text is the arguments, joined by spaces, or else standard input.

  heed fill-mask -model hf:FacebookAI/roberta-base "Paris is the <mask> of France."
  heed fill-mask -model roberta-base -ids -mask-id 50264 0 31414 50264 2`,
	define: func(flags *flag.FlagSet) action {
		model := defineModelFlags(flags).withIDs()
		flags.BoolVar(&model.cut, "truncate", false, "cut a text that is too long, which is otherwise an error")
		top := flags.Int("top", 5, "print the best `N` tokens for each mask")
		maskID := flags.Int("mask-id", -1, "with -ids, the `ID` of the mask token")
		return func(std streams, args []string) error { return fillMask(std, args, model, *top, *maskID) }
	},
}

func fillMask(std streams, args []string, flags *modelFlags, top, maskID int) error {
	switch {
	case top < 1:
		return usagef("-top is %d, but must be 1 or more", top)
	case flags.ids != (maskID >= 0):
		return usagef("-ids and -mask-id ID go together")
	}
	model, codec, err := flags.open(std, models.MaskFilling)
	if err != nil {
		return err
	}
	text, err := readText(std, args)
	if err != nil {
		return err
	}
	input, opts := models.Text(text), models.FillOptions{Top: top, Options: flags.options()}
	if flags.ids {
		if input, opts.Positions, err = findMasks(text, maskID); err != nil {
			return err
		}
	}
	masks, err := model.FillMask(input, opts)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(std.out)
	for i, candidates := range masks {
		for _, c := range candidates {
			fmt.Fprintf(out, "%d\t%.6f\t%d\t%s\n", i+1, c.Probability, c.ID, codec.quote(c.ID))
		}
	}
	return flags.finish(std, out)
}

// findMasks reads a list of ids, and returns where maskID is among them.
func findMasks(list string, maskID int) (input models.Input, positions []int, err error) {
	ids, err := rows.IDs(list)
	for position, id := range ids {
		if id == maskID {
			positions = append(positions, position)
		}
	}
	if err == nil && positions == nil {
		err = fmt.Errorf("the input has no id %d to fill", maskID)
	}
	return models.IDs(ids), positions, err
}
