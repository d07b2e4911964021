package train

import (
	"cmp"
	"errors"
	"slices"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/models/tokenizer"
	"github.com/heed/heed/models/train/data"
)

// classification has an encoder predict the label of a text or a pair.
type classification struct{}

func (classification) Spec() Spec {
	return Spec{Columns: []data.Column{rows.Label, rows.First, rows.Second}}
}

func (classification) Loss(p *Pass) { p.AddClassLoss() }

func (classification) Examples(r *Reader, lines []data.Row) (Corpus, error) {
	return r.EachRow(lines, func(cells []string) ([]Example, error) {
		var tokens tokenizer.Encoding
		var err error
		switch opts := (tokenizer.Options{MaxTokens: r.Length, Truncate: true, Literal: !r.SpecialTokens}); {
		case r.IDs && len(cells) > 2:
			err = errors.New("with ids, a pair must be one list")
		case r.IDs:
			tokens.IDs, err = rows.IDs(cells[1])
		case len(cells) > 2:
			tokens, err = r.Tokenizer.TokenizePair(cells[1], cells[2], opts)
		default:
			tokens, err = r.Tokenizer.Tokenize(cells[1], opts)
		}
		if tokens.Truncated {
			r.cut++
		}
		return []Example{{IDs: tokens.IDs, Types: tokens.Types, Class: slices.Index(r.model.labels, cells[0]), special: tokens.Special}}, cmp.Or(err, r.ctx.Err())
	})
}
