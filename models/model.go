// Package models runs published models as they are downloaded: text in, and embeddings, ranks, labels
// or more text out.
//
// [Load] takes a Hugging Face folder, or a name on its hub, of any family that heed runs. A [Model]
// has a method for each task, and [Model.Can] tells which of them its checkpoint is for.
//
// A Model never changes, so any number of goroutines can share it. An input's result has the same
// bits alone as among others, on any number of threads.
package models

import (
	"context"
	"errors"
	"slices"

	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/recipe"
	"github.com/heed/heed/models/tokenizer"
	"github.com/heed/heed/models/transformerxl"
)

// A Model is made by [Load] or [LoadFS].
type Model struct {
	net family.Model

	// These parts may be at fault while the rest works, so each error waits until its part is needed.
	tokenizer  optional[*tokenizer.Tokenizer]
	recipe     optional[*recipe.Pipeline] // nil in a folder without one
	ranking    optional[*recipe.Pipeline] // a CrossEncoder's, or nil
	classifier classifier
	routes     map[string]*Model // for embedding, by the task that a Router knows
}

type optional[T any] struct {
	value T
	err   error
}

// Options adjusts a task. The zero value is the usual case.
type Options struct {
	// Truncate cuts a text that is too long, as transformers does: a pair loses tokens from its longer
	// text first. Otherwise such a text is an error that matches [ErrTooLong]. Ids are never cut.
	Truncate bool
	// OnRead, if not nil, is told how much of each input is read, in order, before any result.
	OnRead func(input int, read Extent)
	// Literal keeps special tokens that are spelled in a text, such as [SEP], as plain text.
	// Set it for text from strangers.
	Literal bool
	// Context, if not nil, can cancel the call, which then returns an error that wraps the context's.
	Context context.Context
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int

	packer *packer // of the scheduler that makes the call, if one does
}

// An Extent is how much of an input is read.
type Extent struct {
	Tokens int  // with the prompt and the special ones
	Cut    bool // whether there were more
}

// ErrTooLong is the cause of the error for an input with more tokens than the model takes.
var ErrTooLong = tokenizer.ErrTooLong

// Type returns the model_type of the configuration, such as "bert".
func (m *Model) Type() string { return m.net.Type }

// Translates reports whether the model is an encoder and a decoder, whose prompt is a source and no part of its text.
func (m *Model) Translates() bool { return m.net.Kind == family.EncoderDecoder }

// MaxTokens returns how many positions the model has, or 0 for Transformer-XL, which has no limit.
// A task may read fewer: see [Model.InputLimit].
func (m *Model) MaxTokens() int { return m.net.MaxTokens }

// InputLimit returns how many tokens [Options.Truncate] leaves of a text for a task: the model's positions,
// or fewer if its recipe or its tokenizer says so. It is 0 for Transformer-XL.
func (m *Model) InputLimit(task Task) int {
	r, cut := map[Task]*recipe.Pipeline{Embedding: m.recipe.value, Ranking: m.ranking.value}[task], Options{Truncate: true}
	switch {
	case r != nil:
		return m.recipeLimits(r, cut).MaxTokens
	case m.net.Encoder != nil:
		return m.limits(m.net.Encoder.MaxTokens, cut).MaxTokens
	}
	return m.limits(m.MaxTokens(), cut).MaxTokens
}

// Tokenizer returns the model's tokenizer, or why it has none. It then still runs on [IDs].
func (m *Model) Tokenizer() (*tokenizer.Tokenizer, error) { return m.tokenizer.value, m.tokenizer.err }

// Labels returns the names of a classifier's outputs.
func (m *Model) Labels() []string { return slices.Clone(m.classifier.labels) }

// TransformerXL returns the model if it is a Transformer-XL, whose streams are its own, or else nil.
func (m *Model) TransformerXL() *transformerxl.Model {
	if m.net.Type != family.TransformerXL {
		return nil
	}
	return (*transformerxl.Model)(m.net.Handle())
}

var errNoModel = errors.New("there is no model; make one with Load")

// begin starts a pass for a task.
func (m *Model) begin(task Task, opts Options) *nn.Pass {
	p := nn.Begin(nn.ForwardOptions{Context: opts.Context, Threads: opts.Threads})
	if m == nil || m.net.Type == "" {
		p.Check(errNoModel)
	} else {
		p.Check(m.Can(task))
	}
	return p
}

// finish ends a pass, and returns either its result or its error.
func finish[T any](p *nn.Pass, result T) (T, error) { return nn.Finish(p, "models", result) }
