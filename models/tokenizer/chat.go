package tokenizer

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// ChatTemplate returns the Jinja source of the model's chat template, which
// package chat runs. If there is none, the error matches [errors.ErrUnsupported].
func (t *Tokenizer) ChatTemplate() (string, error) {
	if t.chatErr == nil && t.chatTemplate == "" {
		return "", fmt.Errorf("tokenizer: there is no chat template, so chatting is %w", ErrUnsupported)
	}
	return t.chatTemplate, t.chatErr
}

func (c *config) readChatTemplate(f folder) (string, error) {
	if name := "chat_template.jinja"; f.has(name) {
		text, err := f.read(name)
		return string(text), err
	}
	switch template := gjson.ParseBytes(c.ChatTemplate); {
	case template.IsArray():
		return template.Get(`#(name=="default").template`).Str, nil
	case template.Type == gjson.String || template.Type == gjson.Null:
		return template.Str, nil
	}
	return "", errors.New("tokenizer: tokenizer_config.json: chat_template must be a string, or a list of named ones")
}

// A quoted character is its number between two of Unicode's noncharacters.
const openQuote, closeQuote = "\uFDD0", "\uFDD1"

var quotedCharacter = regexp.MustCompile(openQuote + `([0-9]{1,7})` + closeQuote)

// Quote prepares users' text to be put into a larger one that has control
// tokens of its own. With [Options.Quoted], it is tokenized as plain text
// there, also where it spells a special token or an added one of the form <|…|>.
func (t *Tokenizer) Quote(text string) string {
	var begins [256]bool
	controls := []item{{openQuote, 0}}
	for _, token := range t.vocab.added {
		if token.Content != openQuote && (token.Special || strings.HasPrefix(token.Content, "<|") && strings.HasSuffix(token.Content, "|>")) {
			controls = append(controls, item{token.Content, int32(len(controls))})
		}
	}
	for _, control := range controls {
		begins[control.text[0]] = true
	}
	spellings := newTrie(controls)
	var out strings.Builder
	done := 0
	for at, r := range text {
		if !begins[text[at]] {
			continue
		}
		if _, n := spellings.longest(0, text[at:], func(int32) bool { return true }); n > 0 {
			out.WriteString(text[done:at] + openQuote + strconv.Itoa(int(r)) + closeQuote)
			done = at + utf8.RuneLen(r)
		}
	}
	return out.String() + text[done:]
}

// unquote is the stage that undoes Quote, once the added tokens have been cut out.
func unquote(e *encoder, p piece, rest pipeline) {
	if !e.quoted {
		rest.run(e, p)
		return
	}
	rewrite(func(w *editor) {
		for _, at := range quotedCharacter.FindAllStringSubmatchIndex(w.text, -1) {
			number, _ := strconv.Atoi(w.text[at[2]:at[3]])
			w.replace(at[0], at[1], string(rune(number)))
		}
	}).stage(e, p, rest)
}
