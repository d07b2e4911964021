package chat

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/models"
	"github.com/heed/heed/models/grammar"
	"github.com/heed/heed/models/tokenizer"
)

// ReplyOptions says what a reply may be. The zero value is any answer.
type ReplyOptions struct {
	// Tools may be called. A call of any other is text.
	Tools []Tool
	// Required makes the reply a call. Strict leaves that to the model. Either holds the arguments to the tool's schema.
	Required, Strict bool
	// Single allows at most one call.
	Single bool
	// Format, if not nil, is what an answer must fit. The model may still think first.
	Format *grammar.Grammar
}

// An Expectation is how the replies to a prompt are to be written and read.
type Expectation struct {
	ReplyOptions
	tokenizer  *tokenizer.Tokenizer
	form       form
	thinking   thinking // zero if the model does not think, or is past that
	begun      bool     // the prompt ends in the thoughts
	constraint *grammar.Grammar
	digest     [sha256.Size]byte // of the prompt, for the ids of calls
}

var toolName = regexp.MustCompile(`^[\w.-]{1,64}$`)

// Expect prepares for the reply to a prompt from this template. Unless a call is required, it refuses tools
// if the template has no known form for calls, with an error that matches [errors.ErrUnsupported].
func (t *Template) Expect(prompt []int, opts ReplyOptions) (*Expectation, error) {
	source, _ := t.tokenizer.ChatTemplate()
	if len(opts.Tools) > 0 {
		source, _ = t.tokenizer.ToolTemplate()
	}
	e := &Expectation{ReplyOptions: opts, tokenizer: t.tokenizer, digest: sha256.Sum256(fmt.Append(nil, prompt))}
	var known bool
	if e.form, known = formOf(source); !known && len(opts.Tools) > 0 && !opts.Required {
		return nil, fmt.Errorf("chat: the model's template has no known form for calls, so a tool can only be required: %w", errors.ErrUnsupported)
	}
	if opts.Required && len(opts.Tools) == 0 {
		return nil, errors.New("chat: a call is required, but there are no tools")
	}
	for i, tool := range opts.Tools {
		if !toolName.MatchString(tool.Name) || toolNamed(opts.Tools, tool.Name) != i {
			return nil, fmt.Errorf("chat: tool %d is named %.80q, but needs a name of its own, of 1 to 64 letters, digits, dots, _ and -", i+1, tool.Name)
		}
	}
	const longestMarker = 32 // in tokens
	tail, err := t.tokenizer.Decode(prompt[max(len(prompt)-longestMarker, 0):], tokenizer.DecodeOptions{KeepSpecial: true})
	tail = strings.TrimRight(tail, blanks)
	if i := slices.IndexFunc(thinkings, func(th thinking) bool { return strings.Contains(source, th.sign) }); i >= 0 && !strings.HasSuffix(tail, thinkings[i].close) {
		e.thinking, e.begun = thinkings[i], strings.HasSuffix(tail, thinkings[i].open)
	}
	if err == nil && (opts.Format != nil || opts.Required || opts.Strict && len(opts.Tools) > 0) {
		e.constraint, err = e.grammar()
	}
	if err != nil {
		return nil, fmt.Errorf("chat: %w", err)
	}
	return e, nil
}

// Writing returns w with the constraint, and with the special tokens that a [Reader] must be shown.
func (e *Expectation) Writing(w models.Writing) models.Writing {
	if e.constraint != nil {
		w.Constraint = e.constraint
	}
	texts := append([]string{e.thinking.open, e.thinking.close}, e.form.dropped...)
	if len(e.Tools) > 0 {
		texts = slices.Concat(texts, e.form.opens, e.form.filler, []string{e.form.call, "[CALL_ID]"})
	}
	w.Shown = slices.Clip(w.Shown)
	for _, marker := range markerPattern.FindAllString(strings.Join(texts, " "), -1) {
		if id, ok := e.special(marker); ok {
			w.Shown = append(w.Shown, id)
		}
	}
	return w
}

func (e *Expectation) special(marker string) (int, bool) {
	id, ok := e.tokenizer.ID(marker)
	return id, ok && e.tokenizer.IsSpecial(id)
}

// fill returns the grammar of a text, with special tokens for the markers that have them, and parts for the places that vary.
func (e *Expectation) fill(text string, parts map[string]*grammar.Grammar) *grammar.Grammar {
	var all []*grammar.Grammar
	done := 0
	for _, at := range markerPattern.FindAllStringIndex(text, -1) {
		part := parts[text[at[0]:at[1]]]
		if id, ok := e.special(text[at[0]:at[1]]); ok {
			part = grammar.Token(id)
		}
		if part != nil {
			all, done = append(all, grammar.Literal(text[done:at[0]]), part), at[1]
		}
	}
	return grammar.Sequence(append(all, grammar.Literal(text[done:]))...)
}

func (e *Expectation) marked(text string) *grammar.Grammar { return e.fill(text, nil) }

func mustRegexp(pattern string) *grammar.Grammar {
	g, err := grammar.Regexp(pattern)
	if err != nil {
		panic(err)
	}
	return g
}

var (
	callID   = mustRegexp(`[a-zA-Z0-9]{1,9}`)
	notACall = mustRegexp(`\s?[^{\s](?s:.*)`)
	anyText  = mustRegexp(`(?s:.*)`)
	newLines = mustRegexp(`\n{0,2}`)
)

func (e *Expectation) grammar() (*grammar.Grammar, error) {
	calls, err := e.calls()
	reply := calls
	switch answer := e.marked(e.form.answer); {
	case e.Required:
	case e.Format != nil:
		reply = grammar.Either(calls, grammar.Sequence(answer, e.Format))
	case e.form.opens == nil:
		reply = grammar.Either(calls, notACall)
	case e.form.answer != "":
		reply = grammar.Either(calls, grammar.Sequence(answer, anyText))
	default:
		reply = grammar.Sequence(grammar.Without(e.form.opens[0]), grammar.Optional(calls))
	}
	if e.thinking.close == "" {
		return reply, err
	}
	thoughts := grammar.Sequence(grammar.Without(e.thinking.close), e.marked(e.thinking.close+e.form.thought), newLines)
	if !e.begun {
		thoughts = grammar.Optional(grammar.Sequence(e.marked(e.thinking.open), thoughts))
	}
	return grammar.Sequence(thoughts, reply), err
}

func (e *Expectation) calls() (*grammar.Grammar, error) {
	var choices []*grammar.Grammar
	for _, tool := range e.Tools {
		var notation *grammar.Notation
		if e.form.notation != nil {
			notation = new(e.form.notation(e.marked))
		}
		arguments, err := grammar.Arguments([]byte(cmp.Or(string(tool.Parameters), `{"additionalProperties": false}`)), notation)
		if err != nil {
			return nil, fmt.Errorf("the tool %s: %w", tool.Name, err)
		}
		choices = append(choices, e.fill(e.form.call, map[string]*grammar.Grammar{"NAME": grammar.Literal(tool.Name), "ARGS": arguments, "IDENT": callID}))
	}
	if choices == nil {
		return grammar.Either(), nil
	}
	calls := grammar.Either(choices...)
	if !e.Single && !e.form.single {
		calls = grammar.Sequence(calls, grammar.Repeat(grammar.Sequence(e.marked(e.form.between), calls)))
	}
	return grammar.Sequence(e.marked(e.form.before), calls, e.marked(e.form.after)), nil
}
