package main

import (
	"bufio"
	"cmp"
	"flag"
	"fmt"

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
maximum length, pooling, dense layers and normalising. Without one, it prints the mean,
or the last token's state if the model's class ends in ForCausalLM.

  heed embed -model hf:sentence-transformers/all-MiniLM-L6-v2 "A first text." "A second."
  heed embed -model ponet-base -ids -pooling pooler 101 7592 102`,
	define: func(flags *flag.FlagSet) action {
		model := defineModelFlags(flags).withIDs().withTextOptions(false, "cut a text that is too long, which is otherwise an error; on by default with a recipe")
		e := new(embedding)
		flags.StringVar(&e.method, "pooling", "", "only pool, by `METHOD`: mean of the tokens, first or last token, or BERT's or PoNet's pooler")
		flags.StringVar(&e.prompt, "prompt", "", "put the recipe's prompt of this `NAME`, such as query, before each text, and take its route")
		flags.IntVar(&e.dimensions, "dimensions", 0, "cut each vector to `N` numbers, and scale it to length 1")
		flags.BoolVar(&e.windows, "windows", false, "embed each text in overlapping parts; a line then starts with which text it is, its first byte and the byte after its last")
		return func(std streams, args []string) error { return e.run(std, args, model) }
	},
}

var poolings = map[string]models.Pooling{"": models.ByRecipe, "mean": models.Mean, "first": models.First, "last": models.Last, "pooler": models.Pooler}

type embedding struct {
	method, prompt string
	dimensions     int
	windows        bool
}

func (e *embedding) run(std streams, args []string, flags *modelFlags) error {
	pooling, ok := poolings[e.method]
	switch {
	case !ok:
		return usagef("-pooling is %q, but must be mean, first, last or pooler", e.method)
	case e.prompt != "" && (pooling != models.ByRecipe || flags.ids):
		return usagef("-prompt is part of a recipe for texts, so it does not go with -pooling or -ids")
	case e.windows && flags.ids:
		return usagef("-windows cuts texts, so it does not go with -ids")
	case e.dimensions < 0:
		return usagef("-dimensions is %d, but must be 1 or more", e.dimensions)
	}
	model, codec, err := flags.open(std, models.Embedding)
	if err != nil {
		return err
	}
	if pooling == models.Pooler && model.Type() != "ponet" && model.Type() != "bert" {
		return usagef("-pooling pooler is for PoNet and BERT; %s has mean and first", model.Type())
	}
	var inputs []models.Input
	var places []string
	if e.windows {
		inputs, places, err = e.cut(std, args, flags, model)
	} else {
		inputs, err = codec.inputs(std, args, flags.rows, false)
	}
	if err != nil {
		return err
	}
	opts := models.EmbedOptions{Pooling: pooling, Prompt: e.prompt, Dimensions: e.dimensions, Options: flags.options()}
	if !flags.isSet("truncate") {
		opts.Truncate = pooling == models.ByRecipe && model.HasRecipe()
	}
	out := bufio.NewWriter(std.out)
	err = model.EmbedEach(inputs, opts, func(i int, vector []float32) error {
		if e.windows {
			fmt.Fprint(out, places[i])
		}
		return printNumbers(out, vector)
	})
	return cmp.Or(err, flags.finish(std, out))
}

// cut returns the windows of the texts, and the cells that say where each is.
func (e *embedding) cut(std streams, args []string, flags *modelFlags, model *models.Model) (inputs []models.Input, places []string, err error) {
	texts, err := readTexts(std, args, flags.rows)
	for i, text := range texts {
		spans, err := model.Windows(text, models.WindowOptions{Prompt: e.prompt, Literal: flags.literal})
		if err != nil {
			return nil, nil, &models.InputError{Index: i, Err: err}
		}
		for _, s := range spans {
			inputs, places = append(inputs, models.Text(text[s.Start:s.End])), append(places, fmt.Sprintf("%d\t%d\t%d\t", i+1, s.Start, s.End))
		}
	}
	return inputs, places, err
}
