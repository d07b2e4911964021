package models

import (
	"errors"
	"fmt"
	"slices"

	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/internal/nn"
)

const (
	leastRepeat, longestRepeat = 4, 24 // tokens that must match before a repeat is trusted
	leastGuesses               = 2
	maxDoubt                   = 5
)

// A guesser is the record of one reply's speculation, by which it grows bolder or backs off.
type guesser struct {
	extra   int // guesses at a step, beyond the least
	doubt   int // rises when a first guess is wrong
	pause   int // steps until the draft model is asked again
	givenUp bool
	draft   *Stream
}

func (g *guesser) learn(guessed, right int) {
	switch {
	case guessed == 0:
	case right == guessed:
		g.extra, g.doubt = min(2*g.extra+leastGuesses, cheapRows), max(g.doubt-2, 0)
	case right == 0:
		g.extra, g.doubt = g.extra/4, min(g.doubt+1, maxDoubt)
		g.pause = 1<<g.doubt - 2
	default:
		g.extra /= 2
	}
}

// guess returns up to n tokens that may follow a reply.
func (e *engine) guess(w *writer, n int) []int {
	s := w.stream
	n = min(n, leastGuesses+w.extra, e.cache.pages.GuessRoom(s.text), s.limit()-s.reply.tokens-1)
	if n <= 0 || w.givenUp {
		return nil
	}
	if !e.NoRepeats {
		if guesses := afterRepeat(s.text.IDs, min(leastRepeat+2*w.doubt, longestRepeat), n); guesses != nil {
			return guesses
		}
	}
	if w.pause--; e.drafts == nil || w.pause >= 0 {
		return nil
	}
	return e.askDraft(w, n)
}

// afterRepeat finds the longest earlier match of a text's end, and returns the n tokens that carry the repeat on.
func afterRepeat(text []int, least, n int) []int {
	from, longest := 0, least-1
	for end := len(text) - 1; end > longest && longest < longestRepeat; end-- {
		same := 0
		for same < min(end, longestRepeat) && text[end-1-same] == text[len(text)-1-same] {
			same++
		}
		if same > longest {
			from, longest = end, same
		}
	}
	if from == 0 {
		return nil
	}
	period := text[from:]
	return slices.Clone(slices.Repeat(period[:min(n, len(period))], 1+n/len(period))[:n])
}

// askDraft has the draft model go on with the reply's own sampling and seed, so that their draws agree as often as can be.
func (e *engine) askDraft(w *writer, n int) (guesses []int) {
	ids, words := w.stream.text.IDs, min(e.Draft.net.VocabSize(), e.cache.model.net.VocabSize())
	if len(ids)+n > e.Draft.MaxTokens() || slices.Max(ids) >= words {
		return nil
	}
	if w.draft.usable() != nil {
		sampling := Writing{Sampling: w.stream.writing.Sampling, Seed: w.writing.Seed}
		w.draft = &Stream{cache: e.drafts, text: e.drafts.pages.NewStream(), writing: sampling}
	}
	text := w.draft.text
	if same := decoder.Common(ids, text.IDs); same > 0 {
		text.Truncate(same)
	}
	text.IDs = append(text.IDs[:0], ids...)
	text.Settle()
	p := nn.Begin(nn.ForwardOptions{Threads: e.Threads})
	for mark := p.Mark(); len(guesses) < n; p.Release(mark) {
		logits := e.drafts.pages.Advance(p, []decoder.Piece{e.drafts.pages.Plan(text, len(ids), nn.BandRows)})
		if !p.OK() || logits.Rows == 0 { // a long prompt takes it several steps
			break
		}
		token, err := w.draft.choose(logits.Row(0)[:words], e.Threads)
		if err != nil {
			break
		}
		guesses, text.IDs = append(guesses, token.ID), append(text.IDs, token.ID)
	}
	if err := p.End(); err != nil {
		w.draft.Close()
		w.pause = e.cache.model.MaxTokens()
	}
	return guesses
}

func (m *Model) checkDraft(draft *Model) error {
	if err := draft.Can(Generation); err != nil {
		return fmt.Errorf("the draft model: %w", err)
	}
	if m.net.Encoder != nil || draft.net.Encoder != nil {
		return errors.New("neither a draft model nor the one that it serves may have an encoder")
	}
	own, other := m.tokenizer, draft.tokenizer
	for id := 0; own.err == nil && other.err == nil && id < min(own.value.Size(), other.value.Size()); id++ {
		a, _ := own.value.Token(id)
		if b, _ := other.value.Token(id); a != b && !own.value.IsSpecial(id) && !other.value.IsSpecial(id) {
			return fmt.Errorf("the draft model has another vocabulary: its token %d is %q, and not %q", id, b, a)
		}
	}
	return nil
}
