package chat_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/chat"
	"github.com/heed/heed/models/grammar"
	"github.com/heed/heed/models/tokenizer"
)

const arguments = `{"a": "12", "n": [1, "z, '", {"k": true}]}`

var tools = []chat.Tool{{Name: "fn", Description: "d", Parameters: []byte(`{"type": "object", "required": ["a"], "properties": {"a": {"type": "string", "description": "x"},
	"n": {"type": "array", "items": {"anyOf": [{"type": "integer"}, {"type": "string"}, {"properties": {"k": {"type": "boolean"}}}]}}}}`)}}

func expect(t *testing.T, source, prompt string, opts chat.ReplyOptions) (*chat.Expectation, error) {
	codec := tokenizerWith(t, "llama3", "chat_template.jinja", source)
	template, err := chat.New(codec)
	testkit.Must(t, err)
	ids, err := codec.EncodeBare(prompt)
	testkit.Must(t, err)
	return template.Expect(ids, opts)
}

// read gives a reader the text in pieces of some size.
func read(e *chat.Expectation, text string, size int) (m chat.Message) {
	reader := e.NewReader()
	for piece := range slices.Chunk([]rune(text), size) {
		added := reader.Add(models.Token{Text: string(piece)})
		m.Content, m.Reasoning = m.Content+added.Content, m.Reasoning+added.Reasoning
	}
	added := reader.Add(models.Token{Ending: models.EndToken})
	return chat.Message{Content: m.Content + added.Content, Reasoning: m.Reasoning + added.Reasoning, ToolCalls: added.ToolCalls}
}

func checkCalls(t *testing.T, m chat.Message, count int) {
	t.Helper()
	var got, want any
	testkit.Must(t, json.Unmarshal([]byte(arguments), &want))
	for _, call := range m.ToolCalls {
		if err := json.Unmarshal(call.Arguments, &got); err != nil || call.Name != "fn" || len(call.ID) != 9 || !reflect.DeepEqual(got, want) {
			t.Errorf("a call is %s %s(%s)", call.ID, call.Name, call.Arguments)
		}
	}
	if len(m.ToolCalls) != count || m.Content != "" {
		t.Errorf("there are %d calls and the content %q, want %d and none", len(m.ToolCalls), m.Content, count)
	}
}

func TestFormsOfCalls(t *testing.T) {
	hermes := "<tool_call>\n{\"name\": \"fn\", \"arguments\": " + arguments + "}\n</tool_call>"
	for source, reply := range map[string]string{
		"<tool_call> </think>":           "<think>\nhm < m\n</think>\n\n" + hermes,
		"<function=":                     "<tool_call>\n<function=fn>\n<parameter=a>\n12\n</parameter>\n<parameter=n>\n[1, \"z, '\", {\"k\": true}]\n</parameter>\n</function>\n</tool_call>",
		"<|tool_call> <channel|>":        "<|channel>thought\nhm < m\n<channel|>" + `<|tool_call>call:fn{a:<|"|>12<|"|>,n:[1,<|"|>z, '<|"|>,{k:true}]}<tool_call|>`,
		"List of tools: ":                `<|tool_call_start|>[fn(a="12", n=[1, "z, '", {"k": true}])]<|tool_call_end|>`,
		"[CALL_ID]":                      "[TOOL_CALLS]fn[CALL_ID]abc[ARGS]" + arguments,
		"<|tool_call|>":                  `<|tool_call|>[{"name": "fn", "arguments": ` + arguments + "}]",
		`ipython "parameters"`:           `{"name": "fn", "parameters": ` + arguments + "}",
		"<|channel|>analysis<|message|>": "<|channel|>analysis<|message|>hm < m<|end|><|start|>assistant<|channel|>commentary to=functions.fn <|constrain|>json<|message|>" + arguments,
	} {
		t.Run(source, func(t *testing.T) {
			e, err := expect(t, source, "x", chat.ReplyOptions{Tools: tools, Required: true})
			testkit.Must(t, err)
			for _, size := range []int{1, 3, 1000} {
				m := read(e, reply, size)
				if checkCalls(t, m, 1); (m.Reasoning == "hm < m") != strings.Contains(reply, "hm") {
					t.Errorf("the thoughts are %q", m.Reasoning)
				}
			}
			g := e.Writing(models.Writing{}).Constraint.(*grammar.Grammar)
			if !g.Matches(reply) || g.Matches(strings.Replace(reply, "true", "1", 1)) || g.Matches("No.") {
				t.Error("the constraint is not the tool's")
			}
			e, err = expect(t, source, "x", chat.ReplyOptions{Tools: tools, Strict: true})
			testkit.Must(t, err)
			if g := e.Writing(models.Writing{}).Constraint.(*grammar.Grammar); !g.Matches(reply) {
				t.Error("a strict tool cannot be called")
			}
			if m := read(e, strings.Replace(reply, "fn", "other", 1), 2); m.ToolCalls != nil || !strings.Contains(m.Content, "other") {
				t.Errorf("the call of an unknown tool became %+v", m)
			}
		})
	}
	e, err := expect(t, "List of tools: ", "x", chat.ReplyOptions{Tools: tools})
	testkit.Must(t, err)
	checkCalls(t, read(e, `<|tool_call_start|>[fn(a='12', n=(1, 'z, \'', {'k': True},))]<|tool_call_end|>`, 1), 1)
	if _, err := expect(t, "plain", "x", chat.ReplyOptions{Tools: tools}); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("tools without a form gave %v", err)
	}
}

