package models

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/recipe"
	"github.com/heed/heed/models/tokenizer"
)

// readRecipes reads what sentence-transformers has saved. Like it, a task passes over modules that are for the other one.
func (m *Model) readRecipes(l layout, opts LoadOptions) {
	if l.file != "" || m.Can(Embedding) != nil {
		return
	}
	routes, err := recipe.Routes(l.folder)
	switch {
	case len(routes) == 0 || err != nil:
		m.recipe.err, m.ranking.err = err, err
		return
	case recipe.IsCrossEncoder(l.folder):
		m.ranking.value, m.ranking.err = recipe.ReadCrossEncoder(l.folder, routes[""], m.net.VocabSize())
		return
	}
	encoders, byTask := map[string]optional[*Model]{path.Clean(l.module): {value: m}}, map[string]*Model{}
	for task, modules := range routes {
		route := *m
		if byTask[task] = &route; len(modules) == 0 {
			route.recipe.err = fmt.Errorf("the Router has no default route, so name one as the prompt: %q", slices.Sorted(maps.Keys(routes))[1:])
			continue
		}
		at := path.Clean(modules[0].Path)
		if _, known := encoders[at]; !known && len(routes) > 1 {
			encoders[at] = loadRoute(l, modules[0], opts)
		}
		if encoder := encoders[at]; encoder.err != nil {
			route.recipe.err = fmt.Errorf("%q: %w", at, encoder.err)
		} else {
			route = *cmp.Or(encoder.value, m)
			route.recipe.value, route.recipe.err = recipe.Read(l.folder, modules, route.net.Width())
		}
	}
	m.recipe, m.routes = byTask[""].recipe, byTask
}

// loadRoute reads the encoder that only some of a Router's tasks have.
func loadRoute(l layout, first recipe.Module, opts LoadOptions) (route optional[*Model]) {
	if l.weights, route.err = first.Folder(l.folder); route.err == nil {
		route.value, route.err = l.network(opts)
	}
	return route
}

// route returns the model that embeds under a prompt's name, and the prompt's name there. A route needs no prompt.
func (m *Model) route(p *nn.Pass, name string) (*Model, string) {
	if !p.OK() {
		return m, name
	}
	route := cmp.Or(m.routes[name], m.routes[""], m)
	if r := route.recipe.value; name != "" && m.routes[name] != nil && r != nil && r.Prompts[name] == "" {
		return route, recipe.NoPrompt
	}
	return route, name
}

// reader returns what tokenizes an input as a recipe says, after the prompt of a name.
func (m *Model) reader(p *nn.Pass, r *recipe.Recipe, name string, limits tokenizer.Options) textReader {
	prompt, err := r.Prompt(name)
	if p.Check(err); r.Messages != nil {
		return m.messageReader(p, r.Messages, prompt, limits)
	}
	lower := m.lowercaser(r.Lowercase, limits.Literal)
	return func(in Input) (tokenizer.Encoding, error) {
		in.first, in.second = lower(prompt+in.first), lower(in.second)
		return m.tokenize(in, limits)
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

// lowercaser returns what a recipe does to a text's case.
func (m *Model) lowercaser(wanted, literal bool) func(string) string {
	t, err := m.Tokenizer()
	if !wanted || err != nil {
		return func(text string) string { return text }
	}
	return recipe.Lowercaser(t, literal)
}
