package chat_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/chat"
	"github.com/heed/heed/models/tokenizer"
)

// tokenizerWith returns one of the test tokenizers, after a file is added to it or a setting to its configuration.
func tokenizerWith(t *testing.T, name, file string, value any) *tokenizer.Tokenizer {
	t.Helper()
	folder, files, config := os.DirFS("../../testdata/tokenizers/"+name), fstest.MapFS{}, map[string]any{}
	for _, name := range []string{"tokenizer.json", "tokenizer_config.json"} {
		data, err := fs.ReadFile(folder, name)
		testkit.Must(t, err)
		files[name] = &fstest.MapFile{Data: data}
	}
	testkit.Must(t, json.Unmarshal(files["tokenizer_config.json"].Data, &config))
	if strings.Contains(file, ".") {
		files[file] = &fstest.MapFile{Data: []byte(value.(string))}
	} else {
		config[file] = value
		files["tokenizer_config.json"].Data, _ = json.Marshal(config)
	}
	codec, err := tokenizer.LoadFS(files)
	testkit.Must(t, err)
	return codec
}

func render(codec *tokenizer.Tokenizer, messages ...chat.Message) (ids []int, text string, err error) {
	template, err := chat.New(codec)
	if err == nil {
		ids, err = template.Prompt(messages, chat.Options{Variables: map[string]any{"flag": true}})
	}
	if err == nil {
		text, err = codec.Decode(ids, tokenizer.DecodeOptions{KeepSpecial: true})
	}
	return ids, text, err
}

// The wanted texts are those of Python's Jinja, with transformers' settings.
func TestTemplatesRunAsInPython(t *testing.T) {
	messages := []chat.Message{{Role: "user", Content: " a {{ b }}\n"}, {Role: "assistant", Content: "<t>\nx</t>\n\ny"}}
	for source, want := range map[string]string{
		"{% for m in messages %}\r\n  {% if loop.first %}\r\n[{{ m.content | trim + '!' }}]\r\n  {% endif %}\r\n{% endfor %}\r\n": "[a {{ b }}!]\n",
		`{{ messages[1]['content'].split('</t>')[-1].lstrip('\n') + messages[0].role.upper() }}`:                                  "yUSER",
		`{% if not (messages[0].content).strip().startswith(('x', 'a')) %}no{% else %}yes.strip(){% endif %}`:                     "yes.strip()",
		`{{ "a.strip( }}".replace('a', "B".lower()) }}{# it's .strip( #}{{ 'a b c'.split(' ', 1)[1] }}`:                           "b.strip( }}b c",
		`{% for k, v in {'a': 1}.items() %}{{ k }}{{ v }}{% endfor %}{{ messages[0].get('name', 'nobody') }}`:                     "a1nobody",
		`{% set ns = namespace(n='') %}{% for m in messages[::-1] %}{% set ns.n = ns.n ~ m.role[0] %}{% endfor %}{{ ns.n }}`:      "au",
		`{%- generation -%} a {%- endgeneration -%} {{ 'b' if add_generation_prompt and flag and tools is none }}`:                "ab",
		`{{ strftime_now('%Y') >= '2025' and 'later' }}`:                                                                          "later",
	} {
		if _, got, err := render(tokenizerWith(t, "qwen", "chat_template.jinja", source), messages...); err != nil || got != want {
			t.Errorf("%s gives %q (%v), want %q", source, got, err, want)
		}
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
		`{% if %}`: "reading the template", `{{ raise_exception('Roles must alternate') }}`: "Roles must alternate",
		`{% include 'tokenizer.json' %}`: "tokenizer.json", `{{ 'a'.split(1, 2, 3) }}`: "split",
	} {
		_, _, err := render(tokenizerWith(t, "qwen", "chat_template", source))
		testkit.Refused(t, err, phrase)
	}
	if _, err := chat.New(tokenizerWith(t, "qwen", "chat_template", nil)); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("without a template, the error is %v", err)
	}
}
