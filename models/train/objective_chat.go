package train

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/heed/heed/models/chat"
	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/tokenizer"
	"github.com/heed/heed/models/train/data"
)

// conversations has a decoder predict the assistant's replies, as its template writes them.
type conversations struct{}

var (
	messagesColumn = data.Column{Role: "messages", Names: strings.Fields("messages conversations conversation"), Nested: true}
	systemColumn   = data.Column{Role: "system", Names: []string{"system", "systemprompt"}, Optional: true}
)

// templateDay is what a template is told, so that a run resumes on another day.
var templateDay = time.Date(2025, time.January, 1, 12, 0, 0, 0, time.UTC)

func (conversations) Spec() Spec {
	tools := data.Column{Role: "tools", Names: []string{"tools"}, Optional: true, Nested: true}
	settings := data.Column{Role: "settings", Names: []string{"chattemplatekwargs"}, Optional: true, Nested: true}
	return Spec{Name: Chat, Columns: []data.Column{messagesColumn, tools, settings, systemColumn}, UsualLength: 4096, UsualHeldOut: usualHeldOut}
}

func (conversations) Loss(p *Pass) { p.AddLabelLoss() }

// A conversation is a request in OpenAI's form.
type conversation struct {
	Messages []json.RawMessage `json:"messages"`
	Tools    json.RawMessage   `json:"tools,omitempty"`
	Settings json.RawMessage   `json:"chat_template_kwargs,omitempty"`
	replies  []int             // the messages to learn
}

const assistant = "assistant"

func (c *conversation) say(role, content string) {
	message, _ := json.Marshal(map[string]string{"role": role, "content": content}) // strings cannot fail
	if role == assistant {
		c.replies = append(c.replies, len(c.Messages))
	}
	c.Messages = append(c.Messages, message)
}

// add reads a list of messages, in OpenAI's form or ShareGPT's. A reply with a weight of 0 is not learned.
func (c *conversation) add(list string) error {
	var messages []json.RawMessage
	var fields []struct {
		Role, From string
		Value      *string
		Weight     *float64
		Content    any
		ToolCalls  any `json:"tool_calls"`
	}
	if cmp.Or(json.Unmarshal([]byte(list), &messages), json.Unmarshal([]byte(list), &fields)) != nil || len(messages) == 0 {
		return errors.New(`its messages must be a JSON list, such as [{"role": "user", "content": "Hello"}, …]`)
	}
	for i, f := range fields {
		before := len(c.replies)
		switch {
		case f.Role == "" && f.From == "":
			return fmt.Errorf("message %d has no role", i+1)
		case f.Role == "" && f.Value == nil:
			return fmt.Errorf(`message %d has "from", but no "value"`, i+1)
		case f.Role != "" && f.Content == nil && f.ToolCalls == nil:
			return fmt.Errorf(`message %d has no "content"`, i+1)
		case f.Role == "":
			c.say(cmp.Or(map[string]string{"human": "user", "gpt": assistant}[f.From], f.From), *f.Value)
		case f.Role == assistant || f.Role == "model":
			c.replies = append(c.replies, len(c.Messages))
			fallthrough
		default:
			c.Messages = append(c.Messages, messages[i])
		}
		if f.Weight != nil && *f.Weight == 0 {
			c.replies = c.replies[:before]
		}
	}
	return nil
}

// messagesLike tells messages, even broken ones or as Python writes them into CSV, from a text that is other JSON.
var messagesLike = regexp.MustCompile(`(?s)^\s*\[\s*\{.*['"](role|from)['"]\s*:\s*['"](system|user|assistant|model|human|gpt)['"]`)

// addTurn reads a cell that is messages, or else the text of one.
func (c *conversation) addTurn(role, cell, text string) error {
	if messagesLike.MatchString(cell) {
		return c.add(cell)
	}
	c.say(role, text)
	return nil
}

// tokens returns those of the first messages, and then of the start of a reply if that is wanted.
func (c conversation) tokens(template *chat.Template, count int, startReply bool) ([]int, error) {
	c.Messages = c.Messages[:count]
	request, err := json.Marshal(c)
	if err != nil {
		return nil, errors.New("its tools and chat_template_kwargs must be JSON")
	}
	return template.PromptJSON(request, chat.Options{Now: templateDay, Variables: map[string]any{"add_generation_prompt": startReply}})
}

func (r *Reader) template() (*chat.Template, error) {
	switch {
	case r.IDs:
		return nil, errors.New("conversations cannot be given as ids; give a prompt and a completion")
	case r.SpecialTokens:
		return nil, errors.New("in a conversation only the template can write special tokens, so leave out -special-tokens")
	}
	return chat.New(r.Tokenizer)
}

func (conversations) Examples(r *Reader, lines []data.Row) (Corpus, error) {
	template, err := r.template()
	if err != nil {
		return Corpus{}, err
	}
	return r.EachRow(lines, func(cells []string) ([]Example, error) {
		c := conversation{Tools: json.RawMessage(cell(cells, 1)), Settings: json.RawMessage(cell(cells, 2))}
		if system := cell(cells, 3); system != "" {
			c.say("system", system)
		}
		if err := c.add(cells[0]); err != nil {
			return nil, err
		}
		return r.replies(template, c)
	})
}

