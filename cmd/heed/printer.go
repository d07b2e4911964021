package main

import (
	"cmp"
	"io"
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

// printReply advances a stream to the end of a reply, which it prints as a line and returns.
func (p *tokenPrinter) printReply(cache *models.Cache, stream *models.Stream, opts models.Options) (reply []models.Token, err error) {
	for p.err == nil && (reply == nil || reply[len(reply)-1].Ending == models.NotEnded) {
		tokens, err := cache.Step([]*models.Stream{stream}, opts)
		if err != nil {
			return nil, cmp.Or(err, p.finish())
		}
		p.print(tokens[0])
		reply = append(reply, tokens[0])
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
