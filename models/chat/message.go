package chat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"github.com/heed/heed/models/internal/jinja"
)

// A Message is one turn of a conversation.
type Message struct {
	Role    string // "system", "user", "assistant" or "tool", unless the model knows others
	Content string

	// Reasoning is what the assistant thought before it answered.
	Reasoning string
	// ToolCalls are the assistant's. Each is answered by a message whose role is "tool".
	ToolCalls []ToolCall
	// ToolCallID is the ID of the call that a tool's message answers.
	ToolCallID string
	// Name is that of the tool, or of whoever else speaks.
	Name string
}

// A ToolCall is the assistant's use of a [Tool].
type ToolCall struct {
	ID        string
	Name      string
	Arguments json.RawMessage // an object; if empty, {}
}

// A Tool is a function that the assistant may call.
type Tool struct {
	Name        string
	Description string
	Parameters  json.RawMessage // a JSON Schema, whose keys keep their order; if empty, it has no parameters
}

// object makes a dict from keys, each followed by its value.
func object(entries ...jinja.Value) *jinja.Dict {
	d := new(jinja.Dict)
	for i := 0; i < len(entries); i += 2 {
		d.Set(entries[i].(string), entries[i+1])
	}
	return d
}

// A converter turns the caller's strings into a template's values, and keeps the first error.
type converter struct{ err error }

func (c *converter) text(field, s string) jinja.Text {
	if !utf8.ValidString(s) {
		c.err = cmp.Or(c.err, fmt.Errorf("%s is not valid UTF-8", field))
	}
	return jinja.Foreign(s)
}

func (c *converter) optional(d *jinja.Dict, key, s string) {
	if s != "" {
		d.Set(key, c.text(key, s))
	}
}

func (c *converter) object(field string, data json.RawMessage, otherwise string) jinja.Value {
	value, err := jinja.FromJSON([]byte(cmp.Or(string(data), otherwise)), jinja.Foreign)
	if err != nil {
		c.err = cmp.Or(c.err, fmt.Errorf("%s: %w", field, err))
	} else if _, ok := value.(*jinja.Dict); !ok {
		c.err = cmp.Or(c.err, fmt.Errorf("%s must be a JSON object", field))
	}
	return value
}

func newRequest(messages []Message) (request, error) {
	list := new(jinja.List)
	for i, m := range messages {
		var c converter
		d := object("role", c.text("role", m.Role), "content", c.text("content", m.Content))
		c.optional(d, "reasoning_content", m.Reasoning)
		c.optional(d, "tool_call_id", m.ToolCallID)
		c.optional(d, "name", m.Name)
		calls := new(jinja.List)
		for _, call := range m.ToolCalls {
			entry := new(jinja.Dict)
			c.optional(entry, "id", call.ID)
			entry.Set("type", jinja.Own("function"))
			entry.Set("function", object("name", c.text("a call's name", call.Name), "arguments", c.object("a call's arguments", call.Arguments, "{}")))
			calls.Items = append(calls.Items, entry)
			d.Set("tool_calls", calls)
		}
		if c.err != nil {
			return request{}, fmt.Errorf("message %d: %w", i+1, c.err)
		}
		list.Items = append(list.Items, d)
	}
	return readRequest(object("messages", list))
}

func describeTools(tools []Tool) (*jinja.List, error) {
	list := new(jinja.List)
	for i, tool := range tools {
		var c converter
		function := object("name", c.text("name", tool.Name), "description", c.text("description", tool.Description),
			"parameters", c.object("parameters", tool.Parameters, `{"type": "object", "properties": {}}`))
		if c.err != nil {
			return nil, fmt.Errorf("tool %d: %w", i+1, c.err)
		}
		list.Items = append(list.Items, object("type", jinja.Own("function"), "function", function))
	}
	return list, nil
}

func fromGo(value any) (jinja.Value, error) {
	if x, ok := value.(float64); ok { // JSON would make 1.0 an integer
		return x, nil
	}
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return jinja.FromJSON(data, jinja.Own)
}
