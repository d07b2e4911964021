package models

import (
	"regexp"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/heed/heed/models/internal/recipe"
	"github.com/heed/heed/models/tokenizer"
)

// readRecipe reads what sentence-transformers has saved. Like it, a task passes over modules that are for the other one.
func (m *Model) readRecipe(l layout) {
	if l.file != "" || m.Can(Embedding) != nil {
		return
	}
	switch modules, err := recipe.Modules(l.folder); {
	case len(modules) == 0 || err != nil:
		m.recipe.err, m.ranking.err = err, err
	case recipe.IsCrossEncoder(l.folder):
		m.ranking.value, m.ranking.err = recipe.ReadCrossEncoder(l.folder, modules)
	default:
		m.recipe.value, m.recipe.err = recipe.Read(l.folder, modules, m.net.Width())
	}
}

// recipeLimits is like limits. A folder's own recipe has its maximum length whether or not texts are cut.
func (m *Model) recipeLimits(r *recipe.Recipe, opts Options) tokenizer.Options {
	limits := m.limits(m.net.MaxTokens, opts)
	if r.MaxTokens > 0 {
		limits.MaxTokens = min(r.MaxTokens, m.net.MaxTokens)
	} else if r == m.recipe.value || r == m.ranking.value {
		limits.MaxTokens = m.withinTokenizer(m.net.MaxTokens)
	}
	return limits
}

// lowercaser returns what a recipe does to a text's case. Special tokens keep theirs, unless they are literal.
func (m *Model) lowercaser(wanted, literal bool) func(string) string {
	t, err := m.Tokenizer()
	if !wanted || err != nil {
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
