package models

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/paged"
)

const (
	usualReplies = 64
	usualKept    = 1 << 30 // bytes of prefixes, if there is no budget
	maxKept      = 256     // finished texts, which each new one is compared with
	sharedRows   = 128     // of prompts, in a step that replies are waiting for
	cheapRows    = 16      // up to so many, a step costs little more than reading the weights
)

// An engine is the part of a scheduler that one goroutine owns.
type engine struct {
	SchedulerOptions
	cache, drafts    *Cache
	running, waiting []*writer         // the oldest first
	kept             []*decoder.Stream // finished texts, the least recently used first
	crowded          bool              // a reply was dropped, so none joins until one ends
	stats            Stats
}

// A writer is the engine's side of a job.
type writer struct {
	*Job
	stream       *Stream // nil until it first runs
	promptLength int
	begun, over  bool
	guesser
}

func newEngine(p *nn.Pass, m *Model, opts SchedulerOptions) *engine {
	opts.MaxReplies = cmp.Or(opts.MaxReplies, usualReplies)
	e := &engine{SchedulerOptions: opts, cache: m.newCache(p, opts.Cache)}
	if opts.Draft != nil {
		p.Check(m.checkDraft(opts.Draft))
		e.drafts = opts.Draft.newCache(p, opts.Cache)
	}
	return e
}

// turn takes one step: a token or more of every reply, and pieces of prompts.
func (e *engine) turn() {
	e.sweep()
	for len(e.kept) > maxKept || len(e.kept) > 0 && e.bytes() > e.comfortable() {
		e.forget(0)
	}
	e.admit()
	if writers, pieces := e.plan(); writers != nil {
		e.step(writers, pieces)
	}
	e.sweep()
}

func (e *engine) bytes() int {
	bytes := e.cache.Bytes()
	for _, text := range e.kept {
		bytes += int(text.States.Bytes())
	}
	for _, w := range e.running {
		bytes += int(w.stream.text.States.Bytes())
	}
	return bytes
}

// comfortable leaves room for the next step, since one that finds the cache full is wasted.
func (e *engine) comfortable() int { return cmp.Or(e.Cache.MaxBytes-e.Cache.MaxBytes/8, usualKept) }

func (e *engine) forget(i int) {
	e.kept[i].Free()
	e.kept = slices.Delete(e.kept, i, i+1)
}

// sweep removes the jobs that have ended or been cancelled.
func (e *engine) sweep() {
	gone := func(w *writer) bool {
		if !w.over && w.options.Context.Err() == nil {
			return false
		}
		if w.draft.Close(); w.stream != nil {
			e.keep(w.stream.text)
			e.crowded = false
		}
		return true
	}
	e.running, e.waiting = slices.DeleteFunc(e.running, gone), slices.DeleteFunc(e.waiting, gone)
}

// keep holds on to a text for its prefixes. A translation's depend on its source, so they are of no use.
func (e *engine) keep(text *decoder.Stream) {
	if text.Read() == 0 || e.cache.model.net.Encoder != nil {
		text.Free()
		return
	}
	if i := slices.IndexFunc(e.kept, func(old *decoder.Stream) bool { return e.cache.pages.Shared(text, old) == old.Read() }); i >= 0 {
		e.forget(i)
	}
	e.kept = append(e.kept, text)
}

// admit takes on no more than the next step can read, since a text's memory shows only then.
func (e *engine) admit() {
	unread := 0
	for _, w := range e.running {
		unread += w.stream.Len() - 1 - w.stream.text.Read()
	}
	for len(e.waiting) > 0 && len(e.running) < e.MaxReplies && unread < nn.BandRows {
		if len(e.running) > 0 && (e.crowded || e.Cache.MaxBytes > 0 && e.bytes() > e.comfortable()) {
			return
		}
		w := e.waiting[0]
		if e.waiting = slices.Delete(e.waiting, 0, 1); w.stream == nil {
			opts := w.options
			opts.Threads, opts.OnRead = e.Threads, func(input int, read Extent) {
				w.update(func() { w.usage.Prompt = read.Tokens }, false)
				if w.options.OnRead != nil {
					w.options.OnRead(input, read)
				}
			}
			var err error
			if w.stream, err = e.cache.NewStream(w.prompt, w.writing, opts); err != nil {
				w.deliver(nil, err)
				continue
			}
			w.promptLength = w.stream.Len()
		}
		e.reuse(w)
		e.running, unread = append(e.running, w), unread+w.stream.Len()-1-w.stream.text.Read()
	}
}

