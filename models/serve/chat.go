package serve

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/heed/heed/models"
	"github.com/heed/heed/models/chat"
	"github.com/heed/heed/models/grammar"
	"github.com/heed/heed/models/tokenizer"
)

const maxTools = 128

// A conversation is the settings that only a chat has.
type conversation struct {
	messages, tools, toolChoice, documents json.RawMessage
	variables                              map[string]json.RawMessage
	effort                                 string
	parallel                               bool
}

func (h *Handler) chat(w http.ResponseWriter, r *http.Request) error {
	s := settings{alternativesKey: "top_logprobs"}
	var newLimit *int
	c, targets := conversation{parallel: true, variables: map[string]json.RawMessage{}}, s.targets()
	maps.Copy(targets, object{
		"messages": &c.messages, "tools": &c.tools, "tool_choice": &c.toolChoice, "parallel_tool_calls": &c.parallel, "documents": &c.documents,
		"chat_template_kwargs": &c.variables, "reasoning_effort": &c.effort,
		"max_completion_tokens": &newLimit, "logprobs": &s.logProbs, s.alternativesKey: &s.alternatives,
	})
	if err := decode(w, r, targets); err != nil {
		return err
	}
	s.maxTokens = cmp.Or(newLimit, s.maxTokens)
	g, err := h.newGeneration(&s)
	if err != nil {
		return err
	}
	reply, err := c.replyOptions()
	if err != nil {
		return err
	}
	prompt, err := c.prompt(g.model)
	if err != nil {
		return err
	}
	if reply.Format, err = h.grammarOf(&s); err != nil {
		return err
	}
	expected, err := g.model.template.Expect(prompt, reply)
	if err != nil {
		return err
	}
	words, _ := g.model.Tokenizer()
	g.prompts, g.writing = []models.Input{models.IDs(prompt)}, expected.Writing(g.writing)
	g.idPrefix, g.wholeName, g.chunkName = "chatcmpl-", "chat.completion", "chat.completion.chunk"
	g.newChoice = func() choice { return &message{words: words, reader: expected.NewReader()} }
	return h.respond(w, r, g)
}

func (c *conversation) replyOptions() (opts chat.ReplyOptions, err error) {
	var tools []struct {
		Type     string
		Function struct {
			chat.Tool
			Strict bool
		}
	}
	if c.tools != nil {
		err = decodeSetting("tools", c.tools, &tools)
	}
	if len(tools) > maxTools || len(c.tools) > grammar.MaxSchemaBytes {
		err = invalid("tools", "may have up to %d functions and %d bytes", maxTools, grammar.MaxSchemaBytes)
	}
	choice := gjson.ParseBytes(c.toolChoice)
	named := choice.Get("function.name").Str
	opts.Required, opts.Single = choice.Str == "required" || named != "", !c.parallel || named != ""
	for _, tool := range tools {
		if tool.Type != "function" {
			return opts, invalid("tools", "must all have the type function")
		}
		if string(tool.Function.Parameters) == "null" {
			tool.Function.Parameters = nil
		}
		if choice.Str != "none" && (named == "" || named == tool.Function.Name) {
			opts.Tools, opts.Strict = append(opts.Tools, tool.Function.Tool), opts.Strict || tool.Function.Strict
		}
	}
	if opts.Tools == nil {
		c.tools = nil
	}
	if opts.Required && opts.Tools == nil || !opts.Required && choice.Exists() && !slices.Contains([]string{"auto", "none"}, choice.Str) {
		err = cmp.Or(err, invalid("tool_choice", "must be none, auto or, with tools, required or one of the functions"))
	}
	return opts, err
}

func (c *conversation) prompt(m *served) ([]int, error) {
	if m.templateErr != nil {
		return nil, m.templateErr
	}
	words, _ := m.Tokenizer()
	switch source, _ := words.ChatTemplate(); {
	case c.effort == "":
	case strings.Contains(source, "reasoning_effort"):
		c.variables["reasoning_effort"], _ = json.Marshal(c.effort)
	case c.effort == "none" && strings.Contains(source, "enable_thinking"):
		c.variables["enable_thinking"] = []byte("false")
	default:
		return nil, invalid("reasoning_effort", "%.80q is not supported by this model's template", c.effort)
	}
	request, err := json.Marshal(object{"messages": c.messages, "tools": c.tools, "documents": c.documents, "chat_template_kwargs": c.variables})
	if err != nil {
		return nil, err
	}
	return m.template.PromptJSON(request, chat.Options{MaxTokens: m.MaxTokens()})
}

type message struct {
	words  *tokenizer.Tokenizer
	reader *chat.Reader

	content, reasoning strings.Builder
	calls              []chat.ToolCall
	scored             []models.Token
	last               models.Token
	begun              bool
}

func (m *message) add(token models.Token) {
	added := m.reader.Add(token)
	m.content.WriteString(added.Content)
	m.reasoning.WriteString(added.Reasoning)
	if m.calls, m.last = added.ToolCalls, token; token.LogProbs != nil && token.Ending != models.EndToken {
		m.scored = append(m.scored, token)
	}
}

func (m *message) take(chunk bool) object {
	body, reason := object{}, finishReason(m.last.Ending)
	if !m.begun {
		body["role"], body["content"], m.begun = "assistant", "", true
	}
	var calls []object
	for i, call := range m.calls {
		calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": string(call.Arguments)}})
		if body["tool_calls"], body["content"] = calls, nil; chunk {
			calls[i]["index"] = i
		}
	}
	if calls != nil && reason == "stop" {
		reason = "tool_calls"
	}
	for key, text := range map[string]*strings.Builder{"content": &m.content, "reasoning_content": &m.reasoning} {
		if text.Len() > 0 {
			body[key] = text.String()
		}
		text.Reset()
	}
	if len(body) == 0 && reason == nil && m.last.LogProbs == nil {
		return nil
	}
	return object{map[bool]string{true: "delta", false: "message"}[chunk]: body, "finish_reason": reason, "logprobs": m.takeLogProbs()}
}

func (m *message) takeLogProbs() any {
	if m.last.LogProbs == nil {
		return nil
	}
	describe := func(id int, logProb float32) object {
		text, bytes := m.words.Bytes(id), []int{}
		for i := range len(text) {
			bytes = append(bytes, int(text[i]))
		}
		return object{"token": spelling(text), "logprob": finite(logProb), "bytes": bytes}
	}
	content := []object{}
	for _, token := range m.scored {
		own, top := describe(token.ID, token.LogProbs.LogProb), []object{}
		for _, other := range token.LogProbs.Top {
			top = append(top, describe(other.ID, other.LogProb))
		}
		own["top_logprobs"], content = top, append(content, own)
	}
	m.scored = m.scored[:0]
	return object{"content": content, "refusal": nil}
}
