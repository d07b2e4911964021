package train

import (
	"cmp"
	"fmt"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/models/tokenizer"
	"github.com/heed/heed/models/train/data"
)

// translation has a decoder predict a target from a source, as in "Attention Is All You Need".
type translation struct{ columns []data.Column }

func newTranslation(t *data.Table) translation {
	usual, prompted := []data.Column{rows.Source, rows.Target}, promptColumns(t)[:3]
	instruction := data.Column{Role: "prompt", Names: []string{"instruction"}}
	if t.Has(prompted[:2]...) && (!t.Has(usual...) || t.Has(instruction)) {
		prompted[0].Nested, prompted[1].Nested = false, false
		return translation{prompted}
	}
	return translation{usual}
}

func (o translation) Spec() Spec {
	return Spec{Name: Translate, Columns: o.columns, SmoothsLabels: true, InverseSqrtDecay: true}
}

func (translation) Loss(p *Pass) { p.AddLabelLoss() }

func (translation) Examples(r *Reader, lines []data.Row) (Corpus, error) {
	return r.EachRow(lines, func(cells []string) ([]Example, error) {
		target, opts := r.Tokenizer, tokenizer.Options{MaxTokens: r.Length}
		if target != nil {
			target = target.Target()
		}
		source, err := r.ids(promptOf(cells), r.Tokenizer, opts)
		labels, unread := r.ids(cells[1], target, opts)
		if err = cmp.Or(err, unread); err != nil || len(labels) == 0 {
			return []Example{{}}, err
		}
		if longest := max(len(source), len(labels)); longest > r.Length {
			return nil, fmt.Errorf("%d tokens are over the length of %d", longest, r.Length)
		}
		return []Example{{IDs: source, Target: append([]int{r.model.net.Rules.Start}, labels[:len(labels)-1]...), Labels: labels}}, nil
	})
}
