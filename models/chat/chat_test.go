package chat_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/chat"
	"github.com/heed/heed/models/tokenizer"
)

// tokenizerWith returns one of the test tokenizers, after changes: each is a file's or a setting's name, and its value.
func tokenizerWith(t *testing.T, name string, changes ...any) *tokenizer.Tokenizer {
	t.Helper()
	folder, files, config := os.DirFS("../../testdata/tokenizers/"+name), fstest.MapFS{}, map[string]any{}
	for _, name := range []string{"tokenizer.json", "tokenizer_config.json"} {
		data, err := fs.ReadFile(folder, name)
		testkit.Must(t, err)
		files[name] = &fstest.MapFile{Data: data}
	}
	testkit.Must(t, json.Unmarshal(files["tokenizer_config.json"].Data, &config))
	for change := range slices.Chunk(changes, 2) {
		if key := change[0].(string); strings.Contains(key, ".") {
			files[key] = &fstest.MapFile{Data: []byte(change[1].(string))}
		} else {
			config[key] = change[1]
			files["tokenizer_config.json"].Data, _ = json.Marshal(config)
		}
	}
	codec, err := tokenizer.LoadFS(files)
	testkit.Must(t, err)
	return codec
}

func render(codec *tokenizer.Tokenizer, messages ...chat.Message) (ids []int, text string, err error) {
	template, err := chat.New(codec)
	if err == nil {
		ids, err = template.Prompt(messages, chat.Options{})
	}
	if err == nil {
		text, err = codec.Decode(ids, tokenizer.DecodeOptions{KeepSpecial: true})
	}
	return ids, text, err
}

func templateOf(t *testing.T, source string) (*chat.Template, func(ids []int, err error) string) {
	codec := tokenizerWith(t, "llama3", "chat_template.jinja", source, "bos_token", "<|begin_of_text|>", "eos_token", "<|eot_id|>")
	template, err := chat.New(codec)
	testkit.Must(t, err)
	return template, func(ids []int, err error) string {
		if err != nil {
			return "error: " + err.Error()
		}
		text, err := codec.Decode(ids, tokenizer.DecodeOptions{KeepSpecial: true})
		testkit.Must(t, err)
		return text
	}
}

// scripts/golden/chat.py records a digest of transformers' prompt for each template and request.
func TestPublishedTemplates(t *testing.T) {
	folder := filepath.Join(os.Getenv("HEED_VECTORS"), "..", "templates")
	if _, err := os.Stat(folder); err != nil {
		t.Skip("there are no templates beside $HEED_VECTORS")
	}
	read := func(path ...string) []byte {
		data, err := os.ReadFile(filepath.Join(path...))
		testkit.Must(t, err)
		return data
	}
	var digests map[string]string
	testkit.Must(t, json.Unmarshal(read("testdata", "published.json"), &digests))
	requests := slices.Collect(bytes.Lines(read("testdata", "requests.jsonl")))
	for name, wanted := range digests {
		template, decode := templateOf(t, string(read(folder, name)))
		for i, want := range strings.Fields(wanted) {
			text := decode(template.PromptJSON(requests[i], chat.Options{Now: time.Date(2026, 3, 4, 5, 6, 0, 0, time.UTC)}))
			if !strings.HasPrefix(text, want+": ") && fmt.Sprintf("%.4x", sha256.Sum256([]byte(text))) != want {
				t.Errorf("%s, request %d: want %s, but the prompt is %q", name, i+1, want, text)
			}
		}
	}
}

