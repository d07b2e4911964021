package models

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/tokenizer"
	"github.com/heed/heed/paged"
	"github.com/heed/heed/softmax"
)

// Writing says how a text is continued. The zero value takes the likeliest token until the text ends.
// The model's generation_config.json is obeyed, except that it cannot ask for sampling or for beams.
type Writing struct {
	// Sampling's RepetitionPenalty, left at zero, is the model's own. At 1 there is none.
	softmax.Sampling
	// Seed decides the draws, together with each token's position. It is not itself a request to sample.
	Seed uint64
	// MaxNew is the most tokens in a reply. Left at zero, it is the model's own limit, or else its positions.
	MaxNew int
	// End lists tokens that end a reply, besides the model's own.
	End []int
	// Stop lists strings that end a reply, and are left out of its text. They need a tokenizer.
	Stop []string
	// Shown lists special tokens that are spelled out in the text, such as those around a tool call.
	Shown []int

	// LogitBias is added to the logits of tokens. −∞ bans one.
	LogitBias map[int]float32
	// PresencePenalty is taken off the logit of each token that the reply has used, and FrequencyPenalty once for each use.
	PresencePenalty, FrequencyPenalty float32
	// Constraint, if not nil, is what the reply must fit, unless a limit or a stop string cuts it short.
	Constraint Constraint

	// LogProbs gives each token its [LogProbs], with so many Alternatives.
	LogProbs     bool
	Alternatives int
}

// withRules returns a copy that has the model's own settings too.
func (w Writing) withRules(m *Model) Writing {
	rules := &m.net.Rules
	w.End, w.Stop = slices.Concat(rules.End, w.End), slices.Concat(rules.Stop, w.Stop)
	w.RepetitionPenalty = cmp.Or(w.RepetitionPenalty, rules.RepetitionPenalty)
	return w
}

// A Stream is a text in a [Cache]. A reply is what steps add to it, from its last change or the end
// of the reply before.
type Stream struct {
	cache    *Cache
	text     *decoder.Stream // nil once closed
	writing  Writing
	reply    reply
	lastCall int // of the cache, that listed it
}

// NewStream begins a text with a prompt, which the first call that lists it reads. For a model that
// translates, the prompt is the source, and the text is the translation.
func (c *Cache) NewStream(prompt Input, w Writing, opts Options) (*Stream, error) {
	p := c.begin(nil, 0, opts)
	if !p.OK() {
		return finish[*Stream](p, nil)
	}
	w = w.withRules(c.model)
	p.Check(c.model.checkWriting(w))
	return finish(p, &Stream{cache: c, text: c.start(p, prompt, opts), writing: w})
}

func (c *Cache) start(p *nn.Pass, prompt Input, opts Options) *decoder.Stream {
	m, text := c.model, c.pages.NewStream()
	if m.net.Encoder == nil {
		var err error
		text.IDs, err = m.promptIDs(prompt, opts)
		p.Check(err)
		return text
	}
	tokens, err := m.tokenize(prompt, m.limits(m.net.Encoder.MaxTokens, opts))
	if err == nil && len(tokens.IDs) == 0 {
		err = errNoTokens
	} else if bytes := m.net.SourceBytes(len(tokens.IDs)); err == nil && c.maxBytes > 0 && bytes > int64(c.maxBytes) {
		err = fmt.Errorf("%w: a source of %d tokens needs %d bytes, but MaxBytes is %d", paged.ErrFull, len(tokens.IDs), bytes, c.maxBytes)
	}
	source, unfit := m.net.Encoder.Prepare(nn.Tokens{IDs: tokens.IDs})
	if p.Check(cmp.Or(err, unfit)); p.OK() {
		opts.report(0, tokens)
		for _, states := range m.net.Encoder.States(p, []nn.Sequence{source}) {
			text.IDs = []int{m.net.Rules.Start}
			m.net.SetSource(p, text.States, states)
		}
	}
	return text
}

var errNoTokens = errors.New("the prompt has no tokens; give at least one")

// promptIDs returns the tokens that a decoder's text begins with.
func (m *Model) promptIDs(prompt Input, opts Options) ([]int, error) {
	ids, err := m.moreTokens(prompt, 0, opts)
	if err == nil && len(ids) == 0 {
		return m.emptyPrompt(prompt)
	}
	return ids, err
}

// emptyPrompt returns what stands for a text of no tokens: as in transformers, the one that begins a text.
func (m *Model) emptyPrompt(prompt Input) ([]int, error) {
	if prompt.kind != tokenIDs {
		if id, ok := m.tokenizer.value.SpecialID(tokenizer.BOS); ok {
			return m.moreTokens(IDs([]int{id}), 0, Options{})
		}
	}
	return nil, errNoTokens
}

