package models

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/tokenizer"
)

// A view is what the model reads at once of a long encoding: some tokens of its last text, with all that stands around that text.
type view struct {
	tokenizer.Encoding
	first, end int // the tokens of the long encoding that it has of the text
	shift      int // how much earlier they come here
}

// views cuts an encoding whose last text has so many tokens. They overlap by up to so many.
func views(all tokenizer.Encoding, tokens, limit, overlap int) (parts []view, err error) {
	stop := len(all.IDs)
	for stop > 0 && all.Special[stop-1] {
		stop--
	}
	start, room := stop-tokens, limit-(len(all.IDs)-tokens)
	if room < min(tokens, max(limit/4, 1)) {
		return nil, fmt.Errorf("the other %d tokens leave too few of the model's %d for the text: %w", limit-room, limit, ErrTooLong)
	}
	for first := start; ; first += room - min(overlap, room/2) {
		end := min(first+room, stop)
		part := func(field []int) []int { return slices.Concat(field[:start], field[first:end], field[stop:]) }
		parts = append(parts, view{tokenizer.Encoding{IDs: part(all.IDs), Types: part(all.Types)}, first, end, first - start})
		if end == stop {
			return parts, nil
		}
	}
}

// longInputs are inputs of any length, as a batch of their views.
type longInputs struct {
	encodings []tokenizer.Encoding // of each input
	batch     []nn.Sequence
	views     []view
	inputs    []int // that each view is of
}

// prepareLong is like prepare for inputs that are cut into views.
func (m *Model) prepareLong(p *nn.Pass, count int, opts Options, cut func(i int) (tokenizer.Encoding, []view, error)) (long longInputs) {
	for i := 0; i < count && p.OK(); i++ {
		all, parts, err := cut(i)
		for _, v := range parts {
			s, fault := m.sequence(v.Encoding)
			long.batch, long.inputs, err = append(long.batch, s), append(long.inputs, i), cmp.Or(err, fault)
		}
		if long.encodings, long.views = append(long.encodings, all), append(long.views, parts...); err != nil {
			p.Check(&InputError{i, err})
		} else {
			opts.report(i, all)
		}
	}
	return long
}