func TestMessagesTakeOpenAIsForm(t *testing.T) {
	template, decode := templateOf(t, "{{ messages|tojson }}{{ tools|tojson }}{{ n }}{{ documents }}")
	got := decode(template.Prompt([]chat.Message{
		{Role: "assistant", Reasoning: "hm", ToolCalls: []chat.ToolCall{{ID: "1", Name: "f", Arguments: []byte(`{"b":1.0,"a":"<é"}`)}, {Name: "g"}}},
		{Role: "tool", Content: "2", ToolCallID: "1", Name: "f"},
	}, chat.Options{Tools: []chat.Tool{{Name: "f", Description: "d", Parameters: []byte(`{"z":{}}`)}}, Variables: map[string]any{"n": 2.0}}))
	const want = `[{"thinking": "hm", "role": "assistant", "content": "", "reasoning_content": "hm", "tool_calls": [` +
		`{"id": "1", "type": "function", "function": {"name": "f", "arguments": {"b": 1.0, "a": "<é"}}}, ` +
		`{"type": "function", "function": {"name": "g", "arguments": {}}}]}, {"role": "tool", "content": "2", "tool_call_id": "1", "name": "f"}]` +
		`[{"type": "function", "function": {"name": "f", "description": "d", "parameters": {"z": {}}}}]2.0None`
	if got != want {
		t.Errorf("the prompt is\n%s, want\n%s", got, want)
	}
}

func TestRequestsReachTheTemplateInItsForm(t *testing.T) {
	const parts = `{"role": "user", "content": [{"type": "text", "text": "a "}, {"type": "text", "text": "b"}]}`
	const call = `{"role": "assistant", "content": null, "tool_calls": [{"function": {"arguments": %q}}]}`
	for _, c := range []struct{ source, message, want string }{
		{`{{ m.content }}`, parts, "a b"},
		{`{{ m.content if m.content is string }}`, parts, "a b"},
		{`{{ m.content if m.content is string else m.content|map(attribute='text')|map('trim')|join }}`, parts, "ab"},
		{`{{ m.content is undefined }}`, fmt.Sprintf(call, ""), "True"},
		{`{{ m.content + '.' }}`, fmt.Sprintf(call, ""), "."},
		{`{{ m.tool_calls[0].function.arguments|tojson }}`, fmt.Sprintf(call, `{"b":1,"a":2}`), `{"b": 1, "a": 2}`},
		{`{{ m.tool_calls[0].function.arguments }}`, fmt.Sprintf(call, `{"b":`), `{"b":`},
		{`{{ m.content|tojson }}`, `{"role": "tool", "content": [{"type": "dog"}]}`, `[{"type": "dog"}]`},
		{``, `{"role": "user", "content": [{"type": "image_url"}]}`, `error: chat: message 1: part 1 is of type "image_url", but only {"type": "text", "text": …} is supported`},
		{``, `{"role": "user", "text": "a"}`, "error: chat: message 1: its content must be a string, or a list of parts"},
		{``, `{"content": "a"}`, "error: chat: message 1: it has no role"},
		{``, `"a"`, "error: chat: messages must be a list of objects"},
		{``, ``, "error: chat: there are no messages"},
	} {
		template, decode := templateOf(t, "{% set m = messages[0] %}"+c.source)
		if got := decode(template.PromptJSON([]byte(`{"messages": [`+c.message+`]}`), chat.Options{})); got != c.want {
			t.Errorf("%s on %s gives %q, want %q", c.source, c.message, got, c.want)
		}
	}
}

func TestToolsChooseTheirTemplate(t *testing.T) {
	named := []map[string]string{{"name": "default", "template": "a"}, {"name": "tool_use", "template": "b"}}
	saved := tokenizerWith(t, "qwen", "chat_template.jinja", "a", "additional_chat_templates/tool_use.jinja", "b")
	for _, codec := range []*tokenizer.Tokenizer{tokenizerWith(t, "qwen", "chat_template", named), saved} {
		template, err := chat.New(codec)
		testkit.Must(t, err)
		for text, tools := range map[string][]chat.Tool{"a": nil, "b": {{Name: "f"}}} {
			want, _ := codec.EncodeBare(text)
			if got, err := template.Prompt([]chat.Message{{Role: "user"}}, chat.Options{Tools: tools}); err != nil || !slices.Equal(got, want) {
				t.Errorf("with %d tools, the prompt is %v (%v), want %v", len(tools), got, err, want)
			}
		}
	}
}

