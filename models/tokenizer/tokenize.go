package tokenizer

import (
	"errors"
	"fmt"
	"unicode/utf8"
)

// ErrTooLong means that a text has more tokens than [Options.MaxTokens].
var ErrTooLong = errors.New("text is too long")

// Options adjusts [Tokenizer.Tokenize]. The zero value gives the ids of
// [Tokenizer.Encode].
type Options struct {
	// MaxTokens limits the result, special tokens included, and with it the
	// work that a long text takes. 0 means no limit.
	MaxTokens int
	// Truncate cuts a text down to MaxTokens, instead of failing with
	// [ErrTooLong]. The end is cut unless the tokenizer's truncation_side is
	// "left". Of a pair, the longer text is cut first.
	Truncate bool
	// Bare puts no tokens around the text.
	Bare bool
	// Literal keeps special tokens that are spelled in the text as plain text,
	// so that what users write cannot steer the model.
	Literal bool
	// Quoted is for a text that has parts from [Tokenizer.Quote].
	Quoted bool
	// Offsets fills [Encoding.Offsets] and [Encoding.Words].
	Offsets bool
}

// A Span is the bytes text[Start:End]. It holds whole characters.
type Span struct{ Start, End int }

// An Encoding is a tokenized text or pair. Its slices have an element for each token.
type Encoding struct {
	IDs []int
	// Types holds the token type ids, which tell BERT the texts of a pair
	// apart. They are all 0 for a model that takes none.
	Types []int
	// Special marks the tokens that were put around the texts.
	Special []bool
	// Offsets says where each token is in its own text. Tokens that share a
	// character overlap, and those that Special marks have the zero Span.
	Offsets []Span
	// Words numbers the words of each text from 0, as the tokenizer cuts them.
	// Tokens that Special marks have -1.
	Words []int
	// Truncated reports whether tokens were left out.
	Truncated bool
}

// Tokenize is like [Tokenizer.Encode], with options and a fuller result.
func (t *Tokenizer) Tokenize(text string, opts Options) (Encoding, error) {
	return t.tokenize(t.frame.single, opts, text)
}

// TokenizePair is like [Tokenizer.Tokenize] for two texts that the model reads together.
func (t *Tokenizer) TokenizePair(first, second string, opts Options) (Encoding, error) {
	return t.tokenize(t.frame.pair, opts, first, second)
}

func (t *Tokenizer) tokenize(layout template, opts Options, texts ...string) (Encoding, error) {
	around := len(layout) - len(texts)
	if opts.Bare {
		around = 0
	}
	room := unlimited
	if opts.MaxTokens < 0 {
		return Encoding{}, fmt.Errorf("tokenizer: MaxTokens is %d, below 0", opts.MaxTokens)
	} else if opts.MaxTokens > 0 {
		room = min(opts.MaxTokens-around, unlimited)
	}
	if room < 0 {
		return Encoding{}, fmt.Errorf("tokenizer: %w: the special tokens alone are over the limit of %d", ErrTooLong, opts.MaxTokens)
	}

	var parts [2]tokenList
	for i, text := range texts {
		e := t.newEncoder(opts, room+1)
		defer e.release()
		if err := e.encode(text); err != nil && len(texts) > 1 {
			return Encoding{}, fmt.Errorf("tokenizer: text %d of the pair: %w", i+1, err)
		} else if err != nil {
			return Encoding{}, fmt.Errorf("tokenizer: %w", err)
		}
		parts[i] = e.tokens
	}

	truncated := parts[0].len()+parts[1].len() > room
	if truncated && !opts.Truncate {
		return Encoding{}, fmt.Errorf("tokenizer: %w: over the limit of %d tokens", ErrTooLong, opts.MaxTokens)
	} else if truncated {
		firstIsLonger := parts[0].len() > parts[1].len()
		if min(parts[0].len(), parts[1].len()) > room && room%2 == 1 {
			firstIsLonger = t.hasMoreTokens(texts[0], texts[1], opts) // neither was read to its end
		}
		parts = t.truncate(parts, room, firstIsLonger)
	}
	if opts.Offsets && t.frame.trimsOffsets {
		for i, text := range texts {
			t.trimOffsets(parts[i], text)
		}
	}
	result := t.assemble(layout, parts, opts)
	result.Truncated = truncated
	return result, nil
}

// truncate gives the shorter part up to half of the room, and the longer the rest.
func (t *Tokenizer) truncate(parts [2]tokenList, room int, firstIsLonger bool) [2]tokenList {
	shorter, longer := 0, 1
	if firstIsLonger {
		shorter, longer = 1, 0
	}
	var keep [2]int
	keep[shorter] = min(parts[shorter].len(), room/2)
	keep[longer] = room - keep[shorter]
	for i, part := range parts {
		if t.truncateLeft {
			parts[i] = part.slice(part.len()-keep[i], part.len())
		} else {
			parts[i] = part.slice(0, keep[i])
		}
	}
	return parts
}

// maxCompared bounds the tokens that are counted to find the longer text of a
// pair, which only decides who gets the odd token.
const maxCompared = 1 << 15

func (t *Tokenizer) hasMoreTokens(first, second string, opts Options) bool {
	count := func(text string) int {
		e := t.newEncoder(Options{Literal: opts.Literal}, maxCompared)
		defer e.release()
		_ = e.encode(text) // a fault in the part that is cut off does not matter
		return min(e.count(), maxCompared)
	}
	a, b := count(first), count(second)
	return a > b || a == maxCompared && b == maxCompared && len(first) > len(second)
}

func (t *Tokenizer) assemble(layout template, parts [2]tokenList, opts Options) Encoding {
	n := len(layout) + parts[0].len() + parts[1].len()
	e := Encoding{IDs: make([]int, 0, n), Types: make([]int, 0, n), Special: make([]bool, 0, n)}
	if opts.Offsets {
		e.Offsets, e.Words = make([]Span, 0, n), make([]int, 0, n)
	}
	for _, slot := range layout {
		var tokens tokenList
		if slot.text != noText {
			tokens = parts[slot.text]
		} else if !opts.Bare {
			tokens = tokenList{[]int32{int32(slot.id)}, []place{{word: -1}}}
		}
		if !t.typed {
			slot.typeID = 0
		}
		for i, id := range tokens.ids {
			e.IDs = append(e.IDs, int(id))
			e.Types = append(e.Types, slot.typeID)
			e.Special = append(e.Special, slot.text == noText)
			if opts.Offsets {
				e.Offsets, e.Words = append(e.Offsets, tokens.places[i].Span), append(e.Words, int(tokens.places[i].word))
			}
		}
	}
	return e
}

func checkUTF8(text string) error {
	if utf8.ValidString(text) {
		return nil
	}
	for i := 0; ; {
		r, size := utf8.DecodeRuneInString(text[i:])
		if r == utf8.RuneError && size == 1 {
			return fmt.Errorf("text is not valid UTF-8: byte 0x%02X at offset %d", text[i], i)
		}
		i += size
	}
}