func TestThinkingIsApartFromTheAnswer(t *testing.T) {
	for _, c := range [][5]string{
		{"</think>", "<think>\n", "a\n</think>\n\nb <think> \n", "a", "b <think> \n"},
		{"</think>", "x", " <thin air", "", " <thin air"},
		{"</think>", "x", "<think>cut </thi", "cut </thi", ""},
		{"plain", "x", "<think>a</think>", "", "<think>a</think>"},
		{"<|channel|>analysis<|message|>", "x", "<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>b", "a", "b"},
	} {
		e, err := expect(t, c[0], c[1], chat.ReplyOptions{})
		testkit.Must(t, err)
		if m := read(e, c[2], 1); m.Reasoning != c[3] || m.Content != c[4] {
			t.Errorf("%q became %q and %q", c[2], m.Reasoning, m.Content)
		}
	}
}

// What a published template writes for calls must be read as those calls.
func TestCallsOfPublishedTemplates(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(os.Getenv("HEED_VECTORS"), "..", "templates", "*.jinja"))
	if paths == nil {
		t.Skip("there are no templates beside $HEED_VECTORS")
	}
	calls := regexp.MustCompile(`(?s)(<\|?tool_call>|<\|START_ACTION|\[TOOL_CALLS|<｜tool▁calls▁begin| to=functions|\{"name").*?(<\|im_end|<\|eot_id|<\|END_OF_TURN|<\|tool_response|<\|call|$)`)
	found := 0
	for _, path := range paths {
		source, err := os.ReadFile(path)
		testkit.Must(t, err)
		codec := tokenizerWith(t, "llama3", "chat_template.jinja", string(source), "bos_token", "<|begin_of_text|>", "eos_token", "<|eot_id|>")
		template, err := chat.New(codec)
		testkit.Must(t, err)
		call := chat.Message{Role: "assistant", ToolCalls: []chat.ToolCall{{ID: "call00001", Name: "fn", Arguments: []byte(arguments)}}}
		ids, err := template.Prompt([]chat.Message{{Role: "user", Content: "QQQ"}, call}, chat.Options{Tools: tools})
		testkit.Must(t, err)
		text, _ := codec.Decode(ids, tokenizer.DecodeOptions{KeepSpecial: true})
		if written := calls.FindStringSubmatch(text[strings.LastIndex(text, "QQQ"):]); written != nil {
			reply, _, _ := strings.Cut(strings.TrimSuffix(written[0], written[2]), "<｜end▁of")
			e, err := template.Expect(nil, chat.ReplyOptions{Tools: tools})
			testkit.Must(t, err)
			t.Run(filepath.Base(path), func(t *testing.T) { checkCalls(t, read(e, reply, 1), 1) })
			found++
		}
	}
	if found < 14 {
		t.Errorf("only %d templates wrote a call", found)
	}
}

func TestTheSchemaTellsAStringBetweenTags(t *testing.T) {
	for _, c := range []struct{ schema, written, want string }{
		{`{"type": "boolean"}`, "True", `true`}, {`{"type": "string"}`, "True", `"True"`}, {`{"type": "object"}`, `{"k":1}`, `{"k":1}`},
		{`{"type": "string"}`, `{"k":1}`, `"{\"k\":1}"`}, {`{"enum": ["1", "2"]}`, "1", `"1"`}, {`{"enum": [1, "a"]}`, "1", `1`}, {`{"const": "null"}`, "null", `"null"`},
		{`{"anyOf": [{"type": "string"}, {"type": "null"}]}`, "None", `null`}, {`{"anyOf": [{"type": "string"}, {"type": "null"}]}`, "7", `"7"`},
		{`{"$ref": "#/$defs/code"}`, "7", `"7"`}, {`{"$ref": "#/properties/a"}`, "7", `7`},
	} {
		tool := chat.Tool{Name: "fn", Parameters: []byte(`{"type": "object", "$defs": {"code": {"type": "string"}}, "properties": {"a": ` + c.schema + `}}`)}
		e, err := expect(t, "<function=", "x", chat.ReplyOptions{Tools: []chat.Tool{tool}})
		testkit.Must(t, err)
		m := read(e, "<tool_call>\n<function=fn>\n<parameter=a>\n"+c.written+"\n</parameter>\n</function>\n</tool_call>", 5)
		if len(m.ToolCalls) != 1 || string(m.ToolCalls[0].Arguments) != `{"a":`+c.want+"}" {
			t.Errorf("%s as %s became %s, want %s", c.written, c.schema, m, c.want)
		}
	}
}

func TestPythonsCallsAreReadAsPythonDoes(t *testing.T) {
	e, err := expect(t, "List of tools: ", "x", chat.ReplyOptions{Tools: tools})
	testkit.Must(t, err)
	reply := func(arguments string) string { return "<|tool_call_start|>[fn(" + arguments + ")]<|tool_call_end|>" }
	for written, want := range map[string]string{`a='\d\"\n'`: `{"a":"\\d\"\n"}`, `a="it\'s"`: `{"a":"it's"}`, `a=None,`: `{"a":null}`} {
		if m := read(e, reply(written), 2); len(m.ToolCalls) != 1 || string(m.ToolCalls[0].Arguments) != want {
			t.Errorf("%s became %s, want %s", written, m, want)
		}
	}
	for _, broken := range []string{`a='x`, `a=1 n=2`, `a=`, `a=x`, "a=" + strings.Repeat("[", 300) + strings.Repeat("]", 300)} {
		if m := read(e, reply(broken), 2); m.ToolCalls != nil || !strings.Contains(m.Content, broken) {
			t.Errorf("%s must stay text, but became %s", broken, m)
		}
	}
}
