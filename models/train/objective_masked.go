package train

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/roberta"
	"github.com/heed/heed/models/tokenizer"
	"github.com/heed/heed/models/train/data"
)

// maskedTokens has an encoder predict the tokens that are hidden from it, as RoBERTa does.
type maskedTokens struct{}

func (maskedTokens) Spec() Spec {
	return Spec{Columns: []data.Column{rows.Text}, UsualLength: 512}
}

func (maskedTokens) Loss(p *Pass) { p.AddLabelLoss() }

func (maskedTokens) Examples(r *Reader, lines []data.Row) (Corpus, error) {
	return r.masked(lines, r.packed)
}

// recipe returns the special ids: the tokenizer's, or else those of config.json or the family's usual ones.
func (r *Reader) recipe() (roberta.Recipe, error) {
	words, _ := r.model.vocabulary()
	if r.Tokenizer != nil {
		recipe, err := roberta.NewRecipe(r.Tokenizer)
		if err == nil && recipe.VocabSize > words {
			err = fmt.Errorf("its tokenizer has %d ids, but the vocab_size of config.json is %d", recipe.VocabSize, words)
		}
		return recipe, err
	}
	const bertCLS, bertSep, bertMask = 101, 102, 103
	recipe := roberta.Recipe{VocabSize: words, StartID: 0, SeparatorID: 2, MaskID: words - 1}
	if r.model.net.Embeddings().Padding == nil && words > bertMask {
		recipe.StartID, recipe.SeparatorID, recipe.MaskID = bertCLS, bertSep, bertMask
	}
	recipe.StartID = setting(r.model.origin, "cls_token_id", setting(r.model.origin, "bos_token_id", recipe.StartID))
	recipe.SeparatorID = setting(r.model.origin, "sep_token_id", setting(r.model.origin, "eos_token_id", recipe.SeparatorID))
	recipe.MaskID = setting(r.model.origin, "mask_token_id", recipe.MaskID)
	if padding := r.model.tape.Padding[r.model.net.Embeddings().Words]; 0 <= padding && padding < words {
		recipe.SpecialIDs = []int{padding}
	}
	return recipe, nil
}

// documents returns the sentences of each. Blank lines part them or, if the data has none, each line is one.
func (r *Reader) documents(lines []data.Row, recipe roberta.Recipe) (documents [][][]int, err error) {
	for i, l := range lines {
		ids, err := r.ids(l.Cells[0], r.Tokenizer, tokenizer.Options{Bare: true})
		if err = cmp.Or(err, nn.CheckIDs("token id", ids, recipe.VocabSize)); err != nil {
			return nil, l.Fault(err)
		}
		if n := len(ids); n >= 2 && ids[0] == recipe.StartID && ids[n-1] == recipe.SeparatorID {
			ids = ids[1 : n-1]
		}
		if i == 0 || l.AfterBlank || !r.parted {
			documents = append(documents, nil)
		}
		documents[len(documents)-1] = append(documents[len(documents)-1], ids)
	}
	return documents, nil
}

// A layout returns the examples that documents make, and how to draw the tokens of each, unless they are fixed.
type layout func(documents [][][]int, recipe roberta.Recipe) (Corpus, error)

// masked returns the examples of a layout, with masks that are drawn for each use.
func (r *Reader) masked(lines []data.Row, layOut layout) (c Corpus, err error) {
	recipe, err := r.recipe()
	if err != nil {
		return c, err
	}
	documents, err := r.documents(lines, recipe)
	if err != nil {
		return c, err
	}
	fmt.Fprintln(r.digest, recipe.VocabSize, recipe.StartID, recipe.SeparatorID, recipe.MaskID, recipe.SpecialIDs)
	plain, err := layOut(documents, recipe)
	if err == nil && plain.Examples == nil {
		err = errors.New("there are no tokens")
	}
	return Corpus{plain.Examples, func(i int, random *rand.Rand) (Example, error) {
		e, undrawn := plain.example(i, random)
		ids, targets, err := recipe.Mask(e.IDs, random)
		e.IDs, e.Labels = ids, slices.Repeat([]int{Ignored}, len(ids))
		for _, target := range targets {
			e.Labels[target.Position] = target.ID
		}
		return e, cmp.Or(undrawn, err)
	}}, err
}

func (r *Reader) packed(documents [][][]int, recipe roberta.Recipe) (c Corpus, err error) {
	together := len(documents)
	if r.WithinDocuments {
		together = 1
	}
	for group := range slices.Chunk(documents, together) {
		sequences, err := recipe.Pack(group, roberta.PackOptions{MaxTokens: r.Length, SplitLong: true})
		if err != nil {
			return c, err
		}
		for _, ids := range sequences {
			c.Examples = append(c.Examples, Example{IDs: ids})
		}
	}
	return c, nil
}
