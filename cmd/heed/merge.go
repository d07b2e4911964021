package main

import (
	"flag"

	"github.com/heed/heed/models/train"
)

var mergeCommand = command{
	name:    "merge",
	summary: "write a plain model from a LoRA adapter and its base",
	help: `Adds an adapter, heed's or PEFT's, to the weights of its base model, and writes a Hugging Face folder.
The other commands also take the adapter's folder as it is.

  heed merge -model style -out styled`,
	define: func(flags *flag.FlagSet) action {
		model, opts := &modelFlags{set: flags}, train.MergeOptions{}
		flags.StringVar(&model.name, "model", "", "read this `ADAPTER`: a folder, or hf:OWNER/NAME (required)")
		flags.StringVar(&opts.Base, "base", "", "merge into this `MODEL`, and not the one that the adapter names")
		flags.BoolVar(&opts.Overwrite, "overwrite", false, "replace a model in the output folder")
		out := flags.String("out", "", "write to this `DIR` (required)")
		return func(std streams, args []string) error {
			if model.name == "" || *out == "" || len(args) > 0 {
				return usagef("-model ADAPTER and -out DIR are required, and nothing may follow the flags")
			}
			opts.Progress = model.loadOptions(std).Progress
			return train.Merge(model.name, *out, opts)
		}
	},
}
