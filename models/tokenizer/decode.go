package tokenizer

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// DecodeOptions adjusts decoding. The zero value gives text for people to read.
type DecodeOptions struct {
	// KeepSpecial writes special tokens such as <s>, which are otherwise left out.
	KeepSpecial bool
	// Verbatim keeps every space that the tokens have, which some tokenizers drop at the ends and before punctuation.
	Verbatim bool
}

// Decode returns the text of ids. It is always valid UTF-8: bytes that make no
// character become U+FFFD. An id that has no token, as in a model
// with spare rows, is the empty text. A negative id is an error.
func (t *Tokenizer) Decode(ids []int, opts DecodeOptions) (string, error) {
	var text strings.Builder
	stream := t.NewStream(opts)
	for _, id := range ids {
		part, err := stream.Next(id)
		if err != nil {
			return "", err
		}
		text.WriteString(part)
	}
	text.WriteString(stream.Flush())
	return text.String(), nil
}

// A Stream decodes one text a token at a time, and never returns part of a
// character. Joined, its results equal those of [Tokenizer.Decode]. It serves
// one goroutine at a time.
type Stream struct {
	decoder  *decoder
	opts     DecodeOptions
	started  bool // a token has been spelled
	written  bool // something other than white space has been returned
	stripped int

	// What is held back, because later tokens decide what becomes of it.
	pending string              // the first bytes of a character
	spaces  []byte              // white space that may turn out to end the text
	untidy  [len(untidy)]string // the start of each text that is to be tidied
}

// NewStream begins decoding a text. Many tokenizers drop the space that opens a
// text, so to continue a prompt, pass the prompt's ids through the stream first.
func (t *Tokenizer) NewStream(opts DecodeOptions) *Stream {
	return &Stream{decoder: &t.Target().decoder, opts: opts}
}

// Next returns the text that id completes, which may be none. A negative id is
// an error, and leaves the stream as it was.
func (s *Stream) Next(id int) (string, error) {
	if id < 0 {
		return "", fmt.Errorf("tokenizer: id %d is negative", id)
	}
	d := s.decoder
	text, ok := d.vocab.token(id)
	special := ok && d.vocab.special[int32(id)]
	if !ok || special && !s.opts.KeepSpecial {
		return "", nil
	}
	text = d.spell(id, text, !s.started && !s.opts.Verbatim)
	s.started = true
	if d.marian && special {
		text, s.started = text+" ", false
	}
	for ; s.stripped < d.stripCount && text != "" && !s.opts.Verbatim; s.stripped++ {
		if text, ok = strings.CutPrefix(text, d.strip); !ok {
			s.stripped = d.stripCount - 1
		}
	}
	text, s.pending = wholeCharacters(s.pending + text)
	return s.tidy(s.trim(text), false), nil
}

// spell turns a token into the bytes that it stands for.
func (d *decoder) spell(id int, text string, first bool) string {
	added := d.vocab.added[id]
	if added != nil && added.pattern != "" {
		text = added.pattern
	}
	if added == nil || !d.byteLevel || !added.verbatim && !d.vocab.special[int32(id)] && d.vocab.pieces.find(added.Content) != noID {
		for _, spell := range d.spellings {
			text = spell(text, first)
		}
	}
	return text
}

// Flush ends the text, and returns what was held back. That is U+FFFD if the
// last character was left unfinished.
func (s *Stream) Flush() string {
	var text string
	if s.pending != "" {
		text, s.pending = string(utf8.RuneError), ""
	}
	return s.tidy(s.trim(text), true)
}

// trim drops white space from both ends of the whole text, if the decoder does so.
func (s *Stream) trim(text string) string {
	if !s.decoder.marian || s.opts.Verbatim {
		return text
	}
	if !s.written {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
	}
	body := strings.TrimRightFunc(text, unicode.IsSpace)
	spaces := text[len(body):]
	if body != "" {
		body, s.spaces, s.written = string(s.spaces)+body, s.spaces[:0], true
	}
	s.spaces = append(s.spaces, spaces...)
	return body
}

// tidy drops the spaces before punctuation and contractions, if the decoder does so.
func (s *Stream) tidy(text string, last bool) string {
	if !s.decoder.tidy || s.opts.Verbatim {
		return text
	}
	for i, part := range untidy {
		text = s.untidy[i] + text
		unmatched := text
		for found := true; found; {
			var after string
			if _, after, found = strings.Cut(unmatched, part); found {
				unmatched = after
			}
		}
		held := len(part) - 1
		for held > 0 && (last || !strings.HasSuffix(unmatched, part[:held])) {
			held--
		}
		text, s.untidy[i] = tidy(text[:len(text)-held], part), part[:held]
	}
	return text
}

// wholeCharacters splits off a last character that more bytes could complete.
// Before it, each stray byte or abandoned character becomes one U+FFFD, which
// unlike strings.ToValidUTF8 does not depend on where tokens end.
func wholeCharacters(bytes string) (whole, unfinished string) {
	if utf8.ValidString(bytes) {
		return bytes, ""
	}
	var text strings.Builder
	for utf8.FullRuneInString(bytes) {
		r, size := utf8.DecodeRuneInString(bytes)
		for size < len(bytes) && !utf8.FullRuneInString(bytes[:size+1]) {
			size++
		}
		text.WriteRune(r)
		bytes = bytes[size:]
	}
	return text.String(), bytes
}

// Bytes returns what a token adds to a text that has begun, which may be part of a character.
// A special token gives its spelling, and an id without a token nothing.
func (t *Tokenizer) Bytes(id int) string {
	d := &t.Target().decoder
	text, ok := d.vocab.token(id)
	if !ok {
		return ""
	}
	return d.spell(id, text, false)
}
