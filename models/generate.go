package models

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/heed/heed/models/internal/decoder"
)

// GenerateOptions adjusts [Model.Generate]. The zero value is the usual case.
type GenerateOptions struct {
	Writing
	Cache CacheOptions
	Options
}

// Generate yields the tokens that continue a prompt, or translate it, up to the last of the reply or an
// error. For many texts at once, or a conversation, use a [Cache].
func (m *Model) Generate(prompt Input, opts GenerateOptions) iter.Seq2[Token, error] {
	return func(yield func(Token, error) bool) {
		var stream *Stream
		cache, err := m.NewCache(opts.Cache)
		if err == nil {
			stream, err = cache.NewStream(prompt, opts.Writing, opts.Options)
		}
		for streams := []*Stream{stream}; err == nil; {
			var tokens []Token
			if tokens, err = cache.Step(streams, opts.Options); err == nil && (!yield(tokens[0], nil) || tokens[0].Ending != NotEnded) {
				return
			}
		}
		yield(Token{}, err)
	}
}

// SearchOptions adjusts [Model.Search]. The zero value is the usual case.
type SearchOptions struct {
	// Beams is how many texts are followed at once, at most 1024. Left at zero, it is 4.
	Beams int
	// LengthPenalty is the power of a reply's length that its log-probability is divided by.
	// The default of transformers is 1; at 0, short replies win.
	LengthPenalty float64
	// MaxNew is the most tokens in a reply. Left at zero, the model's positions are the limit.
	MaxNew int
	// End lists tokens that end a reply, besides the model's own.
	End   []int
	Cache CacheOptions
	Options
}

// A Reply is a result of a beam search. Without a tokenizer, its text is empty.
type Reply struct {
	IDs   []int
	Text  string
	Score float32
}

// Search continues or translates a prompt by beam search, and returns a reply for each beam, best first.
func (m *Model) Search(prompt Input, opts SearchOptions) ([]Reply, error) {
	const maxBeams = 1024
	p := m.begin(Generation, opts.Options)
	if opts.Beams < 0 || opts.Beams > maxBeams {
		p.Check(fmt.Errorf("option Beams is %d, but must be from 0 (for 4) to %d", opts.Beams, maxBeams))
	}
	if !(math.Abs(opts.LengthPenalty) <= 10) {
		p.Check(fmt.Errorf("option LengthPenalty is %v, but must be from -10 to 10", opts.LengthPenalty))
	}
	cache := m.newCache(p, opts.Cache)
	if !p.OK() {
		return finish[[]Reply](p, nil)
	}
	p.Check(m.checkWriting(Writing{MaxNew: opts.MaxNew}))
	start := cache.start(p, prompt, opts.Options)
	search := decoder.Search{Width: cmp.Or(opts.Beams, 4), MaxNew: m.MaxTokens() - len(start.IDs), LengthPenalty: opts.LengthPenalty}
	search.End = slices.Concat(m.decoder.Rules.End, opts.End)
	if search.MaxNew == 0 {
		p.Check(fmt.Errorf("the prompt fills the model's %d positions: %w", m.MaxTokens(), ErrTooLong))
	}
	if opts.MaxNew > 0 {
		search.MaxNew = min(search.MaxNew, opts.MaxNew)
	}
	var replies []Reply
	for _, h := range cache.pages.Search(p, start, search) {
		replies = append(replies, Reply{h.IDs, m.textOf(start.IDs, h.IDs), h.Score})
	}
	if replies == nil {
		p.Check(errors.New("the model's generation settings ban every token"))
	}
	return finish(p, replies)
}
