package train

import (
	"errors"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/models/train/data"
)

// nextToken has a decoder predict each token of a text from those before it.
type nextToken struct{}

func (nextToken) Spec() Spec {
	return Spec{Name: Text, Columns: []data.Column{rows.Text}, UsualLength: 4096}
}

func (nextToken) Loss(p *Pass) { p.AddLabelLoss() }

func (nextToken) Examples(r *Reader, lines []data.Row) (Corpus, error) {
	return r.EachRow(lines, func(cells []string) ([]Example, error) {
		ids, err := r.Text(cells[0])
		if err == nil && len(ids) < 2 {
			err = errOneToken
		}
		return predicting(ids, r.Length), err
	})
}

// predicting cuts a text into examples of so many tokens, each with the next as its label.
func predicting(ids []int, length int) (examples []Example) {
	for first := 0; first+1 < len(ids); first += length {
		end := min(first+length, len(ids)-1)
		examples = append(examples, Example{IDs: ids[first:end], Labels: ids[first+1 : end+1]})
	}
	return examples
}

var errOneToken = errors.New("it has fewer than two tokens, so there is nothing to predict")
