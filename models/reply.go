package models

import (
	"strings"

	"github.com/heed/heed/models/tokenizer"
)

// A Token is one step of a reply.
type Token struct {
	ID int
	// Text is what can be shown of the reply since the token before, in whole characters. What may
	// turn out to begin a stop string is held back. Without a tokenizer it is empty.
	Text   string
	Ending Ending
}

// An Ending says why a token is the last of its reply.
type Ending int

// The endings.
const (
	NotEnded     Ending = iota
	EndToken            // it is an end token
	EndString           // it completes a stop string
	EndMaxNew           // the reply has as many tokens as it may
	EndPositions        // the text fills the model's positions
)

// A reply turns new tokens into text.
type reply struct {
	tokens int
	text   *tokenizer.Stream // nil without a tokenizer
	held   string
}

func (m *Model) newReply(prompt []int) (r reply) {
	if t, err := m.Tokenizer(); err == nil {
		r.text = t.NewStream(tokenizer.DecodeOptions{})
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

// spell gives the token its text, and ends the reply at the first of the stop strings.
func (r *reply) spell(token *Token, stops []string) {
	if r.text == nil {
		return
	}
	text := r.held + r.piece(token.ID)
	if token.Ending != NotEnded {
		text += r.text.Flush()
	}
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
	token.Text, r.held = text[:shown], text[shown:]
}

// textOf returns the text of a whole reply.
func (m *Model) textOf(prompt, ids []int) string {
	r := m.newReply(prompt)
	if r.text == nil {
		return ""
	}
	var text strings.Builder
	for _, id := range ids {
		text.WriteString(r.piece(id))
	}
	return text.String() + r.text.Flush()
}
