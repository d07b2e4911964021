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

// An embedder is a model with the recipe and the prompt that a call has chosen.
type embedder struct {
	*Model
	pipeline *recipe.Pipeline
	prompt   string // its text
}

// route returns what embeds under a prompt's name. A route needs no prompt.
func (m *Model) route(p *nn.Pass, name string, pooling Pooling) (e embedder) {
	if !p.OK() {
		return e
	}
	e.Model = cmp.Or(m.routes[name], m.routes[""], m)
	own := e.recipe.value
	if pooling == ByRecipe && e.HasRecipe() {
		p.Check(e.recipe.err)
		e.pipeline = own
	} else {
		p.Check(e.net.CheckPooling(pooling))
		e.pipeline = recipe.Plain(cmp.Or(pooling, e.net.Pooling), e.net.Width())
	}
	if onlyRoutes := name != "" && m.routes[name] != nil && own != nil && own.Prompts[name] == ""; p.OK() && !onlyRoutes {
		var err error
		e.prompt, err = e.pipeline.Prompt(name)
		p.Check(err)
	}
	return e
}

// A textReader tokenizes inputs as a recipe says. Pooling leaves out the first few tokens.
type textReader func(Input) (t tokenizer.Encoding, skip int, err error)

// reader returns the one that puts a prompt before each text.
func (m *Model) reader(p *nn.Pass, r *recipe.Pipeline, prompt string, limits tokenizer.Options) textReader {
	if r.Messages != nil {
		read := m.messageReader(p, r.Messages, prompt, limits)
		return func(in Input) (tokenizer.Encoding, int, error) {
			t, err := read(in)
			return t, 0, err
		}
	}
	lower := r.Lowercaser(m.tokenizer.value, limits.Literal)
	return func(in Input) (t tokenizer.Encoding, skip int, err error) {
		in.first, in.second = lower(prompt+in.first), lower(in.second)
		if t, err = m.tokenize(in, limits); err == nil && in.kind != tokenIDs {
			skip, err = r.Skip(m.tokenizer.value, lower(prompt), limits)
		}
		return t, skip, err
	}
}

// recipeLimits is like limits. A folder's own recipe has its maximum length whether or not texts are cut.
func (m *Model) recipeLimits(r *recipe.Pipeline, opts Options) tokenizer.Options {
	limits := m.limits(m.net.MaxTokens, opts)
	if r.MaxTokens > 0 {
		limits.MaxTokens = min(r.MaxTokens, m.net.MaxTokens)
	} else if r == m.recipe.value || r == m.ranking.value {
		limits.MaxTokens = m.withinTokenizer(m.net.MaxTokens)
	}
	return limits
}
