// Package decoding times a language model as llama.cpp is timed: the first new token comes with the prompt.
package decoding

import (
	"fmt"
	"time"

	"github.com/heed/heed/bench/peak"
	"github.com/heed/heed/models"
)

// The length of each text's prompt, and of what follows it.
const (
	PromptTokens = 512
	NewTokens    = 64
)

// Rates are tokens a second, over all texts.
type Rates struct{ Prompt, Generate float64 }

// Measure gives the model count texts at once, and returns the medians of a few rounds.
func Measure(model *models.Model, cacheOptions models.CacheOptions, count int, opts models.Options) (Rates, error) {
	const rounds = 3
	if model.MaxTokens() <= PromptTokens+NewTokens {
		return Rates{}, fmt.Errorf("the model has %d positions, but the benchmark needs %d", model.MaxTokens(), PromptTokens+NewTokens+1)
	}
	cache, err := model.NewCache(cacheOptions)
	if err != nil {
		return Rates{}, err
	}
	words, err := vocabularySize(cache, opts)
	if err != nil {
		return Rates{}, err
	}
	var prompt, generate []float64
	for began := time.Now(); len(prompt) < rounds && time.Since(began) < 20*time.Second; {
		reading, writing, err := timeStreams(cache, count, words, opts)
		if err != nil {
			return Rates{}, err
		}
		prompt, generate = append(prompt, float64(count*PromptTokens)/reading.Seconds()), append(generate, float64(count*NewTokens)/writing.Seconds())
	}
	return Rates{peak.Median(prompt), peak.Median(generate)}, nil
}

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
		ids := make([]int, PromptTokens)
		for j := range ids {
			ids[j] = (i*PromptTokens + j) * 31 % words
		}
		if texts[i], err = cache.NewStream(models.IDs(ids), models.Writing{}, opts); err != nil {
			return 0, 0, err
		}
		defer texts[i].Close()
	}
	_, err = cache.Step(texts, opts)
	reading = time.Since(began)
	for i := 0; i < NewTokens && err == nil; i++ {
		_, err = cache.Step(texts, opts)
	}
	return reading, time.Since(began) - reading, err
}
