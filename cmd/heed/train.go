package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/models/train"
)

var trainCommand = command{
	name:    "train",
	summary: "train or fine-tune a model, or an adapter of it",
	help: `Trains a checkpoint, or a folder with a config.json alone, on plain lines, TSV, CSV, JSON Lines or CoNLL,
and leaves that folder with new weights, or with -lora a PEFT adapter. The data's columns choose the objective:

  anchor, positive, perhaps negative   pairs        an embedder finds each anchor's positive
  two texts and a score                similarity   an embedder's cosine; or rerank, for a reranker
  tokens and ner_tags, or CoNLL        tags         the tag of each word
  messages                             chat         the assistant's replies, through the model's template
  prompt and completion                completion   the same, for one turn
  text and label                       classify     the label
  source and target                    translate    for T5, BART and Marian
  text, or plain lines                 text         masked tokens, or a decoder's next token

It saves as it goes. The same command resumes a run that was stopped, with the same result.

  heed train -model hf:sentence-transformers/all-MiniLM-L6-v2 -data pairs.jsonl -batch 64 -steps 200 -out mine
  heed train -model hf:HuggingFaceTB/SmolLM2-135M-Instruct -lora 16 -data chats.jsonl -steps 200 -out style`,
	define: func(flags *flag.FlagSet) action {
		t := training{flags: &modelFlags{set: flags}, Plan: train.DefaultPlan(0)}
		t.flags.withIDs()
		defineRowFlags(flags, &t.flags.rows)
		flags.StringVar(&t.flags.name, "model", "", "start from this `MODEL`: a Hugging Face folder, hf:OWNER/NAME, or with -lora a .gguf file (required)")
		flags.IntVar(&t.flags.threads, "threads", 0, "use up to `N` threads; 0 means all")
		flags.StringVar(&t.data, "data", "", "train on this `FILE` (required)")
		flags.StringVar(&t.out, "out", "", "write to this `DIR` (required)")
		flags.IntVar(&t.Steps, "steps", 0, "take `N` steps in all (required)")
		flags.BoolVar(&t.Classify, "classify", false, "the same as -objective classify")
		flags.Func("objective", "train by this `NAME`, and not as the columns suggest: "+strings.Join(train.ObjectiveNames(), ", "), t.setObjective)
		flags.Func("labels", "the `NAMES` of tags that the data has as numbers, in their order: O,B-PER,I-PER", t.setLabels)
		flags.IntVar(&t.LoRA.Rank, "lora", 0, "train an adapter of this `RANK` in place of the weights")
		flags.Float64Var(&t.LoRA.Alpha, "lora-alpha", 0, "scale the adapter by `ALPHA` over its rank (default twice the rank)")
		flags.Func("quantize", "with -lora, "+quantizeUsage, t.flags.setFormat)
		flags.BoolVar(&t.opts.Recompute, "recompute", false, "run each layer again in the backward pass, to save memory, even if that is not short")
		flags.BoolVar(&t.NewHead, "new-head", false, "drop a head that was trained for another task, or on other labels")
		flags.BoolVar(&t.SpecialTokens, "special-tokens", false, "read a special token that a text spells out as that token, and not as text")
		flags.Float64Var(&t.HeldOut, "held-out", 0, "score this `SHARE` of the lines instead of training on it (default 0.1, but 0 for text and translate)")
		flags.IntVar(&t.Length, "length", 0, "put at most `N` tokens in an example; 0 leaves it to the model")
		flags.BoolVar(&t.WithinDocuments, "within-documents", false, "do not pack sentences of two documents together")
		flags.BoolVar(&t.FixedMasks, "fixed-masks", false, "draw each example's masks only once")
		flags.IntVar(&t.Batch, "batch", t.Batch, "take `N` examples through the layers at once")
		flags.IntVar(&t.Accumulate, "accumulate", t.Accumulate, "add up the gradients of `N` batches for a step")
		flags.Float64Var(&t.Rate, "lr", 0, "the highest learning `RATE` (default 0.001 for fresh weights, 0.0002 with -lora, and else 0.00005)")
		flags.IntVar(&t.Warmup, "warmup", 0, "raise the rate over `N` steps (default a tenth of them, up to 4000)")
		flags.Float64Var(&t.WeightDecay, "weight-decay", t.WeightDecay, "AdamW's weight `DECAY`")
		flags.Float64Var(&t.Clip, "clip", t.Clip, "scale gradients down to this `NORM`; 0 leaves them")
		flags.Float64Var(&t.Smoothing, "smoothing", t.Smoothing, "spread this `SHARE` of a translation's labels over all tokens")
		flags.BoolVar(&t.NoDropout, "no-dropout", false, "override the dropout of config.json")
		flags.Uint64Var(&t.Seed, "seed", 0, "draw fresh weights, order, masks and dropout from seed `N`")
		flags.IntVar(&t.opts.SaveEvery, "save-every", 0, "save every `N` steps; 0 means every minute")
		flags.BoolVar(&t.opts.Overwrite, "overwrite", false, "replace a model in the output folder, and start afresh; only a run in the model's own folder still resumes")
		return t.run
	},
}

