// Package prompt joins a chat template to its tokenizer.
package prompt

import (
	"github.com/heed/heed/models/internal/jinja"
	"github.com/heed/heed/models/tokenizer"
)

// Variables returns those that transformers gives every template.
func Variables(t *tokenizer.Tokenizer, addGenerationPrompt bool) *jinja.Dict {
	variables := new(jinja.Dict)
	variables.Set("add_generation_prompt", addGenerationPrompt)
	variables.Set("tools", nil)
	variables.Set("documents", nil)
	for role, id := range t.Roles() {
		token, _ := t.Token(id)
		variables.Set(string(role), jinja.Own(token))
	}
	return variables
}

// Tokens returns those of what a template has written. Only its own text can spell a control token.
func Tokens(t *tokenizer.Tokenizer, text jinja.Text, maxTokens int) ([]int, error) {
	var foreign []tokenizer.Span
	for start, end := range text.ForeignSpans() {
		foreign = append(foreign, tokenizer.Span{Start: start, End: end})
	}
	tokens, err := t.Tokenize(t.QuoteSpans(text.String(), foreign), tokenizer.Options{MaxTokens: maxTokens, Bare: true, Quoted: true})
	return tokens.IDs, err
}
