package train

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"

	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/recipe"
)

// A source is a folder of parameters: the model's own, or that of a module of its recipe.
type source struct {
	*files.Trainable
	dir string // empty for the model's own
}

// trainableModules is a model's folder in which the weights of each module become parameters.
type trainableModules struct {
	fs.FS
	model *Model
}

func (t trainableModules) Sub(dir string) (fs.FS, error) {
	sub, err := fs.Sub(t.FS, dir)
	reader := files.Reader{FS: sub}
	if err != nil || !reader.Has(files.WeightsName) {
		return sub, err
	}
	if slices.ContainsFunc(t.model.sources, func(s source) bool { return s.dir == dir }) {
		return nil, fmt.Errorf("modules.json has the path %q twice", dir)
	}
	never := func(string) bool { return false }
	d := &files.Trainable{FS: sub, Limit: t.model.source.Limit, Adds: never, Hides: never, Leftovers: func([]*files.Tensor) error { return nil }}
	t.model.sources = append(t.model.sources, source{d, dir})
	return d, reader.ReadJSON(files.ConfigName, &d.Config)
}

// readRecipe reads how an embedder or a reranker takes its texts, and what follows its layers.
func (m *Model) readRecipe() error {
	if m.output != Vectors && m.output != Scores {
		return nil
	}
	var modules []recipe.Module
	var err error
	if m.file == "" {
		modules, err = recipe.Modules(m.folder)
	}
	switch ranks := recipe.IsCrossEncoder(m.folder); {
	case err != nil:
	case len(modules) == 0 || ranks != (m.output == Scores):
		m.recipe = cmp.Or(m.recipe, recipe.Plain(m.net.Pooling, m.net.Width()))
	case ranks:
		m.recipe, err = recipe.ReadCrossEncoder(m.folder, modules, m.net.VocabSize())
	default:
		m.recipe, err = recipe.Read(trainableModules{m.folder, m}, modules, m.net.Width())
	}
	switch {
	case err != nil:
		return err
	case m.recipe.Messages != nil:
		return files.Unsupportedf("a recipe that reads texts as chat messages cannot be trained")
	case !(0 <= m.recipe.Dropout && m.recipe.Dropout < 1):
		return fmt.Errorf("the rate of the recipe's Dropout is %v, but must be at least 0 and below 1", m.recipe.Dropout)
	case m.output == Vectors:
		m.dropouts[nn.AtHead] = m.recipe.Dropout
	}
	return nil
}

// ToEmbed returns a text as an embedder reads it, after the first of the named prompts that its recipe has, or else
// the default one.
func (r *Reader) ToEmbed(text string, prompts ...string) (TextIDs, error) {
	own := cmp.Or(r.model.recipe, new(recipe.Pipeline))
	prompt := own.Prompts[own.DefaultPrompt]
	for _, name := range slices.Backward(prompts) {
		prompt = cmp.Or(own.Prompts[name], prompt)
	}
	if r.IDs {
		prompt = ""
	}
	tokens, err := r.tokens(r.lower(prompt + text))
	t := TextIDs{IDs: tokens.IDs, special: tokens.Special}
	if err == nil {
		t.Prompt, err = own.Skip(r.Tokenizer, r.lower(prompt), r.limits())
	}
	return t, err
}

// followRecipe has texts lowercased and cut as they are when the model is used.
func (r *Reader) followRecipe() {
	r.lower = func(text string) string { return text }
	own := r.model.recipe
	if own == nil || r.IDs {
		return
	}
	r.lower = own.Lowercaser(r.Tokenizer, !r.SpecialTokens)
	const longest = 4096
	if limit, _ := r.Tokenizer.MaxTokens(); r.Length == 0 {
		_, positions := r.model.vocabulary()
		r.Length = min(cmp.Or(own.MaxTokens, limit), positions, longest)
	}
}
