// Package chat turns a conversation into a prompt, by the model's own Jinja template.
package chat

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/heed/heed/models/internal/jinja"
	"github.com/heed/heed/models/internal/prompt"
	"github.com/heed/heed/models/tokenizer"
)

// Options adjusts [Template.Prompt]. The zero value is the usual case.
type Options struct {
	// Tools are the functions that the assistant may call.
	Tools []Tool
	// Variables are further values for the template, such as enable_thinking, which it sees in their
	// JSON form. They count as the template's own text, so they may spell control tokens.
	Variables map[string]any
	// Now is the time that a template tells the model. Left at zero, it is the present.
	Now time.Time
	// MaxTokens, unless it is 0, stops the tokenizer there, with an error that matches [tokenizer.ErrTooLong].
	MaxTokens int
}

// A Template is made by [New]. It is safe for concurrent use.
//
// It is a program that came with the model. It can read no files, and its time and memory are bounded.
type Template struct {
	tokenizer        *tokenizer.Tokenizer
	plain, withTools program
}

// A program is one of a model's templates, or the reason why it cannot be run.
type program struct {
	*jinja.Template
	err error
}

func compile(source string, err error) program {
	if err != nil {
		return program{err: err}
	}
	template, err := jinja.Parse(source)
	if err != nil {
		err = fmt.Errorf("chat: reading the template: %w", err)
	}
	return program{template, err}
}

// New reads the tokenizer's template. If it has none, the error matches [errors.ErrUnsupported].
func New(t *tokenizer.Tokenizer) (*Template, error) {
	template := &Template{t, compile(t.ChatTemplate()), compile(t.ToolTemplate())}
	if template.plain.err != nil && template.withTools.err != nil {
		return nil, template.plain.err
	}
	return template, nil
}

// Prompt returns the tokens of the messages, up to where the assistant's reply begins.
//
// Messages, tools and calls stay text: unlike in transformers, a control token that they spell out has no effect.
func (t *Template) Prompt(messages []Message, opts Options) ([]int, error) {
	r, err := newRequest(messages)
	if err != nil {
		return nil, fmt.Errorf("chat: %w", err)
	}
	return t.prompt(r, opts)
}

// PromptJSON is like [Template.Prompt] for a request in OpenAI's form: {"messages": […], "tools": […]}.
// It may also have documents and chat_template_kwargs; other keys are ignored.
// The template sees every key of a message or a tool, in the order written.
func (t *Template) PromptJSON(request []byte, opts Options) ([]int, error) {
	r, err := parseRequest(request)
	if err != nil {
		return nil, fmt.Errorf("chat: %w", err)
	}
	return t.prompt(r, opts)
}

func (t *Template) prompt(r request, opts Options) ([]int, error) {
	variables, err := t.variables(r, opts)
	if err != nil {
		return nil, fmt.Errorf("chat: %w", err)
	}
	p, now := t.plain, cmp.Or(opts.Now, time.Now())
	if tools, _ := variables.Get("tools"); tools != nil {
		p = t.withTools
	}
	if p.err != nil {
		return nil, p.err
	}
	text, err := render(r, func(messages *jinja.List) (jinja.Text, error) {
		variables.Set("messages", messages)
		return p.Render(variables, now)
	})
	if err != nil {
		return nil, fmt.Errorf("chat: running the template: %w", err)
	}
	return prompt.Tokens(t.tokenizer, text, opts.MaxTokens)
}

// variables returns all that transformers gives a template, but the messages.
func (t *Template) variables(r request, opts Options) (*jinja.Dict, error) {
	variables := prompt.Variables(t.tokenizer, true)
	variables.Update(r.variables, nil)
	if len(opts.Tools) > 0 {
		if tools, _ := variables.Get("tools"); tools != nil {
			return nil, errors.New("there are tools both in the request and in the option Tools")
		}
		tools, err := describeTools(opts.Tools)
		if err != nil {
			return nil, err
		}
		variables.Set("tools", tools)
	}
	for name, value := range opts.Variables {
		converted, err := fromGo(value)
		if err != nil {
			return nil, fmt.Errorf("the variable %.80q: %w", name, err)
		}
		variables.Set(name, converted)
	}
	return variables, nil
}

// render gives a template the messages in a form that it understands. OpenAI's form allows a message
// without content, on which many templates fail, and lists of parts, which many print as Python's lists.
func render(r request, run func(messages *jinja.List) (jinja.Text, error)) (jinja.Text, error) {
	text, err := run(r.view(asString))
	if err != nil && !errors.Is(err, jinja.ErrLimit) {
		r = r.completed()
		text, err = run(r.view(asString))
	}
	if err != nil || !r.hasParts() {
		return text, err
	}
	if same, err := run(r.view(asOnePart)); err != nil || same.String() != text.String() {
		return text, nil // the template reads only strings
	}
	return run(r.view(asParts))
}
