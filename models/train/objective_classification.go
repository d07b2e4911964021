package train

import (
	"math"
	"slices"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/models/train/data"
)

// classification has an encoder predict the label of a text or a pair.
type classification struct{}

func (classification) Spec() Spec {
	return Spec{Name: Classify, Columns: []data.Column{rows.Label, rows.First, rows.Second}, UsualHeldOut: math.MaxInt}
}

func (classification) Loss(p *Pass) { p.AddClassLoss() }

func (classification) Examples(r *Reader, lines []data.Row) (Corpus, error) {
	return r.EachRow(lines, func(cells []string) ([]Example, error) {
		tokens, err := r.tokens(cells[1:]...)
		return []Example{{IDs: tokens.IDs, Types: tokens.Types, Class: slices.Index(r.model.labels, cells[0]), special: tokens.Special}}, err
	})
}
