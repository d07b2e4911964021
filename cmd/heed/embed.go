package main

import (
	"bufio"
	"cmp"
	"flag"

	"github.com/heed/heed/models"
)

var embedCommand = command{
	name:      "embed",
	arguments: "[TEXT...]",
	summary:   "turn texts into vectors",
	help: `Prints a vector for each text, as one line of tab-separated numbers. Each argument is a
text or, without arguments, each row of standard input. With -ids, all the arguments
are one list of ids, which includes the special tokens.

Unless -pooling is given, it follows the folder's recipe for sentence-transformers: prompt,
maximum length, pooling, dense layers and normalising. Without one, it prints the mean.

  heed embed -model hf:sentence-transformers/all-MiniLM-L6-v2 "A first text." "A second."
  heed embed -model ponet-base -ids -pooling pooler 101 7592 102`,
	define: func(flags *flag.FlagSet) action {
		model := defineModelFlags(flags).withIDs().withTextOptions(false, "cut a text that is too long, which is otherwise an error; on by default with a recipe")
		pooling := flags.String("pooling", "", "only pool, by `METHOD`: mean of the tokens, first token, or BERT's or PoNet's pooler")
		prompt := flags.String("prompt", "", "put the recipe's prompt of this `NAME`, such as query, before each text")
		return func(std streams, args []string) error { return embed(std, args, model, *pooling, *prompt) }
	},
}

var poolings = map[string]models.Pooling{"": models.ByRecipe, "mean": models.Mean, "first": models.First, "pooler": models.Pooler}

func embed(std streams, args []string, flags *modelFlags, method, prompt string) error {
	pooling, ok := poolings[method]
	switch {
	case !ok:
		return usagef("-pooling is %q, but must be mean, first or pooler", method)
	case prompt != "" && (pooling != models.ByRecipe || flags.ids):
		return usagef("-prompt is part of a recipe for texts, so it does not go with -pooling or -ids")
	}
	model, codec, err := flags.open(std, models.Embedding)
	if err != nil {
		return err
	}
	if pooling == models.Pooler && model.Type() != "ponet" && model.Type() != "bert" {
		return usagef("-pooling pooler is for PoNet and BERT; %s has mean and first", model.Type())
	}
	inputs, err := codec.inputs(std, args, flags.rows, false)
	if err != nil {
		return err
	}
	opts := models.EmbedOptions{Pooling: pooling, Prompt: prompt, Options: flags.options()}
	if !flags.isSet("truncate") {
		opts.Truncate = pooling == models.ByRecipe && model.HasRecipe()
	}
	out := bufio.NewWriter(std.out)
	err = model.EmbedEach(inputs, opts, func(_ int, vector []float32) error { return printNumbers(out, vector) })
	return cmp.Or(err, flags.finish(std, out))
}
