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
	return Spec{Name: Text, Columns: []data.Column{rows.Text}, UsualLength: 512}
}

func (maskedTokens) Loss(p *Pass) { p.AddLabelLoss() }

func (maskedTokens) Examples(r *Reader, lines []data.Row) (Corpus, error) {
	return r.masked(lines, r.packed)
}

// masking returns the special ids: the tokenizer's, or else those of config.json or the family's usual ones.
func (r *Reader) masking() (roberta.Recipe, error) {
	words, _ := r.model.vocabulary()
	if r.Tokenizer != nil {
		masking, err := roberta.NewRecipe(r.Tokenizer)
		if err == nil && masking.VocabSize > words {
			err = fmt.Errorf("its tokenizer has %d ids, but the vocab_size of config.json is %d", masking.VocabSize, words)
		}
		return masking, err
	}
	const bertCLS, bertSep, bertMask = 101, 102, 103
	masking := roberta.Recipe{VocabSize: words, StartID: 0, SeparatorID: 2, MaskID: words - 1}
	if r.model.net.Embeddings().Padding == nil && words > bertMask {
		masking.StartID, masking.SeparatorID, masking.MaskID = bertCLS, bertSep, bertMask
	}
	masking.StartID = setting(r.model.origin, "cls_token_id", setting(r.model.origin, "bos_token_id", masking.StartID))
	masking.SeparatorID = setting(r.model.origin, "sep_token_id", setting(r.model.origin, "eos_token_id", masking.SeparatorID))
	masking.MaskID = setting(r.model.origin, "mask_token_id", masking.MaskID)
	if padding := r.model.tape.Padding[r.model.net.Embeddings().Words]; 0 <= padding && padding < words {
		masking.SpecialIDs = []int{padding}
	}
	return masking, nil
}

// documents returns the sentences of each. Blank lines part them or, if the data has none, each line is one.
func (r *Reader) documents(lines []data.Row, masking roberta.Recipe) (documents [][][]int, err error) {
	for i, l := range lines {
		ids, err := r.ids(l.Cells[0], r.Tokenizer, tokenizer.Options{Bare: true})
		if err = cmp.Or(err, nn.CheckIDs("token id", ids, masking.VocabSize)); err != nil {
			return nil, l.Fault(err)
		}
		if n := len(ids); n >= 2 && ids[0] == masking.StartID && ids[n-1] == masking.SeparatorID {
			ids = ids[1 : n-1]
		}
		if i == 0 || l.AfterBlank || !r.parted {
			documents = append(documents, nil)
		}
		documents[len(documents)-1] = append(documents[len(documents)-1], ids)
	}
	return documents, nil
}

// A layout returns the examples that documents make, before any masks.
type layout func(documents [][][]int, masking roberta.Recipe) (Corpus, error)

// masked returns the examples of a layout, with masks that are drawn for each use.
func (r *Reader) masked(lines []data.Row, layOut layout) (c Corpus, err error) {
	masking, err := r.masking()
	if err != nil {
		return c, err
	}
	documents, err := r.documents(lines, masking)
	if err != nil {
		return c, err
	}
	fmt.Fprintln(r.digest, masking.VocabSize, masking.StartID, masking.SeparatorID, masking.MaskID, masking.SpecialIDs)
	plain, err := layOut(documents, masking)
	if err == nil && plain.Examples == nil {
		err = errors.New("there are no tokens")
	}
	return Corpus{plain.Examples, func(i int, random *rand.Rand) (Example, error) {
		e, undrawn := plain.example(i, random)
		ids, targets, err := masking.Mask(e.IDs, random)
		e.IDs, e.Labels = ids, slices.Repeat([]int{Ignored}, len(ids))
		for _, target := range targets {
			e.Labels[target.Position] = target.ID
		}
		return e, cmp.Or(undrawn, err)
	}}, err
}

func (r *Reader) packed(documents [][][]int, masking roberta.Recipe) (c Corpus, err error) {
	together := len(documents)
	if r.WithinDocuments {
		together = 1
	}
	for group := range slices.Chunk(documents, together) {
		sequences, err := masking.Pack(group, roberta.PackOptions{MaxTokens: r.Length, SplitLong: true})
		if err != nil {
			return c, err
		}
		for _, ids := range sequences {
			c.Examples = append(c.Examples, Example{IDs: ids})
		}
	}
	return c, nil
}
