package tokenizer

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// A chatTemplate is a template's source, or an error that waits until it is wanted.
type chatTemplate struct {
	source string
	err    error
}

// ChatTemplate returns the Jinja source of the model's chat template, which
// package chat runs. If there is none, the error matches [errors.ErrUnsupported].
func (t *Tokenizer) ChatTemplate() (string, error) {
	if t.chat == (chatTemplate{}) {
		return "", unsupported("tokenizer: there is no chat template, so chatting")
	}
	return t.chat.source, t.chat.err
}

// ToolTemplate is like [Tokenizer.ChatTemplate] for a conversation with tools.
// It gives the template named tool_use, if the model has one.
func (t *Tokenizer) ToolTemplate() (string, error) {
	if t.toolUse == (chatTemplate{}) {
		return t.ChatTemplate()
	}
	return t.toolUse.source, t.toolUse.err
}

func (c *config) readChatTemplates(f folder) (plain, toolUse chatTemplate) {
	read := func(name string) chatTemplate {
		if !f.Has(name) {
			return chatTemplate{}
		}
		text, err := f.ReadText(name)
		return chatTemplate{string(text), err}
	}
	if plain = read("chat_template.jinja"); plain != (chatTemplate{}) {
		return plain, read("additional_chat_templates/tool_use.jinja")
	}
	switch template := gjson.ParseBytes(c.ChatTemplate); {
	case template.IsArray():
		plain.source, toolUse.source = template.Get(`#(name=="default").template`).Str, template.Get(`#(name=="tool_use").template`).Str
	case template.IsObject():
		plain.source, toolUse.source = template.Get("default").Str, template.Get("tool_use").Str
	case template.Type == gjson.String || template.Type == gjson.Null:
		plain.source = template.Str
	default:
		plain.err = errors.New("tokenizer: tokenizer_config.json: chat_template must be a string, or a list of named ones")
	}
	return plain, toolUse
}

// A quoted character is its number between two of Unicode's noncharacters.
const openQuote, closeQuote = "\uFDD0", "\uFDD1"

var quotedCharacter = regexp.MustCompile(openQuote + `([0-9]{1,7})` + closeQuote)

// Quote prepares users' text to be put into a larger one that has control
// tokens of its own. With [Options.Quoted], it is tokenized as plain text
// there, also where it spells a special token or an added one of the form <|…|>.
func (t *Tokenizer) Quote(text string) string { return t.QuoteSpans(text, []Span{{0, len(text)}}) }

// QuoteSpans is like [Tokenizer.Quote] for the larger text, given where the users' parts
// lie in it, from left to right. A control token stays one only if none of it is theirs.
func (t *Tokenizer) QuoteSpans(text string, users []Span) string {
	var begins [256]bool
	controls := []item{{openQuote, 0}}
	for _, token := range t.vocab.added {
		if token.Content != openQuote && token.isControl() {
			controls = append(controls, item{token.Content, int32(len(controls))})
		}
	}
	for _, control := range controls {
		begins[control.text[0]] = true
	}
	spellings := newTrie(controls)
	var out strings.Builder
	done, reach := 0, 0 // a spelling that no quote has broken yet ends at reach
	for at, r := range text {
		if begins[text[at]] {
			_, n := spellings.longest(0, text[at:], func(int32) bool { return true })
			reach = max(reach, at+n)
		}
		for len(users) > 0 && users[0].End <= at {
			users = users[1:]
		}
		if at < reach && (len(users) > 0 && users[0].Start <= at || strings.HasPrefix(text[at:], openQuote)) {
			out.WriteString(text[done:at] + openQuote + strconv.Itoa(int(r)) + closeQuote)
			done, reach = at+utf8.RuneLen(r), 0
		}
	}
	return out.String() + text[done:]
}

// isControl also counts the markers of turns that some files do not call special. DeepSeek's have wide bars.
func (a *addedToken) isControl() bool {
	between := func(bar string) bool {
		return strings.HasPrefix(a.Content, "<"+bar) && strings.HasSuffix(a.Content, bar+">")
	}
	return a.Special || between("|") || between("｜")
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
