package train

import (
	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/models/train/data"
)

// segments is Transformer-XL's nextToken, for which all lines are one text.
type segments struct{}

func (segments) Spec() Spec {
	return Spec{Name: Text, Columns: []data.Column{rows.Text}}
}

func (segments) Loss(p *Pass) { p.AddLabelLoss() }

func (segments) Examples(r *Reader, lines []data.Row) (Corpus, error) {
	var all []int
	for _, l := range lines {
		ids, err := r.Text(l.Cells[0])
		if err != nil {
			return Corpus{}, l.Fault(err)
		}
		all = append(all, ids...)
	}
	if len(all) < 2 {
		return Corpus{}, errOneToken
	}
	return Corpus{Examples: predicting(all, r.Length)}, nil
}
