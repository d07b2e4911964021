package main

import (
	"fmt"

	"github.com/heed/heed/bench/decoding"
	"github.com/heed/heed/models"
)

const maxStreams = 256

func benchModel(std streams, flags *modelFlags, cacheOptions models.CacheOptions, count int, tsv, curve bool) error {
	if count < 1 || count > maxStreams {
		return usagef("-streams is %d, but must be from 1 to %d", count, maxStreams)
	}
	model, err := flags.load(std, models.Generation)
	if err != nil {
		return err
	}
	if curve {
		fmt.Fprint(std.out, curveHeader)
		return printCurve(std.out, []string{"prompt", "generate"}, flags.threads, func(threads int) ([]float64, error) {
			rates, err := decoding.Measure(model, cacheOptions, count, models.Options{Threads: threads})
			return []float64{1 / rates.Prompt, 1 / rates.Generate}, err
		})
	}
	rates, err := decoding.Measure(model, cacheOptions, count, flags.options())
	if err != nil {
		return err
	}
	format := "%[1]s, %[2]d at once, on %[3]d threads: %.1[4]f tokens a second in prompts, and %.1[5]f new ones\n"
	if tsv {
		format = "model\tstreams\tthreads\tprompt_tok_s\tgenerate_tok_s\n%s\t%d\t%d\t%.2f\t%.2f\n"
	}
	_, err = fmt.Fprintf(std.out, format, labelCell(flags.name), count, flags.threads, rates.Prompt, rates.Generate)
	return err
}
