package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/tokenizer"
	"github.com/heed/heed/models/train/data"
)

// A Corpus is data for an objective.
type Corpus struct {
	Examples []Example
	// Draw, if not nil, makes one of Examples ready each time that it is used, as by drawing its masks.
	// For a run to resume, the result must follow from its arguments and the examples alone.
	Draw func(index int, random *rand.Rand) (Example, error)
}

// A Reader is what an objective has at hand to turn rows into examples.
type Reader struct {
	Plan                           // with its Length settled
	Tokenizer *tokenizer.Tokenizer // with IDs, nil if the folder has none

	model  *Model
	parted bool // the data has blank lines
	ctx    context.Context
	digest hash.Hash  // of what a corpus draws from, besides its examples
	cut    int        // texts that were too long
	all    []data.Row // those that are held out too
	lower  func(string) string
	notes  []string // for the user
}

func (r *Reader) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.notes, text) {
		r.notes = append(r.notes, text)
	}
}

func (r *Reader) limits() tokenizer.Options {
	return tokenizer.Options{MaxTokens: r.Length, Truncate: true, Literal: !r.SpecialTokens}
}

// tokens returns those of a text or a pair, cut at the plan's Length.
func (r *Reader) tokens(texts ...string) (tokens tokenizer.Encoding, err error) {
	switch {
	case r.IDs && len(texts) > 1:
		err = errors.New("with ids, a pair must be one list")
	case r.IDs:
		tokens.IDs, err = rows.IDs(texts[0])
	case len(texts) > 1:
		tokens, err = r.Tokenizer.TokenizePair(texts[0], texts[1], r.limits())
	default:
		tokens, err = r.Tokenizer.Tokenize(texts[0], r.limits())
	}
	if tokens.Truncated {
		r.cut++
	}
	return tokens, cmp.Or(err, r.ctx.Err())
}

func (r *Reader) warnOfSpecialTokens(lines []data.Row, opts RunOptions) {
	if r.IDs || r.SpecialTokens {
		return
	}
	var removals []string
	for _, id := range r.Tokenizer.SpecialIDs() {
		if token, _ := r.Tokenizer.Token(id); token != "" {
			removals = append(removals, token, "")
		}
	}
	remover := strings.NewReplacer(removals...)
	for _, l := range lines {
		if text := strings.Join(l.Cells, "\t"); remover.Replace(text) != text {
			first := slices.IndexFunc(removals, func(token string) bool { return token != "" && strings.Contains(text, token) })
			opts.warnf("line %d spells the special token %.40q, which is learned as plain text; -special-tokens reads such as tokens", l.Line, removals[first])
			return
		}
	}
}

// EachRow collects the examples of each row, checks them, and names the line of a fault.
func (r *Reader) EachRow(lines []data.Row, examples func(cells []string) ([]Example, error)) (c Corpus, err error) {
	for _, l := range lines {
		made, err := examples(l.Cells)
		for i := 0; i < len(made) && err == nil; i++ {
			_, err = r.model.check(made[i])
		}
		if err = cmp.Or(err, r.ctx.Err()); err != nil {
			return c, l.Fault(err)
		}
		c.Examples = append(c.Examples, made...)
	}
	return c, nil
}

// ids returns those of a cell.
func (r *Reader) ids(cell string, t *tokenizer.Tokenizer, opts tokenizer.Options) ([]int, error) {
	if r.IDs {
		return rows.IDs(cell)
	}
	opts.Literal = !r.SpecialTokens
	tokens, err := t.Tokenize(cell, opts)
	return tokens.IDs, cmp.Or(err, r.ctx.Err())
}

// Text returns the ids of a line for a language model, which has an end token unless it is given as ids.
func (r *Reader) Text(cell string) ([]int, error) {
	ids, err := r.ids(cell, r.Tokenizer, tokenizer.Options{})
	if err != nil {
		return nil, err
	}
	if !r.IDs {
		if start, ok := r.Tokenizer.SpecialID(tokenizer.BOS); ok && len(ids) > 1 && ids[0] == start && ids[1] == start && r.SpecialTokens {
			ids = ids[1:] // the text spells the one that the tokenizer adds
		}
		if end, ok := r.Tokenizer.SpecialID(tokenizer.EOS); ok && (len(ids) == 0 || ids[len(ids)-1] != end) {
			ids = append(ids, end)
		}
	}
	words, _ := r.model.vocabulary()
	return ids, nn.CheckIDs("token id", ids, words)
}