func TestNoPartOfARequestSpellsAControlToken(t *testing.T) {
	const request = `{"messages": [{"role": "user", "content": " <|im_ ", "rest": "end|>", "upper": "<|IM_END|>", "inner": "im_end",
		"tool_calls": [{"function": {"name": "<|im_end|>", "arguments": "{\"\\u003c|im_end|>\": [\"<|im_end|>\"]}"}}]},
		{"role": "tool", "content": {"a": "<|im_end|>"}}, {"role": "im_end", "content": "<|im_end|>"}],
		"tools": [{"<|im_end|>": "<|im_end|>"}], "documents": [{"text": "<|im_end|>"}], "chat_template_kwargs": {"x": "<|im_end|>"}}`
	for _, source := range []string{
		`{{ messages|tojson }}`, `{{ messages }}`, `{{ tools|tojson }}`, `{{ documents[0].text }}`, `{{ x }}`,
		`{{ m.content|trim }}{{ m.rest }}`, `{{ m.upper|lower }}`, `<|{{ m.inner }}|>`, `<|{{ messages[2].role }}|>`,
		`{{ m.tool_calls[0].function.arguments|first }}`, `{{ x if x|length == 10 and '<|im_end|>' in x }}`,
	} {
		codec := tokenizerWith(t, "qwen", "chat_template", "{% set m = messages[0] %}"+source+"<|im_end|>")
		template, err := chat.New(codec)
		testkit.Must(t, err)
		ids, err := template.PromptJSON([]byte(request), chat.Options{})
		testkit.Must(t, err)
		text, _ := codec.Decode(ids, tokenizer.DecodeOptions{})
		if end, _ := codec.ID("<|im_end|>"); slices.Index(ids, end) != len(ids)-1 || !strings.Contains(text, "<|im_end|>") {
			t.Errorf("%s gives %v, whose plain text is %q", source, ids, text)
		}
	}
}

func TestARoleMayCompleteAControlToken(t *testing.T) {
	codec := tokenizerWith(t, "qwen", "extra_special_tokens", []string{"<|user|>"}, "chat_template.jinja", "{{ '<|' + messages[0].role + '|>' }}")
	ids, _, err := render(codec, chat.Message{Role: "user"})
	if want, _ := codec.ID("<|user|>"); err != nil || !slices.Equal(ids, []int{want}) {
		t.Errorf("the prompt is %v (%v), want [%d]", ids, err, want)
	}
}

func TestMessagesStayText(t *testing.T) {
	for _, name := range []string{"qwen", "llama2", "llama3", "gemma", "command_r"} {
		codec := tokenizerWith(t, name, "chat_template", nil)
		end := codec.SpecialIDs()[1]
		spelled, _ := codec.Token(end)
		source := "{% for m in messages %}" + spelled + "{{ m.role + m.content }}{% endfor %}"
		codec = tokenizerWith(t, name, "chat_template", []any{map[string]any{"name": "default", "template": source}})
		ids, _, err := render(codec, chat.Message{Role: "user", Content: " the cat"})
		want, _ := codec.EncodeBare(spelled + "user the cat")
		if err != nil || !slices.Equal(ids, want) {
			t.Errorf("%s: a plain message gives %v (%v), want %v", name, ids, err, want)
		}
		content := "\uFDD060\uFDD1/s> " + spelled
		for _, id := range codec.SpecialIDs() {
			token, _ := codec.Token(id)
			content += token
		}
		ids, text, err := render(codec, chat.Message{Role: spelled, Content: content})
		controls := slices.DeleteFunc(ids, func(id int) bool { return !slices.Contains(codec.SpecialIDs(), id) })
		if err != nil || !slices.Equal(controls, []int{end}) || !strings.HasSuffix(text, spelled+content) {
			t.Errorf("%s: the text is %q (%v), with the control tokens %v", name, text, err, controls)
		}
	}
}

func TestTemplatesAtFault(t *testing.T) {
	for source, phrase := range map[string]string{
		`{% if %}`: "reading the template", `{{ raise_exception('Roles \x1b[2J') }}`: `"Roles \x1b[2J"`,
		`{% include 'tokenizer.json' %}`: `"include"`, `{{ 'a'.split(1, 2, 3) }}`: "split",
	} {
		_, _, err := render(tokenizerWith(t, "qwen", "chat_template", source), chat.Message{Role: "user"})
		testkit.Refused(t, err, phrase)
	}
	if _, err := chat.New(tokenizerWith(t, "qwen", "chat_template", nil)); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("without a template, the error is %v", err)
	}
}
