package main

import (
	"cmp"
	"io"
	"iter"
	"strconv"

	"github.com/heed/heed/models"
	"github.com/heed/heed/models/tokenizer"
)

// A tokenPrinter writes each token at once, as text or as its id. It keeps the first error.
type tokenPrinter struct {
	out     io.Writer
	codec   codec
	prompt  []int // whose text goes before the first token's
	started bool
	err     error
}

func (p *tokenPrinter) write(text string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.out, text)
	}
}

func (p *tokenPrinter) print(token models.Token) {
	switch {
	case p.codec.tokenizer == nil && p.started:
		p.write(" " + strconv.Itoa(token.ID))
	case p.codec.tokenizer == nil:
		p.write(strconv.Itoa(token.ID))
	case p.started:
		p.write(token.Text)
	default:
		text := p.codec.tokenizer.NewStream(tokenizer.DecodeOptions{})
		for _, id := range p.prompt {
			piece, _ := text.Next(id) // the tokenizer gave the id
			p.write(piece)
		}
		p.write(token.Text)
	}
	p.started = true
}

// printReply prints a reply as a line, and returns it. Show gives what is printed of each token.
func (p *tokenPrinter) printReply(tokens iter.Seq2[models.Token, error], show func(models.Token) string) (reply []models.Token, err error) {
	for token, err := range tokens {
		if err != nil {
			return nil, cmp.Or(err, p.finish())
		}
		token.Text = show(token)
		if p.print(token); p.err != nil {
			break
		}
		reply = append(reply, token)
	}
	return reply, p.finish()
}

// finish ends the line, if one was begun.
func (p *tokenPrinter) finish() error {
	if p.started {
		p.write("\n")
	}
	return p.err
}
