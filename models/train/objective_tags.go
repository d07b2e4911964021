package train

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/train/data"
)

// tagging has an encoder predict each word's tag at its first token.
type tagging struct{}

// outside is the tag of a word in no entity.
const outside = "O"

func (tagging) Spec() Spec {
	return Spec{Name: Tagging, Columns: []data.Column{data.Words, data.Tags}, Output: Tags, UsualHeldOut: usualHeldOut}
}

func (tagging) Loss(p *Pass) { p.AddLabelLoss() }

// items returns those of a JSON list of strings or numbers.
func items(cell, what string) ([]string, error) {
	var list []any
	err := json.Unmarshal([]byte(cell), &list)
	texts := make([]string, len(list))
	for i, item := range list {
		switch item := item.(type) {
		case string:
			texts[i] = item
		case float64:
			texts[i] = strconv.FormatFloat(item, 'f', -1, 64)
		default:
			err = errors.ErrUnsupported
		}
	}
	if err != nil {
		return nil, fmt.Errorf(`its %s must be a JSON list, such as ["a", "b"]`, what)
	}
	return texts, nil
}

// labels returns those of the data. Numbers stand for the plan's Labels, or else have transformers' names for unnamed ones.
func (tagging) labels(r *Reader, o origin) (labels []string, err error) {
	const maxTags = 1 << 12
	if r.Labels != nil {
		return r.Labels, nil
	}
	named, numbers := map[string]bool{}, 0
	for _, l := range r.all {
		tags, err := items(l.Cells[1], "tags")
		for _, tag := range tags {
			if number, notOne := strconv.Atoi(tag); notOne != nil {
				named[tag] = true
			} else {
				numbers = max(numbers, min(number, maxTags)+1)
			}
		}
		if err == nil && (numbers > 0 && len(named) > 0 || numbers+len(named) > maxTags) {
			err = fmt.Errorf("the tags must be all names or all numbers, and of at most %d kinds", maxTags)
		}
		if err != nil {
			return nil, l.Fault(err)
		}
	}
	switch own := o.ownLabels(); {
	case numbers == 0:
		if named[outside] {
			labels = []string{outside}
		}
		delete(named, outside)
		return append(labels, slices.Sorted(maps.Keys(named))...), nil
	case o.isFor(forTags) && !r.NewHead && own[0] != unnamed(0):
		return nil, fmt.Errorf("its tags are numbers, which may count in another order than the model's; name them with -labels, in the model's order %.400s", strings.Join(own, ","))
	}
	r.note("the tags are numbers, so the model will call them LABEL_0 and so on, and the score takes 0 for no entity; -labels names them")
	for number := range numbers {
		labels = append(labels, unnamed(number))
	}
	return labels, nil
}

func (tagging) Examples(r *Reader, lines []data.Row) (Corpus, error) {
	index := map[string]int{}
	for i, label := range r.model.labels {
		index[label] = i
	}
	for number, label := range r.Labels {
		index[strconv.Itoa(number)] = index[label]
	}
	return r.EachRow(lines, func(cells []string) ([]Example, error) {
		words, err := items(cells[0], "tokens")
		tags, unread := items(cells[1], "tags")
		if err = cmp.Or(err, unread); err == nil && len(words) != len(tags) {
			err = fmt.Errorf("it has %d tags for %d tokens", len(tags), len(words))
		}
		classes := make([]int, len(tags))
		for i, tag := range tags {
			var known bool
			if classes[i], known = index[tag]; !known && err == nil {
				err = fmt.Errorf("the tag %.40q is none of the %d labels", tag, len(r.Labels))
			}
		}
		if err != nil || len(words) == 0 {
			return nil, err
		}
		e, err := r.tagged(words, classes)
		return []Example{e}, err
	})
}

// tagged reads the words with spaces between them, as the model will meet them in a text.
func (r *Reader) tagged(words []string, classes []int) (Example, error) {
	if r.IDs {
		ids, err := rows.IDs(strings.Join(words, " "))
		return Example{IDs: ids, Labels: classes}, err
	}
	opts := r.limits()
	opts.Offsets = true
	tokens, err := r.Tokenizer.Tokenize(strings.Join(words, " "), opts)
	if tokens.Truncated {
		r.cut++
	}
	labels, word, end := slices.Repeat([]int{Ignored}, len(tokens.IDs)), -1, -1 // the last word that has a token, and where it ends
	for i, span := range tokens.Offsets {
		for !tokens.Special[i] && span.End > end && word+1 < len(words) {
			word++
			end, labels[i] = end+1+len(words[word]), classes[word]
		}
	}
	return Example{IDs: tokens.IDs, Types: tokens.Types, Labels: labels, special: tokens.Special}, cmp.Or(err, r.ctx.Err())
}

func (tagging) judge(examples []Example, t *tally, _ kernels.Options) error {
	var agreed, all float64
	guesses := t.guesses
	for _, e := range examples {
		var right, guessed []string
		for _, label := range e.Labels {
			if label != Ignored {
				right, guessed, guesses = append(right, t.labels[label]), append(guessed, t.labels[guesses[0]]), guesses[1:]
			}
		}
		wanted, found := entities(right), entities(guessed)
		all += float64(len(wanted) + len(found))
		agreed += float64(len(slices.DeleteFunc(found, func(e models.Entity) bool { return !slices.Contains(wanted, e) })))
	}
	t.score.F1 = 2 * agreed / max(all, 1)
	return nil
}
