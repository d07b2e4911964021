package tokenizer

import (
	"math"
	"sync"
	"time"
	"unicode/utf8"
)

// A pipeline takes text to tokens: added tokens are cut out, normalizers
// rewrite what is left, pre-tokenizers cut it into words, and a model cuts the
// words. Each stage hands its pieces to the rest one at a time, so all of them
// can stop as soon as there are enough tokens.
type pipeline []stage

type stage func(e *encoder, p piece, rest pipeline)

func (line pipeline) run(e *encoder, p piece) {
	if p.text != "" && !e.done() {
		line[0](e, p, line[1:])
	}
}

// A piece is some text on its way through the pipeline.
type piece struct {
	text  string
	at    int  // its offset in what the last rewrite wrote, or else in the caller's text
	first bool // it opens the caller's text
}

func (p piece) slice(start, end int) piece {
	return piece{text: p.text[start:end], at: p.at + start, first: p.first && start == 0}
}

// A tokenList has a place for each id only if offsets are wanted, as that takes six times the memory.
type tokenList struct {
	ids    []int32
	places []place
}

// A place has its Span in the terms of its token's piece. Each rewrite maps that back.
type place struct {
	Span
	word int32
}

func (l tokenList) len() int { return len(l.ids) }

func (l tokenList) slice(start, end int) tokenList {
	if l.ids = l.ids[start:end]; len(l.places) > 0 {
		l.places = l.places[start:end]
	}
	return l
}

// unlimited stands for any number of tokens, and leaves room for sums.
const unlimited = math.MaxInt / 32

const (
	// lookAhead is how many tokens must lie between those that are wanted and a
	// cut in the text, so that the cut has no effect on them.
	lookAhead = 512
	// minWindow is the fewest bytes that are read of a long text or word.
	minWindow = 128 << 10
)

// An encoder holds the result and the scratch space for one text.
type encoder struct {
	vocab   *vocabulary
	line    pipeline
	literal bool
	quoted  bool
	offsets bool
	fromEnd bool // the last tokens are wanted, not the first
	enough  int

	tokens  tokenList
	dropped int // tokens before those, which fromEnd made needless
	words   int32
	err     error

	size     int       // of the caller's text
	deadline time.Time // for regular expressions, set by the first

	word    word
	lattice []path
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// newEncoder returns an encoder that may stop once it has the wanted number of tokens.
func (t *Tokenizer) newEncoder(opts Options, wanted int) *encoder {
	e := encoders.Get().(*encoder)
	*e = encoder{
		vocab: t.vocab, line: t.pipeline, enough: wanted + lookAhead,
		literal: opts.Literal || t.literal && !opts.Quoted, quoted: opts.Quoted, offsets: opts.Offsets, fromEnd: opts.Truncate && t.truncateLeft,
		tokens: e.tokens.slice(0, 0), word: e.word, lattice: e.lattice,
	}
	return e
}

func (e *encoder) release() {
	const maxKept = 1 << 14
	if max(cap(e.tokens.ids), cap(e.word.symbols), cap(e.lattice)) <= maxKept {
		e.vocab, e.line = nil, nil
		encoders.Put(e)
	}
}

func (e *encoder) encode(text string) error {
	if err := checkUTF8(text); err != nil {
		return err
	}
	e.size = len(text)
	e.readEnough(piece{text: text, first: true}, func(e *encoder, p piece) { e.line.run(e, p) })
	return e.err
}

// readEnough calls read on as little of p as gives enough tokens. The window
// grows fast, so that a text with few tokens is not read much more than once.
func (e *encoder) readEnough(p piece, read func(*encoder, piece)) {
	before, words := e.count(), e.words
	for window := minWindow + 4*e.enough; window < len(p.text)/2; window = 8 * min(window, len(p.text)/8) {
		if e.fromEnd {
			read(e, p.slice(charStart(p.text, len(p.text)-window), len(p.text)))
		} else {
			read(e, p.slice(0, charStart(p.text, window)))
		}
		if e.done() || e.count()-before >= e.enough {
			return
		}
		e.tokens, e.words = e.tokens.slice(0, before-e.dropped), words
	}
	read(e, p)
}

// A model appends the tokens of one word.
type model func(e *encoder, word piece)

func (m model) stage(e *encoder, p piece, _ pipeline) {
	e.readEnough(p, m)
	e.endWord()
}

func (e *encoder) endWord() {
	e.words++
	if surplus := e.tokens.len() - e.enough; e.fromEnd && surplus > e.enough {
		kept := e.tokens.slice(surplus, e.tokens.len())
		e.tokens = tokenList{append(e.tokens.ids[:0], kept.ids...), append(e.tokens.places[:0], kept.places...)}
		e.dropped += surplus
	}
}

// emit appends a token for some bytes of p, widened to whole characters.
func (e *encoder) emit(id int32, p piece, start, end int) {
	if e.offsets {
		start = charStart(p.text, start)
		for end < len(p.text) && !utf8.RuneStart(p.text[end]) {
			end++
		}
		e.tokens.places = append(e.tokens.places, place{Span{p.at + start, p.at + end}, e.words})
	}
	e.tokens.ids = append(e.tokens.ids, id)
}

func (e *encoder) count() int { return e.dropped + e.tokens.len() }

// since returns the places of the tokens that came after the count was n.
func (e *encoder) since(n int) []place { return e.tokens.places[max(0, n-e.dropped):] }

func (e *encoder) done() bool { return e.err != nil || e.tokens.len() >= e.enough && !e.fromEnd }

// allows reports whether the model may give the token id, which is noID for
// none. Its own vocabulary can spell special tokens too.
func (e *encoder) allows(id int32) bool {
	return id != noID && (!e.literal && !e.quoted || !e.vocab.special[id])
}

// charStart moves an offset back to the start of its character.
func charStart(text string, at int) int {
	for !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}

func charLength(text string) int {
	_, size := utf8.DecodeRuneInString(text)
	return size
}
