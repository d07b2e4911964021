package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/tokenizer"
)

// A corpus is data for an objective, as examples before any masks are drawn.
type corpus struct {
	examples []Example
	// draw, if not nil, makes an example ready each time that it is used.
	draw func(index int, random *rand.Rand) (Example, error)
}

// A reader turns lines into a corpus.
type reader struct {
	*Model
	Plan
	tokenizer *tokenizer.Tokenizer // with IDs, nil if the folder has none
	parted    bool                 // the data has blank lines
	ctx       context.Context
	digest    hash.Hash // of what a corpus draws from, besides its examples
	cut       int       // texts that were too long
}

func (r *reader) warnOfSpecialTokens(lines []line, opts RunOptions) {
	if r.IDs || r.SpecialTokens {
		return
	}
	var removals []string
	for _, id := range r.tokenizer.SpecialIDs() {
		if token, _ := r.tokenizer.Token(id); token != "" {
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

func (r *reader) corpus(lines []line) (corpus, error) {
	switch {
	case r.labels != nil:
		return r.eachLine(lines, r.labelled)
	case r.net.Kind == family.SegmentDecoder:
		return r.segments(lines)
	case r.net.Kind == family.Encoder:
		return r.masked(lines)
	case r.net.Kind != family.Decoder:
		return r.eachLine(lines, r.translation)
	}
	return r.eachLine(lines, r.nextTokens)
}

func (r *reader) eachLine(lines []line, examples func(cells []string) ([]Example, error)) (c corpus, err error) {
	for _, l := range lines {
		made, err := examples(l.Cells)
		for i := 0; i < len(made) && err == nil; i++ {
			_, err = r.Model.check(made[i])
		}
		if err != nil {
			return c, l.Fault(err)
		}
		c.examples = append(c.examples, made...)
	}
	return c, nil
}

// ids returns those of a cell.
func (r *reader) ids(cell string, t *tokenizer.Tokenizer, opts tokenizer.Options) ([]int, error) {
	if r.IDs {
		return rows.IDs(cell)
	}
	opts.Literal = !r.SpecialTokens
	tokens, err := t.Tokenize(cell, opts)
	return tokens.IDs, cmp.Or(err, r.ctx.Err())
}

// text returns the ids of a line for a language model, which has an end token unless it is given as ids.
func (r *reader) text(cell string) ([]int, error) {
	ids, err := r.ids(cell, r.tokenizer, tokenizer.Options{})
	if err != nil {
		return nil, err
	}
	if !r.IDs {
		if start, ok := r.tokenizer.SpecialID(tokenizer.BOS); ok && len(ids) > 1 && ids[0] == start && ids[1] == start && r.SpecialTokens {
			ids = ids[1:] // the text spells the one that the tokenizer adds
		}
		if end, ok := r.tokenizer.SpecialID(tokenizer.EOS); ok && (len(ids) == 0 || ids[len(ids)-1] != end) {
			ids = append(ids, end)
		}
	}
	words, _ := r.vocabulary()
	return ids, nn.CheckIDs("token id", ids, words)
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

func (r *reader) nextTokens(cells []string) ([]Example, error) {
	ids, err := r.text(cells[0])
	if err == nil && len(ids) < 2 {
		err = errOneToken
	}
	return predicting(ids, r.Length), err
}

// segments joins all lines into one text.
func (r *reader) segments(lines []line) (corpus, error) {
	var all []int
	for _, l := range lines {
		ids, err := r.text(l.Cells[0])
		if err != nil {
			return corpus{}, l.Fault(err)
		}
		all = append(all, ids...)
	}
	if len(all) < 2 {
		return corpus{}, errOneToken
	}
	return corpus{examples: predicting(all, r.Length)}, nil
}

func (r *reader) translation(cells []string) ([]Example, error) {
	target, opts := r.tokenizer, tokenizer.Options{MaxTokens: r.Length}
	if target != nil {
		target = target.Target()
	}
	source, err := r.ids(cells[0], r.tokenizer, opts)
	labels, unread := r.ids(cells[1], target, opts)
	if err = cmp.Or(err, unread); err != nil || len(labels) == 0 {
		return []Example{{}}, err
	}
	if longest := max(len(source), len(labels)); longest > r.Length {
		return nil, fmt.Errorf("%d tokens are over the length of %d", longest, r.Length)
	}
	return []Example{{IDs: source, Target: append([]int{r.net.Rules.Start}, labels[:len(labels)-1]...), Labels: labels}}, nil
}

func (r *reader) labelled(cells []string) ([]Example, error) {
	var tokens tokenizer.Encoding
	var err error
	switch opts := (tokenizer.Options{MaxTokens: r.Length, Truncate: true, Literal: !r.SpecialTokens}); {
	case r.IDs && len(cells) > 2:
		err = errors.New("with ids, a pair must be one list")
	case r.IDs:
		tokens.IDs, err = rows.IDs(cells[1])
	case len(cells) > 2:
		tokens, err = r.tokenizer.TokenizePair(cells[1], cells[2], opts)
	default:
		tokens, err = r.tokenizer.Tokenize(cells[1], opts)
	}
	if tokens.Truncated {
		r.cut++
	}
	return []Example{{IDs: tokens.IDs, Types: tokens.Types, Class: slices.Index(r.labels, cells[0]), special: tokens.Special}}, cmp.Or(err, r.ctx.Err())
}

// holdOut returns the lines to train on, and a share of them to test on: rows of a table at random, or the end of a text.
func holdOut(lines []line, share float64, table bool, seed uint64) (kept, held []line) {
	count := min(int(math.Round(float64(share*float64(len(lines))))), len(lines)-1)
	if table && count > 0 {
		stream(seed, forHoldingOut, 0).Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	}
	return lines[:len(lines)-count], lines[len(lines)-count:]
}