type training struct {
	flags     *modelFlags
	data, out string
	train.Plan
	opts train.RunOptions
}

func (t *training) setObjective(name string) error {
	if t.ObjectiveName = name; !slices.Contains(train.ObjectiveNames(), name) {
		return errors.New("it must be one of " + strings.Join(train.ObjectiveNames(), ", "))
	}
	return nil
}

func (t *training) setLabels(list string) error {
	t.Labels = strings.Split(list, ",")
	for i, label := range t.Labels {
		if t.Labels[i] = strings.TrimSpace(label); t.Labels[i] == "" {
			return errors.New("a name is empty")
		}
	}
	return nil
}

func (t *training) settle(args []string) error {
	if !t.flags.isSet("warmup") {
		t.Warmup = train.DefaultPlan(t.Steps).Warmup
	}
	t.UsualHeldOut, t.LoRA.Quantize = !t.flags.isSet("held-out"), t.flags.format
	t.IDs, t.opts.Threads = t.flags.ids, t.flags.threads
	t.Format, t.Columns = string(t.flags.rows.Format), t.flags.rows.Columns
	if named := rows.FormatOf(t.data); t.Format == "" && named != rows.TSV { // that name does not tell whether cells are quoted
		t.Format = string(named)
	}
	switch err := t.flags.check(); {
	case err != nil:
		return err
	case len(args) > 0:
		return usagef("%q is no flag; the texts go in the file of -data", args[0])
	case t.data == "" || t.out == "" || t.Steps < 1:
		return usagef("-data FILE, -out DIR and -steps N, of 1 or more, are required")
	case t.flags.isSet("lora") && t.LoRA.Rank < 1:
		return usagef("-lora is %d, but must be 1 or more", t.LoRA.Rank)
	case t.flags.isSet("lr") && !(t.Rate > 0):
		return usagef("-lr is %v, but must be above 0", t.Rate)
	}
	return nil
}

func (t *training) run(std streams, args []string) error {
	if err := t.settle(args); err != nil {
		return err
	}
	data, err := os.Open(t.data)
	if err != nil {
		return err
	}
	defer data.Close()
	progress := progressLine{out: std.err, steps: t.Steps, terminal: isTerminal(std.err)}
	t.opts.Progress = t.flags.loadOptions(std).Progress
	t.opts.Warn = func(message string) { fmt.Fprintln(std.err, message) }
	t.opts.Begin = func(s train.Start) {
		fmt.Fprintf(std.err, "objective %s: %d examples, %d parameters to train, about %d MiB of memory", s.Objective, s.Examples, s.Parameters, s.Memory>>20+1)
		if s.Recomputes {
			fmt.Fprint(std.err, " with layers recomputed")
		}
		fmt.Fprintln(std.err)
	}
	result, err := t.untilInterrupted(data, &progress)
	if err != nil {
		return err
	}
	if result.Resumed > 0 {
		fmt.Fprintf(std.err, "resumed after step %d\n", result.Resumed)
	}
	if result.HeldOut == 0 {
		return nil
	}
	return printScore(std.out, result)
}

// untilInterrupted runs the training. After a signal it waits for the save, if there is a step to save.
func (t *training) untilInterrupted(data io.Reader, progress *progressLine) (train.Result, error) {
	const hangUp, brokenPipe = syscall.Signal(1), syscall.Signal(13) // which not every system names
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(hangUp) { // as under nohup
		signals = append(signals, hangUp)
	}
	signal.Ignore(brokenPipe) // Ctrl-C also ends whatever reads the progress
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	var stepped atomic.Bool
	t.opts.Context, t.opts.Report = ctx, func(step train.Step) {
		stepped.Store(true)
		progress.show(step)
	}
	var result train.Result
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = train.Run(t.flags.name, data, t.out, t.Plan, t.opts)
		progress.end()
		done <- err
	}()
	var patience <-chan time.Time
	for interrupted := ctx.Done(); ; {
		select {
		case err := <-done:
			return result, err
		case <-interrupted:
			signal.Ignore(hangUp) // a terminal that closes sends two
			stop()                // a second Ctrl-C does not wait for the save
			interrupted, patience = nil, time.After(time.Second/2)
		case <-patience:
			if !stepped.Load() {
				return train.Result{}, errors.New("stopped before the first step")
			}
		}
	}
}
