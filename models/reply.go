package models

import (
	"slices"
	"strings"

	"github.com/heed/heed/models/tokenizer"
)

// A Token is one step of a reply.
type Token struct {
	ID int
	// Text is what can be shown of the reply since the token before, in whole characters. What may
	// turn out to begin a stop string is held back. Without a tokenizer it is empty.
	Text     string
	Ending   Ending
	LogProbs *LogProbs // if [Writing.LogProbs] is set
}

// An Ending says why a token is the last of its reply.
type Ending int

// The endings.
const (
	NotEnded      Ending = iota
	EndToken             // it is an end token
	EndString            // it completes a stop string
	EndMaxNew            // the reply has as many tokens as it may
	EndPositions         // the text fills the model's positions
	EndConstraint        // it completes what the constraint asks for
)

// A reply turns new tokens into text.
type reply struct {
	tokens    int
	tokenizer *tokenizer.Tokenizer
	text      *tokenizer.Stream // nil without a tokenizer
	held      string
	hidden    []bool // for each byte held, whether it spells a special token, which is never shown

	counts  map[int]int // of each token, for the penalties
	matcher Matcher
}

func (m *Model) newReply(prompt []int, verbatim bool) (r reply) {
	if t, err := m.Tokenizer(); err == nil {
		r.tokenizer, r.text = t.Target(), t.NewStream(tokenizer.DecodeOptions{Verbatim: verbatim})
		for _, id := range prompt {
			r.piece(id)
		}
	}
	return r
}

func (r *reply) piece(id int) string {
	text, _ := r.text.Next(id) // only a negative id is an error
	return text
}

func (r *reply) hold(text string, hidden bool) {
	r.held, r.hidden = r.held+text, append(r.hidden, slices.Repeat([]bool{hidden}, len(text))...)
}

// release returns the part of the first n bytes held that may be shown.
func (r *reply) release(n int) string {
	var shown strings.Builder
	for i, hidden := range r.hidden[:n] {
		if !hidden {
			shown.WriteByte(r.held[i])
		}
	}
	r.held, r.hidden = r.held[n:], r.hidden[n:]
	return shown.String()
}

// special returns the spelling of a special token that a stop string names. Any other is no part
// of the text, so that a stop string such as "|" is not found inside it.
func (r *reply) special(id int, stops []string) string {
	spelling, _ := r.tokenizer.Token(id)
	if slices.ContainsFunc(stops, func(stop string) bool { return strings.Contains(stop, spelling) }) && r.tokenizer.IsSpecial(id) {
		return spelling
	}
	return ""
}

// spell gives the token its text, and ends the reply at the first of the stop strings.
func (r *reply) spell(token *Token, stops []string, specials []int) {
	if r.text == nil {
		return
	}
	r.hold(r.piece(token.ID), false)
	if token.Ending != NotEnded {
		r.hold(r.text.Flush(), false)
	}
	if slices.Contains(specials, token.ID) && r.tokenizer.IsSpecial(token.ID) {
		r.hold(r.tokenizer.Bytes(token.ID), false)
	} else {
		r.hold(r.special(token.ID, stops), true)
	}
	text := r.held
	shown := len(text)
	for _, stop := range stops {
		if at := strings.Index(text, stop); at >= 0 {
			shown, token.Ending = min(shown, at), EndString
		}
	}
	for _, stop := range stops {
		for at := max(len(text)-len(stop), 0); at < shown && token.Ending == NotEnded; at++ {
			if strings.HasPrefix(stop, text[at:]) {
				shown = at
			}
		}
	}
	token.Text = r.release(shown)
}

// textOf returns the text of a whole reply.
func (m *Model) textOf(prompt, ids []int) string {
	r := m.newReply(prompt, false)
	if r.text == nil {
		return ""
	}
	var text strings.Builder
	for _, id := range ids {
		text.WriteString(r.piece(id))
	}
	return text.String() + r.text.Flush()
}
