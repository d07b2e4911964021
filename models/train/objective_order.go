package train

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/roberta"
	"github.com/heed/heed/models/train/data"
)

// sentenceOrder is PoNet's: masked tokens, and how the two parts of a text stand.
type sentenceOrder struct{}

func (sentenceOrder) Spec() Spec {
	return Spec{Name: Text, Columns: []data.Column{rows.Text}, UsualLength: 512}
}

func (sentenceOrder) Loss(p *Pass) {
	p.addClasses(p.model.net.Heads[nn.SentenceOrder], p.pooled(nn.First))
	p.AddLabelLoss()
}

func (sentenceOrder) Examples(r *Reader, lines []data.Row) (Corpus, error) {
	return r.masked(lines, r.pairs)
}

// The ways in which two parts of a text can stand, for PoNet.
const (
	inOrder = iota
	swapped
	unrelated
	orders
)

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
func (r *Reader) pairs(documents [][][]int, masking roberta.Recipe) (c Corpus, err error) {
	const frame = 3
	if r.Length < frame+2 {
		return c, fmt.Errorf("a length of %d has no room for two parts of a text", r.Length)
	}
	all := passages(documents, r.Length-frame)
	if len(all) == 0 || all[0].last == len(all)-1 {
		return c, errors.New("PoNet needs two or more documents, also in a held-out part")
	}
	for _, p := range all {
		c.Examples = append(c.Examples, Example{IDs: p.ids})
		fmt.Fprintln(r.digest, p.cuts, p.first, p.last)
	}
	c.Draw = func(i int, random *rand.Rand) (Example, error) {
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
		e := Example{IDs: slices.Concat([]int{masking.StartID}, a, []int{masking.SeparatorID}, b, []int{masking.SeparatorID}), Class: class}
		e.Types, e.special = make([]int, len(e.IDs)), make([]bool, len(e.IDs))
		e.special[0], e.special[len(a)+1], e.special[len(e.IDs)-1] = true, true, true
		for t := len(a) + 2; t < len(e.IDs); t++ {
			e.Types[t] = min(1, r.model.net.Embeddings().Types.Rows()-1)
		}
		return e, nil
	}
	return c, nil
}
