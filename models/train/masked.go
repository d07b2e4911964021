package train

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/roberta"
	"github.com/heed/heed/models/tokenizer"
)

// recipe returns the special ids: the tokenizer's, or else those of config.json or the family's usual ones.
func (r *reader) recipe() (roberta.Recipe, error) {
	words, _ := r.vocabulary()
	if r.tokenizer != nil {
		recipe, err := roberta.NewRecipe(r.tokenizer)
		if err == nil && recipe.VocabSize > words {
			err = fmt.Errorf("its tokenizer has %d ids, but the vocab_size of config.json is %d", recipe.VocabSize, words)
		}
		return recipe, err
	}
	const bertCLS, bertSep, bertMask = 101, 102, 103
	recipe := roberta.Recipe{VocabSize: words, StartID: 0, SeparatorID: 2, MaskID: words - 1}
	if r.net.Embeddings().Padding == nil && words > bertMask {
		recipe.StartID, recipe.SeparatorID, recipe.MaskID = bertCLS, bertSep, bertMask
	}
	recipe.StartID = setting(r.origin, "cls_token_id", setting(r.origin, "bos_token_id", recipe.StartID))
	recipe.SeparatorID = setting(r.origin, "sep_token_id", setting(r.origin, "eos_token_id", recipe.SeparatorID))
	recipe.MaskID = setting(r.origin, "mask_token_id", recipe.MaskID)
	if padding := r.tape.Padding[r.net.Embeddings().Words]; 0 <= padding && padding < words {
		recipe.SpecialIDs = []int{padding}
	}
	return recipe, nil
}

// documents returns the sentences of each. Blank lines part them or, if the data has none, each line is one.
func (r *reader) documents(lines []line, recipe roberta.Recipe) (documents [][][]int, err error) {
	for i, l := range lines {
		ids, err := r.ids(l.Cells[0], r.tokenizer, tokenizer.Options{Bare: true})
		if err = cmp.Or(err, nn.CheckIDs("token id", ids, recipe.VocabSize)); err != nil {
			return nil, l.Fault(err)
		}
		if n := len(ids); n >= 2 && ids[0] == recipe.StartID && ids[n-1] == recipe.SeparatorID {
			ids = ids[1 : n-1]
		}
		if i == 0 || l.afterBlank || !r.parted {
			documents = append(documents, nil)
		}
		documents[len(documents)-1] = append(documents[len(documents)-1], ids)
	}
	return documents, nil
}

func (r *reader) masked(lines []line) (c corpus, err error) {
	recipe, err := r.recipe()
	if err != nil {
		return c, err
	}
	documents, err := r.documents(lines, recipe)
	if err != nil {
		return c, err
	}
	fmt.Fprintln(r.digest, recipe.VocabSize, recipe.StartID, recipe.SeparatorID, recipe.MaskID, recipe.SpecialIDs)
	shape := func(i int, _ *rand.Rand) Example { return c.examples[i] }
	if r.ordersSentences() {
		c.examples, shape, err = r.pairs(documents, recipe)
	} else {
		c.examples, err = r.packed(documents, recipe)
	}
	if err == nil && c.examples == nil {
		err = errors.New("there are no tokens")
	}
	c.draw = func(i int, random *rand.Rand) (Example, error) {
		e := shape(i, random)
		ids, targets, err := recipe.Mask(e.IDs, random)
		e.IDs, e.Labels = ids, slices.Repeat([]int{Ignored}, len(ids))
		for _, target := range targets {
			e.Labels[target.Position] = target.ID
		}
		return e, err
	}
	return c, err
}

func (r *reader) packed(documents [][][]int, recipe roberta.Recipe) (examples []Example, err error) {
	together := len(documents)
	if r.WithinDocuments {
		together = 1
	}
	for group := range slices.Chunk(documents, together) {
		sequences, err := recipe.Pack(group, roberta.PackOptions{MaxTokens: r.Length, SplitLong: true})
		if err != nil {
			return nil, err
		}
		for _, ids := range sequences {
			examples = append(examples, Example{IDs: ids})
		}
	}
	return examples, nil
}

// A passage is as many sentences of a document as fit in an example.
type passage struct {
	ids, cuts   []int // the cuts are between sentences
	first, last int   // the passages of its document
}

func passages(documents [][][]int, room int) (all []passage) {
	for _, document := range documents {
		first := len(all)
		for _, sentence := range document {
			for part := range slices.Chunk(sentence, room) {
				if n := len(all); n == first || len(all[n-1].ids)+len(part) > room {
					all = append(all, passage{})
				} else {
					all[n-1].cuts = append(all[n-1].cuts, len(all[n-1].ids))
				}
				all[len(all)-1].ids = append(all[len(all)-1].ids, part...)
			}
		}
		for i := first; i < len(all); i++ {
			all[i].first, all[i].last = first, len(all)-1
		}
	}
	return all
}

// halves cuts a passage between two sentences, or anywhere if it is one.
func (p passage) halves(random *rand.Rand) (a, b []int) {
	at := 1 + random.IntN(max(len(p.ids)-1, 1))
	if p.cuts != nil {
		at = p.cuts[random.IntN(len(p.cuts))]
	}
	return p.ids[:at], p.ids[at:]
}

// pairs returns PoNet's examples, and how to draw [CLS] a [SEP] b [SEP] from each.
func (r *reader) pairs(documents [][][]int, recipe roberta.Recipe) (examples []Example, shape func(int, *rand.Rand) Example, err error) {
	const frame = 3
	if r.Length < frame+2 {
		return nil, nil, fmt.Errorf("a length of %d has no room for two parts of a text", r.Length)
	}
	all := passages(documents, r.Length-frame)
	if len(all) == 0 || all[0].last == len(all)-1 {
		return nil, nil, errors.New("PoNet needs two or more documents, also in a held-out part")
	}
	for _, p := range all {
		examples = append(examples, Example{IDs: p.ids})
		fmt.Fprintln(r.digest, p.cuts, p.first, p.last)
	}
	return examples, func(i int, random *rand.Rand) Example {
		p, class := all[i], random.IntN(orders)
		a, b := p.halves(random)
		switch class {
		case swapped:
			a, b = b, a
		case unrelated:
			own := p.last - p.first + 1
			_, b = all[(p.last+1+random.IntN(len(all)-own))%len(all)].halves(random)
			b = b[:min(len(b), r.Length-frame-len(a))]
		}
		e := Example{IDs: slices.Concat([]int{recipe.StartID}, a, []int{recipe.SeparatorID}, b, []int{recipe.SeparatorID}), Class: class}
		e.Types, e.special = make([]int, len(e.IDs)), make([]bool, len(e.IDs))
		e.special[0], e.special[len(a)+1], e.special[len(e.IDs)-1] = true, true, true
		for t := len(a) + 2; t < len(e.IDs); t++ {
			e.Types[t] = min(1, r.net.Embeddings().Types.Rows()-1)
		}
		return e
	}, nil
}
