package main

import (
	"errors"
	"flag"
	"slices"
	"strconv"

	"github.com/heed/heed/models"
	"github.com/heed/heed/paged"
)

var storages = map[string]paged.Storage{"float32": paged.Float32, "float16": paged.Float16, "bfloat16": paged.BFloat16, "int8": paged.Int8}

func defineCacheFlag(flags *flag.FlagSet) *models.CacheOptions {
	cache := new(models.CacheOptions)
	flags.Func("cache", "store keys and values as `TYPE`: float32 (the default), float16, bfloat16 or int8", func(name string) error {
		var known bool
		if cache.Storage, known = storages[name]; !known {
			return errors.New("it must be float32, float16, bfloat16 or int8")
		}
		return nil
	})
	return cache
}

// guessingFlags choose how a scheduler speculates.
type guessingFlags struct {
	draft   string
	repeats bool
}

func defineGuessingFlags(flags *flag.FlagSet) *guessingFlags {
	g := new(guessingFlags)
	flags.StringVar(&g.draft, "draft", "", "guess tokens with this smaller `MODEL` of the same vocabulary; the text stays the same")
	flags.BoolVar(&g.repeats, "repeats", true, "guess tokens from repeats in the text, which stays the same")
	return g
}

func (g *guessingFlags) options(std streams, m *modelFlags, cache models.CacheOptions) (opts models.SchedulerOptions, err error) {
	opts = models.SchedulerOptions{Cache: cache, NoRepeats: !g.repeats, Threads: m.threads}
	if g.draft != "" {
		opts.Draft, err = models.Load(g.draft, m.loadOptions(std))
	}
	return opts, err
}

// writingFlags are the flags of the commands that write text.
type writingFlags struct {
	*modelFlags
	models.Writing
	cache    *models.CacheOptions
	guessing *guessingFlags
}

func defineWritingFlags(model *modelFlags, limit int) *writingFlags {
	w := &writingFlags{modelFlags: model, cache: defineCacheFlag(model.set), guessing: defineGuessingFlags(model.set)}
	number := func(to *float32, name, usage string) {
		w.set.Func(name, usage, func(text string) error {
			x, err := strconv.ParseFloat(text, 32)
			*to = float32(x)
			return errors.Unwrap(err)
		})
	}
	w.set.IntVar(&w.MaxNew, "n", limit, "write at most `N` tokens")
	number(&w.Temperature, "temperature", "sample at temperature `T`; it is 1 with -top-k, -top-p, -min-p or -seed, and else 0, for the likeliest token")
	w.set.IntVar(&w.TopK, "top-k", 0, "sample from the `K` likeliest tokens")
	number(&w.TopP, "top-p", "sample from the likeliest tokens that have the share `P` of the probability")
	number(&w.MinP, "min-p", "sample from the tokens that have the share `P` of the likeliest one's probability")
	number(&w.RepetitionPenalty, "repetition-penalty", "make tokens that have occurred less likely, by a `FACTOR` such as 1.1; by default the model's own")
	w.set.Uint64Var(&w.Seed, "seed", 0, "draw from seed `N`; one seed gives one text, with AVX-512, AVX2 and NEON alike")
	w.set.Func("stop", "stop before this `TEXT`; it may be given several times", func(text string) error {
		w.Stop = append(w.Stop, text)
		return nil
	})
	return w
}

// settle checks the flags, and completes them.
func (w *writingFlags) settle() error {
	if !w.isSet("temperature") && slices.ContainsFunc([]string{"top-k", "top-p", "min-p", "seed"}, w.isSet) {
		w.Temperature = 1
	}
	switch err := w.Err(); {
	case err != nil:
		return usageError{errors.Unwrap(err)}
	case w.isSet("repetition-penalty") && w.RepetitionPenalty == 0:
		return usagef("-repetition-penalty is 0, but must be above 0; 1 is none")
	case w.MaxNew < 1:
		return usagef("-n is %d, but must be 1 or more", w.MaxNew)
	case w.isSet("top-p") && w.TopP == 0:
		return usagef("-top-p is 0, but must be above 0")
	case slices.Contains(w.Stop, ""):
		return usagef("-stop needs a text")
	case w.Stop != nil && w.ids:
		return usagef("-stop is for text, so it does not go with -ids")
	}
	if w.Temperature == 0 { // -temperature 0 asks for the likeliest token, whatever else is set
		w.TopK, w.TopP, w.MinP = 0, 0, 0
	}
	return nil
}

func (w *writingFlags) newScheduler(std streams, model *models.Model) (*models.Scheduler, error) {
	opts, err := w.guessing.options(std, w.modelFlags, *w.cache)
	if err != nil {
		return nil, err
	}
	return model.NewScheduler(opts)
}

// endAtBoundaries also ends a reply where another text would begin.
func (w *writingFlags) endAtBoundaries(c codec) {
	if c.tokenizer != nil {
		w.End = c.tokenizer.BoundaryIDs()
	}
}