// reuse gives a text the longest prefix that another has read, if that is more than it has.
func (e *engine) reuse(w *writer) {
	text, longest := w.stream.text, w.stream.text.Read()
	if e.cache.model.net.Encoder != nil {
		return
	}
	others := slices.Clone(e.kept)
	for _, other := range e.running {
		others = append(others, other.stream.text)
	}
	var best *decoder.Stream
	for _, other := range others {
		if n := e.cache.pages.Shared(text, other); n > longest {
			best, longest = other, n
		}
	}
	if best == nil {
		return
	}
	text.Borrow(best, longest)
	if i := slices.Index(e.kept, best); i >= 0 && 2*text.Read() >= best.Read() {
		e.kept = append(slices.Delete(e.kept, i, i+1), best)
	}
	if !w.begun {
		w.update(func() {
			e.stats.CachedTokens += text.Read() - w.usage.Cached
			w.usage.Cached = text.Read()
		}, false)
	}
}

func (e *engine) plan() (writers []*writer, pieces []decoder.Piece) {
	writing := func(w *writer) bool { return w.stream.text.Read() == w.stream.Len()-1 }
	room, replies := nn.BandRows, 0
	for _, w := range e.running {
		if writing(w) {
			room, replies = sharedRows, replies+1
		}
	}
	for _, w := range e.running {
		if room <= 0 && !writing(w) {
			continue
		}
		if !w.begun { // those before it may have read more since it joined
			e.reuse(w)
		}
		piece := e.cache.pages.Plan(w.stream.text, w.promptLength, max(room, 1))
		if w.begun = true; writing(w) {
			piece.Guesses = e.guess(w, cheapRows/max(replies, 1)-1)
		} else {
			room -= piece.End - piece.Read()
		}
		writers, pieces = append(writers, w), append(pieces, piece)
	}
	return writers, pieces
}

func (e *engine) step(writers []*writer, pieces []decoder.Piece) {
	read := 0
	for _, piece := range pieces {
		read += min(piece.End, len(piece.IDs)-1) - piece.Read()
	}
	p := nn.Begin(nn.ForwardOptions{Threads: e.Threads})
	if logits := e.cache.pages.Advance(p, pieces); p.OK() {
		e.stats.ReadTokens += read
		for i, row := 0, 0; i < len(pieces); i++ {
			if rows := pieces[i].Rows(); rows > 0 {
				e.write(writers[i], logits.SliceRows(row, row+rows), pieces[i].Guesses)
				row += rows
			}
		}
	}
	switch err := p.End(); {
	case err == nil:
	case errors.Is(err, paged.ErrFull) && e.makeRoom():
	case len(pieces) > 1: // find the text that is at fault
		for i := range pieces {
			if slices.Contains(e.running, writers[i]) {
				e.step(writers[i:i+1], pieces[i:i+1])
			}
		}
	case len(pieces[0].Guesses) > 0:
		writers[0].givenUp = true
	case errors.Is(err, paged.ErrFull):
		writers[0].fail(fmt.Errorf("a text of %d tokens does not fit the cache's %d bytes: %w", writers[0].stream.Len(), e.Cache.MaxBytes, err))
	default:
		writers[0].fail(err)
	}
}

func (w *writer) fail(err error) {
	w.over = true
	w.deliver(nil, nn.Named("models", err))
}

// makeRoom gives up half of the old prefixes, or else the newest reply, unless that is the only one.
func (e *engine) makeRoom() bool {
	if len(e.kept) > 0 {
		for range (len(e.kept) + 1) / 2 {
			e.forget(0)
		}
		return true
	}
	if len(e.running) == 1 {
		return false
	}
	first := len(e.running) - 1
	for first > 1 && e.running[first].stream.text.Read() == 0 && e.running[first-1].stream.text.Read() == 0 {
		first-- // one at a time, each would cost a step
	}
	for _, w := range e.running[first:] {
		e.stats.Dropped += min(w.stream.text.Read(), 1)
		w.stream.text.Free()
		w.draft.Close()
	}
	e.waiting, e.crowded = slices.Insert(e.waiting, 0, e.running[first:]...), true
	e.running = slices.Delete(e.running, first, len(e.running))
	return true
}

// write chooses a token from each row of logits, for as long as the guess that the next row follows is right.
func (e *engine) write(w *writer, logits nn.Matrix, guesses []int) {
	var tokens []Token
	var err error
	right := 0
	for row := 0; row == right && !w.over; row++ {
		var token Token
		if token, err = w.stream.choose(logits.Row(row), e.Threads); err != nil {
			w.over = true
			break
		}
		token = w.stream.accept(token)
		tokens, w.over = append(tokens, token), token.Ending != NotEnded
		if row < len(guesses) && guesses[row] == token.ID {
			right++
		}
	}
	w.stream.text.Settle()
	w.learn(len(guesses), right)
	e.stats.NewTokens += len(tokens)
	e.stats.Guessed += len(guesses)
	e.stats.Accepted += right
	w.deliver(tokens, nn.Named("models", err))
}