// cell returns "" for an optional one that is absent.
func cell(cells []string, i int) string {
	if i >= len(cells) || strings.TrimSpace(cells[i]) == "" {
		return ""
	}
	return cells[i]
}

// A reply is a text that is learned where its labels, which are not yet shifted, say so.
type reply struct{ ids, labels []int }

// learn makes ids the text, and has those from start on learned.
func (t *reply) learn(ids []int, start int) {
	kept := t.labels[:min(len(t.labels), start)]
	t.ids, t.labels = ids, slices.Concat(kept, slices.Repeat([]int{Ignored}, start-len(kept)), ids[start:])
}

// replies finds each as what it adds to its prompt. They share an example unless the template rewrites
// what came before, as by dropping earlier thoughts.
func (r *Reader) replies(template *chat.Template, c conversation) ([]Example, error) {
	if len(c.replies) == 0 || c.replies[0] == 0 && len(c.replies) == 1 {
		return nil, errors.New("it has no reply of the assistant to learn")
	}
	var texts []reply
	for _, at := range c.replies {
		if at == 0 {
			continue // a greeting has no prompt
		}
		prompt, err := c.tokens(template, at, true)
		whole, unread := c.tokens(template, at+1, false)
		start := decoder.Common(prompt, whole)
		if err = cmp.Or(err, unread); err == nil && start < len(prompt) {
			var before []int
			if before, err = c.tokens(template, at, false); err == nil && start+1 < decoder.Common(prompt, before) {
				err = fmt.Errorf("the template writes the messages before number %d otherwise once that follows, so its reply cannot be found", at+1)
			}
		}
		if err != nil {
			return nil, err
		}
		if n := len(texts); n == 0 || decoder.Common(texts[n-1].ids, whole) < len(texts[n-1].ids) {
			texts = append(texts, reply{})
		}
		if texts[len(texts)-1].learn(whole, start); len(whole) > r.Length+1 {
			break
		}
	}
	return r.examplesOf(texts...), nil
}

// examplesOf cuts each text at the plan's Length, and leaves out those that then have nothing to learn.
func (r *Reader) examplesOf(texts ...reply) (examples []Example) {
	for _, t := range texts {
		end := min(len(t.ids), r.Length+1)
		if end < len(t.ids) {
			r.cut++
		}
		if end > 1 && slices.Max(t.labels[1:end]) != Ignored {
			examples = append(examples, Example{IDs: t.ids[:end-1], Labels: t.labels[1:end]})
		} else {
			r.note("some replies begin after %d tokens, and are left out; -length can raise that", r.Length)
		}
	}
	return examples
}

// completions is conversations of one turn. Without a template, the completion follows the prompt directly.
type completions struct{ columns []data.Column }

// promptColumns are a prompt, a completion, and perhaps Alpaca's input and a system message.
func promptColumns(t *data.Table) []data.Column {
	prompt := data.Column{Role: "prompt", Names: strings.Fields("prompt instruction question query source src article document dialogue"), Nested: true}
	completion := data.Column{Role: "completion", Names: strings.Fields("completion response output answer target tgt summary highlights"), Nested: true}
	input := data.Column{Role: "input", Names: []string{"input", "context"}, Optional: true}
	if !t.Has(prompt) {
		prompt.Names, input.Names = []string{"input"}, []string{"context"}
	}
	return []data.Column{prompt, completion, input, systemColumn}
}

func promptOf(cells []string) string {
	if input := cell(cells, 2); input != "" {
		return cells[0] + "\n\n" + input
	}
	return cells[0]
}

func (o completions) Spec() Spec {
	return Spec{Name: Completion, Columns: o.columns, UsualLength: 4096, UsualHeldOut: usualHeldOut}
}

func (completions) Loss(p *Pass) { p.AddLabelLoss() }

func (completions) Examples(r *Reader, lines []data.Row) (Corpus, error) {
	if r.IDs {
		return r.EachRow(lines, r.continuation)
	}
	if _, err := r.Tokenizer.ChatTemplate(); errors.Is(err, errors.ErrUnsupported) {
		r.note("the model has no chat template, so each completion follows its prompt directly")
		return r.EachRow(lines, r.continuation)
	}
	template, err := r.template()
	if err != nil {
		return Corpus{}, err
	}
	return r.EachRow(lines, func(cells []string) ([]Example, error) {
		var c conversation
		if system := cell(cells, 3); system != "" {
			c.say("system", system)
		}
		err := c.addTurn("user", cells[0], promptOf(cells))
		c.replies = nil
		if err = cmp.Or(err, c.addTurn(assistant, cells[1], cells[1])); err != nil {
			return nil, err
		}
		return r.replies(template, c)
	})
}

func (r *Reader) continuation(cells []string) ([]Example, error) {
	if slices.ContainsFunc(cells[:2], messagesLike.MatchString) || cell(cells, 3) != "" {
		return nil, errors.New("it has messages, which need a model with a chat template")
	}
	prompt, err := r.ids(promptOf(cells), r.Tokenizer, tokenizer.Options{})
	var whole []int
	var unread error
	if r.IDs {
		whole, unread = r.Text(cells[1])
		whole = slices.Concat(prompt, whole)
	} else {
		whole, unread = r.Text(promptOf(cells) + cells[1])
	}
	var text reply
	text.learn(whole, decoder.Common(prompt, whole))
	return r.examplesOf(text), cmp.Or(err, unread)
}
