package models

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/recipe"
	"github.com/heed/heed/models/tokenizer"
	"github.com/heed/heed/tensor"
)

// Pooling is how the last hidden states of a text become one vector.
type Pooling = nn.Pooling

// The kinds of pooling. Any but ByRecipe is all that is done: there is no prompt and no normalising.
const (
	// ByRecipe does what the folder's files for sentence-transformers say: the prompt, the maximum
	// length, pooling, dense layers and normalising. Without them, as there, it is Last for a model
	// that reads from left to right and whose class in transformers ends in ForCausalLM, and else Mean.
	ByRecipe = nn.ByRecipe
	Mean     = nn.Mean   // of all tokens, the special ones included
	First    = nn.First  // the first token's state
	Last     = nn.Last   // the last token's state, which in a decoder has seen them all
	Pooler   = nn.Pooler // First through the pooler of a BERT or PoNet, which ends in tanh
)

// EmbedOptions adjusts [Model.Embed]. The zero value is the usual case.
type EmbedOptions struct {
	Pooling Pooling
	// Prompt names one of the recipe's prompts, such as "query" or "document", to put before each
	// text. Left empty, it is the recipe's default, if there is one. A name that the recipe lacks is an error.
	// Where the recipe has a Router, the name also chooses the route.
	Prompt string
	// Dimensions, if not 0, cuts each vector to so many, and then scales it to length 1.
	Dimensions int
	Options
}

// HasRecipe reports whether the folder says how to embed, for [ByRecipe].
func (m *Model) HasRecipe() bool { return m.recipe.value != nil || m.recipe.err != nil }

// Embed returns a row for each input.
func (m *Model) Embed(inputs []Input, opts EmbedOptions) (tensor.Matrix[float32], error) {
	p := m.begin(Embedding, opts.Options)
	var out nn.Matrix
	if e := m.route(p, opts.Prompt, opts.Pooling); p.OK() {
		out = p.Result(len(inputs), opts.width(p, e.pipeline))
		e.embed(p, inputs, opts, func(i int, vector []float32) error { copy(out.Row(i), vector); return nil })
	}
	return finish(p, out)
}

func (opts EmbedOptions) width(p *nn.Pass, r *recipe.Pipeline) int {
	if opts.Dimensions < 0 || opts.Dimensions > r.Width {
		p.Check(fmt.Errorf("%d dimensions are asked for, but the model's vectors have from 1 to %d", opts.Dimensions, r.Width))
	}
	return cmp.Or(opts.Dimensions, r.Width)
}

// EmbedEach is like [Model.Embed] for more inputs than memory has room for vectors. It passes them to
// use in order, and stops at its first error. Each lasts only until use returns.
func (m *Model) EmbedEach(inputs []Input, opts EmbedOptions, use func(index int, vector []float32) error) error {
	p := m.begin(Embedding, opts.Options)
	if e := m.route(p, opts.Prompt, opts.Pooling); p.OK() {
		e.embed(p, inputs, opts, use)
	}
	return nn.Named("models", p.End())
}

func (e embedder) embed(p *nn.Pass, inputs []Input, opts EmbedOptions, use func(int, []float32) error) {
	read, width := e.reader(p, e.pipeline, e.prompt, e.recipeLimits(e.pipeline, opts.Options)), opts.width(p, e.pipeline)
	skips := make([]int, len(inputs))
	batch := e.prepare(p, len(inputs), opts.Options, func(i int) (t tokenizer.Encoding, err error) {
		if opts.Prompt != "" && e.prompt != "" && inputs[i].kind == tokenIDs {
			return t, errors.New("option Prompt goes before a text, but these are ids")
		}
		if t, skips[i], err = read(inputs[i]); skips[i] > 0 && skips[i] >= len(t.IDs) {
			err = errors.New("no token is left after the prompt")
		}
		return t, err
	})
	for i, states := range e.states(p, batch, opts.packer) {
		mark := p.Mark()
		vector := e.pipeline.Vector(p, &e.net.Model, states, skips[i])
		if opts.Dimensions > 0 && p.OK() {
			vector = recipe.Normalize(p, vector.SliceCols(0, width))
		}
		if p.OK() {
			p.Check(use(i, vector.Row(0)))
		}
		p.Release(mark)
	}
}
