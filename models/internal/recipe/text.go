package recipe

import (
	"regexp"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/heed/heed/models/tokenizer"
)

// Skip returns how many tokens pooling leaves out. It counts as sentence-transformers does: those of the prompt alone,
// but for a last special one.
func (r *Pipeline) Skip(t *tokenizer.Tokenizer, prompt string, limits tokenizer.Options) (int, error) {
	if !r.skipPrompt || prompt == "" {
		return 0, nil
	}
	tokens, err := t.Tokenize(prompt, limits)
	if n := len(tokens.IDs); n > 0 && t.IsSpecial(tokens.IDs[n-1]) {
		return n - 1, err
	}
	return len(tokens.IDs), err
}

// Lowercaser returns what the recipe does to a text's case. Special tokens keep theirs, unless they are literal. t may be nil.
func (r *Pipeline) Lowercaser(t *tokenizer.Tokenizer, literal bool) func(string) string {
	if !r.lowercase || t == nil {
		return func(text string) string { return text }
	}
	lower, special := cases.Lower(language.Und, cases.HandleFinalSigma(false)).String, []string{`\z`}
	for _, id := range t.SpecialIDs() {
		if token, ok := t.Token(id); ok && !literal {
			special = append(special, regexp.QuoteMeta(token))
		}
	}
	pattern := regexp.MustCompile(strings.Join(special, "|"))
	return func(text string) string {
		var out strings.Builder
		done := 0
		for _, token := range pattern.FindAllStringIndex(text, -1) {
			out.WriteString(lower(text[done:token[0]]) + text[token[0]:token[1]])
			done = token[1]
		}
		return out.String()
	}
}
