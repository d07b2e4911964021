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
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/files"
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
	recipe     optional[*recipe.Recipe] // nil in a folder without one
	ranking    optional[*recipe.Recipe] // a CrossEncoder's, or nil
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
	r, cut := map[Task]*recipe.Recipe{Embedding: m.recipe.value, Ranking: m.ranking.value}[task], Options{Truncate: true}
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

// A Task is something that a model may be able to do.
type Task int

// The tasks, each with its method.
const (
	Embedding      Task = iota // [Model.Embed]
	Classification             // [Model.Classify]
	Ranking                    // [Model.Rerank]
	Tagging                    // [Model.Tag]
	MaskFilling                // [Model.FillMask]
	Generation                 // [Model.Generate]
	Scoring                    // [Model.Score]
	Transcription              // [Model.Transcribe]
	Answering                  // [Model.Answer]
)

// Can returns nil if the model can do a task, or else an error that says why not and matches
// [errors.ErrUnsupported].
func (m *Model) Can(task Task) error {
	lacks := func(has bool, what string) error {
		if has {
			return nil
		}
		return files.Unsupportedf("this %s checkpoint %s", m.net.Type, what)
	}
	labels := len(m.classifier.labels)
	switch kind, heads := m.net.Kind, m.net.Heads; {
	case task < Embedding || task > Answering:
		return files.Unsupportedf("there is no task %d", task)
	case task == Transcription:
		return lacks(kind == family.Transcriber, "does not transcribe speech")
	case task == Generation:
		return cmp.Or(lacks(kind == family.Decoder || kind == family.EncoderDecoder, "does not generate text"),
			lacks(heads[nn.NextToken] != nil, "has no output layer (lm_head)"))
	case task == Scoring && kind == family.SegmentDecoder:
		return nil
	case task == Scoring:
		return cmp.Or(lacks(kind == family.Decoder || kind == family.EncoderDecoder, "does not score texts"), m.Can(Generation))
	case task == Embedding:
		return lacks(kind == family.Encoder || kind == family.Decoder || m.net.Type == family.T5, "does not embed texts")
	case task == Ranking && (m.ranking.err != nil || m.ranking.value != nil && m.ranking.value.Verdict != nil) && heads[nn.NextToken] != nil:
		return nil
	case task == Answering:
		return lacks(heads[nn.Span] != nil, "has no head that finds answers (qa_outputs)")
	case task == Classification:
		return lacks(heads[nn.TextClass] != nil, "has no head that classifies texts by the labels of config.json")
	case task == Ranking:
		return cmp.Or(m.Can(Classification), lacks(labels <= 2, fmt.Sprintf("has %d outputs, but ranking needs one or two", labels)))
	case task == Tagging:
		return lacks(heads[nn.TokenClass] != nil, "has no head that classifies tokens by the labels of config.json")
	case task == MaskFilling:
		return lacks(heads[nn.MaskedToken] != nil, "has no masked-token head")
	}
	return nil
}

var errNoModel = errors.New("there is no model; make one with Load")

// begin starts a pass for a task.
func (m *Model) begin(task Task, opts Options) *nn.Pass {
	p := nn.Begin(nn.Options{Context: opts.Context, Threads: opts.Threads})
	if m == nil || m.net.Type == "" {
		p.Check(errNoModel)
	} else {
		p.Check(m.Can(task))
	}
	return p
}

// finish ends a pass, and returns either its result or its error.
func finish[T any](p *nn.Pass, result T) (T, error) { return nn.Finish(p, "models", result) }
