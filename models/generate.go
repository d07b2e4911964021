package models

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/internal/files"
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
	// Beams is how many texts are followed at once, at most 1024. Left at zero, it is the model's
	// num_beams if that is over 1, or else 4.
	Beams int
	// LengthPenalty is the power of a reply's length that its log-probability is divided by.
	// Left at zero, it is the model's length_penalty, or else 1.
	LengthPenalty float64
	// NoLengthPenalty makes that power 0, so that short replies win.
	NoLengthPenalty bool
	// MaxNew is the most tokens in a reply. Left at zero, it is the model's own limit, or else its positions.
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
	p := m.begin(Generation, opts.Options)
	cache := m.newCache(p, opts.Cache)
	if !p.OK() {
		return finish[[]Reply](p, nil)
	}
	search, err := m.newSearch(opts)
	p.Check(err)
	start := cache.start(p, prompt, opts.Options)
	if search.MaxNew = m.net.Rules.Limit(opts.MaxNew, len(start.IDs), m.MaxTokens()); search.MaxNew == 0 {
		p.Check(fmt.Errorf("the prompt fills the model's %d positions: %w", m.MaxTokens(), ErrTooLong))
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

func (m *Model) newSearch(opts SearchOptions) (decoder.Search, error) {
	const usualBeams, maxBeams = 4, 1024
	rules := &m.net.Rules
	s := decoder.Search{Width: cmp.Or(opts.Beams, usualBeams), LengthPenalty: opts.LengthPenalty, End: slices.Concat(rules.End, opts.End)}
	if opts.Beams == 0 && rules.Beams > 1 {
		s.Width = rules.Beams
	}
	if !opts.NoLengthPenalty {
		s.LengthPenalty = cmp.Or(opts.LengthPenalty, rules.LengthPenalty)
	}
	switch {
	case s.Width < 1 || s.Width > maxBeams:
		return s, fmt.Errorf("option Beams, or the model's num_beams, is %d, but must be from 1 to %d", s.Width, maxBeams)
	case !(math.Abs(s.LengthPenalty) <= 10):
		return s, fmt.Errorf("option LengthPenalty, or the model's length_penalty, is %v, but must be from -10 to 10", s.LengthPenalty)
	case opts.NoLengthPenalty && opts.LengthPenalty != 0:
		return s, errors.New("options LengthPenalty and NoLengthPenalty do not go together")
	case len(rules.Stop) > 0:
		return s, files.Unsupportedf("the model's generation setting stop_strings is not supported with beams")
	}
	return s, m.checkWriting(Writing{MaxNew: opts.MaxNew})
}
