package main

import (
	"cmp"
	"flag"
	"fmt"
	"time"

	"github.com/heed/heed/models"
)

var generateCommand = command{
	name:      "generate",
	arguments: "[PROMPT...]",
	oneText:   true,
	summary:   "continue a text with a language model, or rewrite one with T5, BART or Marian",
	help: `Prints the prompt and then the likeliest token at each step, unless it is asked to sample,
until the model ends the text, and reports the speed on standard error. The prompt is the
arguments or, without any, what is piped to standard input; it may be empty. With -ids, and
for a translation, only the new tokens are printed.

  heed generate -model hf:openai-community/gpt2 -top-p 0.9 -seed 7 Once upon a time
  heed generate -model opus-mt-en-de -beams 4 The house is small.`,
	define: func(flags *flag.FlagSet) action {
		g := generation{writingFlags: defineWritingFlags(defineModelFlags(flags).withIDs(), 200)}
		flags.BoolVar(&g.literal, "literal", false, literalUsage)
		flags.IntVar(&g.beams, "beams", 0, "search for the likeliest text with `N` beams")
		flags.Float64Var(&g.lengthPenalty, "length-penalty", 0, "with -beams, divide a text's log-probability by its length to this `POWER`; by default the model's own, or 1")
		return g.run
	},
}

type generation struct {
	*writingFlags
	beams         int
	lengthPenalty float64
}

func (g *generation) settle() error {
	switch err := g.writingFlags.settle(); {
	case err != nil:
		return err
	case g.isSet("beams") && g.beams < 1:
		return usagef("-beams is %d, but must be 1 or more", g.beams)
	case g.beams > 0 && (g.Temperature != 0 || g.RepetitionPenalty != 0 || g.Stop != nil || g.guessing.draft != ""):
		return usagef("-beams does not go with sampling, -repetition-penalty, -stop or -draft")
	case g.beams == 0 && g.isSet("length-penalty"):
		return usagef("-length-penalty needs -beams")
	}
	return nil
}

func (g *generation) run(std streams, args []string) error {
	if err := g.settle(); err != nil {
		return err
	}
	model, codec, err := g.open(std, models.Generation)
	if err != nil {
		return err
	}
	if len(args) == 0 && isTerminal(std.in) {
		args = []string{""} // no prompt is needed, so do not wait for one
	}
	prompt, err := codec.whole(std, args)
	if err != nil {
		return err
	}
	g.endAtBoundaries(codec)
	cache, err := model.NewCache(*g.cache)
	if err != nil {
		return err
	}
	stream, err := cache.NewStream(prompt, g.Writing, g.options())
	if err != nil {
		return err
	}
	used := stream.Len()
	if room := model.MaxTokens() - used; room < 1 || room < g.MaxNew && g.isSet("n") {
		return fmt.Errorf("%d tokens and %d new ones are more than the model's %d positions", used, g.MaxNew, model.MaxTokens())
	}
	out := &tokenPrinter{out: std.out, codec: codec}
	if !model.Translates() {
		out.prompt = stream.IDs()
	}
	if g.beams > 0 {
		return g.search(std, model, prompt, out)
	}
	scheduler, err := g.newScheduler(std, model)
	if err != nil {
		return err
	}
	var prompted time.Time
	began := time.Now()
	reply, err := out.printReply(scheduler.Generate(prompt, g.Writing, g.options()), func(token models.Token) string {
		prompted = cmp.Or(prompted, time.Now())
		return token.Text
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(std.err, "%d tokens, %.1f tokens a second", len(reply), float64(len(reply)-1)/time.Since(prompted).Seconds())
	if out.prompt != nil {
		fmt.Fprintf(std.err, ", after a prompt of %d in %v", used, prompted.Sub(began).Round(time.Microsecond))
	}
	if reply[len(reply)-1].Ending == models.EndPositions {
		fmt.Fprintf(std.err, "; stopped at the end of the model's %d positions", model.MaxTokens())
	}
	fmt.Fprintln(std.err)
	return nil
}

func (g *generation) search(std streams, model *models.Model, prompt models.Input, out *tokenPrinter) error {
	began := time.Now()
	opts := models.SearchOptions{Beams: g.beams, LengthPenalty: g.lengthPenalty, MaxNew: g.MaxNew, End: g.End, Cache: *g.cache, Options: g.options()}
	opts.NoLengthPenalty = g.isSet("length-penalty") && g.lengthPenalty == 0
	replies, err := model.Search(prompt, opts)
	if err != nil {
		return err
	}
	best := replies[0]
	for _, id := range best.IDs {
		out.print(models.Token{ID: id, Text: best.Text})
		best.Text = ""
	}
	if err := out.finish(); err != nil {
		return err
	}
	fmt.Fprintf(std.err, "%d tokens with a score of %.4f, in %v\n", len(best.IDs), best.Score, time.Since(began).Round(time.Microsecond))
	return nil
}
