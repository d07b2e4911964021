package chat

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heed/heed/models/internal/jinja"
)

// A request is a conversation that has been checked.
type request struct {
	turns     []turn
	variables *jinja.Dict
}

// A turn is a message, with its content apart if that is a list of parts.
type turn struct {
	fields *jinja.Dict
	parts  *jinja.List
	joined jinja.Text
}

// knownRoles count as the template's own text, since some templates spell control tokens with them: '<|' + role + '|>'.
var knownRoles = []string{"system", "developer", "user", "assistant", "model", "tool", "function", "ipython", "observation"}

// field returns the value of a key, if it has the type.
func field[T any](of jinja.Value, key string) (value T, ok bool) {
	if d, isDict := of.(*jinja.Dict); isDict {
		found, _ := d.Get(key)
		value, ok = found.(T)
	}
	return value, ok
}

// objects returns the elements under a key, which must be missing, null or a list of objects.
func objects(d *jinja.Dict, key string) (dicts []*jinja.Dict, err error) {
	value, _ := d.Get(key)
	if value == nil {
		return nil, nil
	}
	list, ok := value.(*jinja.List)
	for i := 0; ok && i < len(list.Items); i++ {
		var element *jinja.Dict
		element, ok = list.Items[i].(*jinja.Dict)
		dicts = append(dicts, element)
	}
	if !ok {
		return nil, fmt.Errorf("%s must be a list of objects", key)
	}
	return dicts, nil
}

func parseRequest(data []byte) (request, error) {
	value, err := jinja.FromJSON(data, jinja.Foreign)
	if err != nil {
		return request{}, fmt.Errorf("the request is not valid JSON: %w", err)
	}
	body, ok := value.(*jinja.Dict)
	if !ok {
		return request{}, errors.New(`the request must be an object, as in {"messages": [{"role": "user", "content": "Hello"}]}`)
	}
	return readRequest(body)
}

func readRequest(body *jinja.Dict) (request, error) {
	r := request{variables: new(jinja.Dict)}
	if value, _ := body.Get("chat_template_kwargs"); value != nil {
		var ok bool
		if r.variables, ok = value.(*jinja.Dict); !ok {
			return r, errors.New("chat_template_kwargs must be an object")
		}
	}
	for _, key := range []string{"tools", "documents"} {
		if _, err := objects(body, key); err != nil {
			return r, err
		}
		if list, ok := field[*jinja.List](body, key); ok {
			r.variables.Set(key, list)
		}
	}
	messages, err := objects(body, "messages")
	if len(messages) == 0 {
		return r, cmp.Or(err, errors.New("there are no messages"))
	}
	r.turns = make([]turn, len(messages))
	for i, message := range messages {
		if err := r.turns[i].read(message); err != nil {
			return r, fmt.Errorf("message %d: %w", i+1, err)
		}
	}
	return r, nil
}

func (t *turn) read(message *jinja.Dict) error {
	message = normalize(message)
	t.fields = message
	role, _ := field[jinja.Text](message, "role")
	if role.String() == "" {
		return errors.New("it has no role")
	} else if slices.Contains(knownRoles, role.String()) {
		message.Set("role", jinja.Own(role.String()))
	}
	calls, err := objects(message, "tool_calls")
	if err != nil {
		return err
	}
	for _, call := range calls {
		decodeArguments(call)
	}
	content, _ := message.Get("content")
	_, isText := content.(jinja.Text)
	parts, isList := content.(*jinja.List)
	switch {
	case role.String() == "tool" && content != nil && (!isList || !slices.ContainsFunc(parts.Items, isPart)):
		return nil // a result may be any value
	case isList:
		return t.readParts(parts)
	case !isText && (content != nil || role.String() != "assistant"):
		return errors.New("its content must be a string, or a list of parts")
	}
	return nil
}

// normalize does what transformers does: it drops nulls, and gives the reasoning the names that templates read.
func normalize(message *jinja.Dict) *jinja.Dict {
	var reasoning jinja.Value
	for _, key := range []string{"reasoning_content", "thinking", "reasoning"} {
		if reasoning == nil {
			reasoning, _ = message.Get(key)
		}
	}
	normal := new(jinja.Dict)
	if reasoning != nil {
		normal.Set("thinking", reasoning)
		message.Set("reasoning_content", reasoning)
	}
	normal.Update(message, func(_ string, value jinja.Value) bool { return value != nil })
	return normal
}

func isPart(v jinja.Value) bool {
	kind, _ := field[jinja.Text](v, "type")
	return slices.Contains([]string{"text", "image", "image_url", "audio", "input_audio", "video"}, kind.String())
}

func (t *turn) readParts(parts *jinja.List) error {
	var joined strings.Builder
	for i, part := range parts.Items {
		kind, _ := field[jinja.Text](part, "type")
		text, ok := field[jinja.Text](part, "text")
		if !ok || kind.String() != "text" {
			return fmt.Errorf(`part %d is of type %.40q, but only {"type": "text", "text": …} is supported`, i+1, kind)
		}
		joined.WriteString(text.String())
	}
	t.parts, t.joined = parts, jinja.Foreign(joined.String())
	return nil
}

// decodeArguments turns the string of JSON that OpenAI sends into the object that templates expect.
// A model may have written something else there, which stays a string.
func decodeArguments(call *jinja.Dict) {
	if function, ok := field[*jinja.Dict](call, "function"); ok {
		call = function
	}
	if text, ok := field[jinja.Text](call, "arguments"); ok {
		value, _ := jinja.FromJSON([]byte(cmp.Or(text.String(), "{}")), jinja.Foreign)
		if arguments, ok := value.(*jinja.Dict); ok {
			call.Set("arguments", arguments)
		}
	}
}

func (r request) hasParts() bool {
	return slices.ContainsFunc(r.turns, func(t turn) bool { return t.parts != nil })
}

// The forms in which a template may be given a list of parts.
func asString(t turn) jinja.Value { return t.joined }
func asParts(t turn) jinja.Value  { return t.parts }
func asOnePart(t turn) jinja.Value {
	return &jinja.List{Items: []jinja.Value{object("type", jinja.Own("text"), "text", t.joined)}}
}

func (r request) view(content func(turn) jinja.Value) *jinja.List {
	messages := new(jinja.List)
	for _, t := range r.turns {
		if t.parts != nil {
			t.fields.Set("content", content(t))
		}
		messages.Items = append(messages.Items, t.fields)
	}
	return messages
}

// completed makes a missing content empty, and leaves out an empty list of calls.
func (r request) completed() request {
	r.turns = slices.Clone(r.turns)
	for i, t := range r.turns {
		r.turns[i].fields = object("role", nil, "content", jinja.Text{})
		r.turns[i].fields.Update(t.fields, func(key string, value jinja.Value) bool {
			return key != "tool_calls" || len(value.(*jinja.List).Items) > 0
		})
	}
	return r
}
