package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/heed/heed/models"
)

const (
	promptTokens, newTokens = 512, 64
	maxStreams              = 256
	modelRounds             = 3
)

// benchModel times a decoder as llama.cpp is timed: the first new token comes with the prompt.
func benchModel(std streams, flags *modelFlags, cacheOptions models.CacheOptions, count int, tsv bool) error {
	if count < 1 || count > maxStreams {
		return usagef("-streams is %d, but must be from 1 to %d", count, maxStreams)
	}
	model, err := flags.load(std, models.Generation)
	if err != nil {
		return err
	}
	if model.MaxTokens() <= promptTokens+newTokens {
		return fmt.Errorf("the model has %d positions, but the benchmark needs %d", model.MaxTokens(), promptTokens+newTokens+1)
	}
	cache, err := model.NewCache(cacheOptions)
	if err != nil {
		return err
	}
	words, err := vocabularySize(cache, flags.options())
	if err != nil {
		return err
	}
	var prompt, generate []float64
	for began := time.Now(); len(prompt) < modelRounds && time.Since(began) < 20*time.Second; {
		reading, writing, err := timeStreams(cache, count, words, flags.options())
		if err != nil {
			return err
		}
		prompt, generate = append(prompt, float64(count*promptTokens)/reading.Seconds()), append(generate, float64(count*newTokens)/writing.Seconds())
	}
	format := "%[1]s, %[2]d at once, on %[3]d threads: %.1[4]f tokens a second in prompts, and %.1[5]f new ones\n"
	if tsv {
		format = "model\tstreams\tthreads\tprompt_tok_s\tgenerate_tok_s\n%s\t%d\t%d\t%.2f\t%.2f\n"
	}
	_, err = fmt.Fprintf(std.out, format, labelCell(flags.name), count, flags.threads, median(prompt), median(generate))
	return err
}

func median(rates []float64) float64 { return slices.Sorted(slices.Values(rates))[(len(rates)-1)/2] }

// vocabularySize also warms the model up.
func vocabularySize(cache *models.Cache, opts models.Options) (int, error) {
	stream, err := cache.NewStream(models.IDs([]int{0}), models.Writing{}, opts)
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	logits, err := cache.Read([]*models.Stream{stream}, opts)
	return logits.Cols, err
}

func timeStreams(cache *models.Cache, count, words int, opts models.Options) (reading, writing time.Duration, err error) {
	texts, began := make([]*models.Stream, count), time.Now()
	for i := range texts {
		ids := make([]int, promptTokens)
		for j := range ids {
			ids[j] = (i*promptTokens + j) * 31 % words
		}
		if texts[i], err = cache.NewStream(models.IDs(ids), models.Writing{}, opts); err != nil {
			return 0, 0, err
		}
		defer texts[i].Close()
	}
	_, err = cache.Step(texts, opts)
	reading = time.Since(began)
	for i := 0; i < newTokens && err == nil; i++ {
		_, err = cache.Step(texts, opts)
	}
	return reading, time.Since(began) - reading, err
}