// moreTokens returns a copy of the ids of an input that is to follow so many in a decoder's text.
func (m *Model) moreTokens(in Input, before int, opts Options) ([]int, error) {
	limits := m.limits(max(m.MaxTokens()-before, 1), opts)
	if m.MaxTokens() == 0 {
		limits = tokenizer.Options{Literal: opts.Literal}
	}
	limits.Bare = before > 0
	tokens, err := tokenizeWith(m.writtenBy, in, limits)
	if before > 0 && errors.Is(err, ErrTooLong) {
		err = fmt.Errorf("after %d tokens, the text does not fit the model's %d positions: %w", before, m.MaxTokens(), ErrTooLong)
	}
	if err == nil {
		opts.report(0, tokens)
	}
	return slices.Clone(tokens.IDs), cmp.Or(err,
		nn.CheckIDs("token id", tokens.IDs, m.net.VocabSize()), m.net.CheckText(tokens.IDs), nn.CheckLength(before+len(tokens.IDs), m.MaxTokens()))
}

// writtenBy returns the tokenizer of the text that the model writes.
func (m *Model) writtenBy() (*tokenizer.Tokenizer, error) {
	t, err := m.Tokenizer()
	if err != nil {
		return nil, err
	}
	return t.Target(), nil
}

func (m *Model) checkWriting(w Writing) error {
	switch _, err := m.Tokenizer(); {
	case m.net.Rules.Unsupported != nil:
		return m.net.Rules.Unsupported
	case w.MaxNew < 0:
		return fmt.Errorf("option MaxNew is %d, but must be 0 (for the model's limit) or more", w.MaxNew)
	case slices.Contains(w.Stop, ""):
		return errors.New("option Stop, or the model's stop_strings, has an empty string")
	case len(w.Stop) > 0 && err != nil:
		return fmt.Errorf("option Stop, or the model's stop_strings, needs a tokenizer: %w", err)
	}
	return cmp.Or(w.Err(), m.checkChoosing(w))
}

func (s *Stream) usable() error {
	if s == nil || s.text == nil {
		return errors.New("the stream is closed, or was not made by NewStream")
	}
	return nil
}

// Len returns the number of tokens in the text.
func (s *Stream) Len() int {
	if s.usable() != nil {
		return 0
	}
	return len(s.text.IDs)
}

// IDs returns a copy of the text's tokens.
func (s *Stream) IDs() []int {
	if s.usable() != nil {
		return nil
	}
	return slices.Clone(s.text.IDs)
}

// Append adds to the text. More text is tokenized on its own, with no special tokens around it.
func (s *Stream) Append(more Input, opts Options) error {
	if err := s.usable(); err != nil {
		return nn.Named("models", err)
	}
	ids, err := s.cache.model.moreTokens(more, s.Len(), opts)
	if err == nil {
		s.text.IDs, s.reply = append(s.text.IDs, ids...), reply{}
	}
	return nn.Named("models", err)
}

// Truncate cuts the text back to its first n tokens. If a sliding window or a recurrence has passed them,
// the next step reads some or all of them again.
func (s *Stream) Truncate(n int) error {
	err := s.usable()
	if err == nil && (n < 1 || n > s.Len()) {
		err = fmt.Errorf("cannot cut a text of %d tokens to %d: one or more of them must stay", s.Len(), n)
	}
	if err == nil {
		s.text.Truncate(n)
		s.reply = reply{}
	}
	return nn.Named("models", err)
}

// Fork returns another stream with the same text. They share the memory of what has been read so far.
func (s *Stream) Fork(w Writing) (*Stream, error) {
	err := s.usable()
	if err == nil {
		w = w.withRules(s.cache.model)
		err = s.cache.model.checkWriting(w)
	}
	if err != nil {
		return nil, nn.Named("models", err)
	}
	return &Stream{cache: s.cache, text: s.text.Fork(), writing: w}, nil
}

// Close gives the stream's memory back to its cache. Closing it again does nothing.
func (s *Stream) Close() {
	if s.usable() == nil {
		s.text.Free()
		s.text = nil
	}
}

// limit returns the most tokens in the reply.
func (s *Stream) limit() int {
	m := s.cache.model
	return m.net.Rules.Limit(s.writing.MaxNew, s.Len()-s.reply.tokens, m.MaxTokens())
}

func (s *Stream) accept(token Token) Token {
	m, w, id := s.cache.model, &s.writing, token.ID
	if s.reply.tokens == 0 {
		matcher := s.reply.matcher
		s.reply = m.newReply(s.text.IDs, matcher != nil)
		s.reply.matcher = matcher
	}
	s.text.IDs, s.reply.tokens = append(s.text.IDs, id), s.reply.tokens+1
	switch finished := s.record(id); {
	case slices.Contains(w.End, id):
		token.Ending = EndToken
	case finished:
		token.Ending = EndConstraint
	case s.Len() == m.MaxTokens() && s.reply.tokens != w.MaxNew:
		token.Ending = EndPositions
	case s.reply.tokens == s.limit():
		token.Ending = EndMaxNew
	}
	if s.reply.spell(&token, w.Stop, w.Shown); token.Ending != NotEnded {
		s.reply = reply{}
	}
	return token
}
