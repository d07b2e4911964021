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
	// length, pooling, dense layers and normalising. In a folder without them it is Mean, or Last for a language model.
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
	m, opts.Prompt = m.route(p, opts.Prompt)
	if r := m.recipeFor(p, opts.Pooling); p.OK() {
		out = p.Result(len(inputs), opts.width(p, r))
		m.embed(p, r, inputs, opts, func(i int, vector []float32) error { copy(out.Row(i), vector); return nil })
	}
	return finish(p, out)
}

func (opts EmbedOptions) width(p *nn.Pass, r *recipe.Recipe) int {
	if opts.Dimensions < 0 || opts.Dimensions > r.Width {
		p.Check(fmt.Errorf("%d dimensions are asked for, but the model's vectors have from 1 to %d", opts.Dimensions, r.Width))
	}
	return cmp.Or(opts.Dimensions, r.Width)
}

// EmbedEach is like [Model.Embed] for more inputs than memory has room for vectors. It passes them to
// use in order, and stops at its first error. Each lasts only until use returns.
func (m *Model) EmbedEach(inputs []Input, opts EmbedOptions, use func(index int, vector []float32) error) error {
	p := m.begin(Embedding, opts.Options)
	m, opts.Prompt = m.route(p, opts.Prompt)
	if r := m.recipeFor(p, opts.Pooling); p.OK() {
		m.embed(p, r, inputs, opts, use)
	}
	return nn.Named("models", p.End())
}

func (m *Model) recipeFor(p *nn.Pass, pooling Pooling) *recipe.Recipe {
	switch {
	case !p.OK():
		return nil
	case pooling == ByRecipe && m.HasRecipe():
		p.Check(m.recipe.err)
		return m.recipe.value
	}
	p.Check(m.net.CheckPooling(pooling))
	return recipe.Plain(cmp.Or(pooling, m.net.Pooling), m.net.Width())
}

func (m *Model) embed(p *nn.Pass, r *recipe.Recipe, inputs []Input, opts EmbedOptions, use func(int, []float32) error) {
	prompt, _ := r.Prompt(opts.Prompt) // the reader reports a fault
	limits, lower := m.recipeLimits(r, opts.Options), m.lowercaser(r.Lowercase, opts.Literal)
	read, width := m.reader(p, r, opts.Prompt, limits), opts.width(p, r)
	skips := make([]int, len(inputs)) // how many tokens each input's pooling leaves out
	batch := m.prepare(p, len(inputs), opts.Options, func(i int) (tokenizer.Encoding, error) {
		in := inputs[i]
		if opts.Prompt != "" && opts.Prompt != recipe.NoPrompt && in.kind == tokenIDs {
			return tokenizer.Encoding{}, errors.New("option Prompt goes before a text, but these are ids")
		}
		t, err := read(in)
		if r.SkipPrompt && r.Messages == nil && prompt != "" && in.kind != tokenIDs && err == nil {
			if skips[i], err = recipe.PromptTokens(m.tokenizer.value, lower(prompt), limits); skips[i] >= len(t.IDs) {
				err = errors.New("no token is left after the prompt")
			}
		}
		return t, err
	})
	for i, states := range m.states(p, batch, opts.packer) {
		mark := p.Mark()
		vector := r.Vector(p, &m.net.Model, states, skips[i])
		if opts.Dimensions > 0 && p.OK() {
			vector = recipe.Normalize(p, vector.SliceCols(0, width))
		}
		if p.OK() {
			p.Check(use(i, vector.Row(0)))
		}
		p.Release(mark)
	}
}
