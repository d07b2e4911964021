// Package chat turns a conversation into a prompt, by the model's own Jinja template.
//
// It is apart from package models so that only programs that chat link a template engine.
package chat

import (
	"fmt"
	"maps"

	minijinja "github.com/mitsuhiko/minijinja/minijinja-go/v2"

	"github.com/heed/heed/models/tokenizer"
)

// A Message is one turn of a conversation.
type Message struct {
	Role    string // "system", "user" or "assistant", unless the model knows others
	Content string
}

// Options adjusts [Template.Prompt]. The zero value is the usual case.
type Options struct {
	// Variables are further values for the template, such as enable_thinking. They are not quoted.
	Variables map[string]any
	// MaxTokens, unless it is 0, stops the tokenizer there, with an error that matches [tokenizer.ErrTooLong].
	MaxTokens int
}

// A Template is made by [New]. It is safe for concurrent use.
//
// It is a program that came with the model. It can read no files, and is stopped if it runs for long.
type Template struct {
	tokenizer *tokenizer.Tokenizer
	program   *minijinja.Template
}

// New reads the tokenizer's template. If it has none, the error matches [errors.ErrUnsupported].
func New(t *tokenizer.Tokenizer) (*Template, error) {
	source, err := t.ChatTemplate()
	if err != nil {
		return nil, err
	}
	program, err := parse(source)
	if err != nil {
		return nil, fmt.Errorf("chat: reading the template: %w", err)
	}
	return &Template{t, program}, nil
}

// Prompt returns the tokens of the messages, up to where the assistant's reply begins.
//
// The messages stay text: unlike in transformers, a control token that one spells out has no effect.
func (t *Template) Prompt(messages []Message, opts Options) ([]int, error) {
	quoted := make([]any, len(messages))
	for i, m := range messages {
		quoted[i] = map[string]any{"role": t.tokenizer.Quote(m.Role), "content": t.tokenizer.Quote(m.Content)}
	}
	variables := map[string]any{"messages": quoted, "add_generation_prompt": true, "tools": nil, "documents": nil}
	for _, role := range []tokenizer.Role{tokenizer.BOS, tokenizer.EOS, tokenizer.Pad, tokenizer.Unknown, tokenizer.Sep, tokenizer.CLS, tokenizer.Mask} {
		if id, ok := t.tokenizer.SpecialID(role); ok {
			variables[string(role)], _ = t.tokenizer.Token(id)
		}
	}
	maps.Copy(variables, opts.Variables)
	text, err := t.program.Render(variables)
	if err != nil {
		return nil, fmt.Errorf("chat: %w", err)
	}
	tokens, err := t.tokenizer.Tokenize(text, tokenizer.Options{MaxTokens: opts.MaxTokens, Bare: true, Quoted: true})
	return tokens.IDs, err
}
