package nn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/heed/heed/models/tokenizer"
)

// Tokens are a sequence as callers give it. Each field but IDs is either nil or as long as IDs.
type Tokens struct {
	IDs      []int
	Types    []int
	Mask     []bool // false for padding, which may stand at either end
	Segments []int  // PoNet's
	Special  []bool // PoNet's
}

// A Sequence is the real tokens of an input, checked. Its slices have an element for each, or are nil.
type Sequence struct {
	IDs           []int
	Start, Padded int // where the tokens begin in the input, and its length with the padding

	types, segments []int
	special         []bool
	before          int // how many positions the padding on the left takes
}

// Prepare checks an input, and cuts the padding off its ends.
func (s *Stack) Prepare(in Tokens) (Sequence, error) {
	e := s.Embeddings()
	err := cmp.Or(matches("Types", in.Types, in.IDs), matches("Mask", in.Mask, in.IDs),
		matches("Segments", in.Segments, in.IDs), matches("Special", in.Special, in.IDs))
	if err != nil {
		return Sequence{}, err
	}
	sequence, err := unpad(in)
	if err = cmp.Or(err, CheckIDs("token id", in.IDs, e.VocabSize()), CheckLength(e.number(&sequence, in.IDs), s.MaxTokens)); err != nil {
		return sequence, err
	}
	if e.Types != nil {
		sequence.types, err = unpadded(sequence, in.Types), CheckIDs("token type", in.Types, e.Types.Rows())
	}
	if mixer := s.Mixer(); mixer != nil && err == nil {
		err = mixer.segment(&sequence, in)
	}
	return sequence, err
}

// PrepareAll checks every input before any is run.
func PrepareAll[T any](p *Pass, s *Stack, inputs []T, convert func(T) Tokens) []Sequence {
	batch := make([]Sequence, len(inputs))
	for i, input := range inputs {
		var err error
		if batch[i], err = s.Prepare(convert(input)); err != nil {
			p.Check(fmt.Errorf("sequence %d: %w", i, err))
			return nil
		}
	}
	return batch
}

func matches[T any](name string, field []T, ids []int) error {
	if field != nil && len(field) != len(ids) {
		return fmt.Errorf("the length of %s is %d, but that of IDs is %d", name, len(field), len(ids))
	}
	return nil
}

func unpad(in Tokens) (Sequence, error) {
	start, end := 0, len(in.IDs)
	if in.Mask != nil {
		for start < end && !in.Mask[start] {
			start++
		}
		for start < end && !in.Mask[end-1] {
			end--
		}
		if hole := slices.Index(in.Mask[start:end], false); hole >= 0 {
			return Sequence{}, fmt.Errorf("the Mask hides position %d, but padding may stand only at the ends", start+hole)
		}
	}
	if start == end {
		return Sequence{}, errors.New("there are no tokens")
	}
	return Sequence{IDs: in.IDs[start:end], Start: start, Padded: len(in.IDs)}, nil
}

// unpadded returns the part of an input's field that is not padding, or nil if the field is nil.
func unpadded[T any](s Sequence, field []T) []T {
	if field == nil {
		return nil
	}
	return field[s.Start : s.Start+len(s.IDs)]
}

// number finds where the positions of s begin among the padded ids, and returns how many it needs.
func (e *Embeddings) number(s *Sequence, padded []int) int {
	if e.Padding == nil {
		s.before = s.Start
		return s.Start + len(s.IDs)
	}
	counted := 0
	for t, id := range padded[:s.Start+len(s.IDs)] {
		if t == s.Start {
			s.before = counted
		}
		if id != e.Padding.ID {
			counted++
		}
	}
	return max(counted, len(s.IDs))
}

// renumber writes the positions of the tokens of s.
func (n *Padding) renumber(positions []int, s *Sequence) {
	counted := s.before
	for t, id := range s.IDs {
		if positions[t] = n.ID; id != n.ID {
			counted++
			positions[t] += counted
		}
	}
}

// CheckIDs returns an error unless each id is from 0 to count − 1. what names them, as in "token id".
func CheckIDs(what string, ids []int, count int) error {
	for i, id := range ids {
		if id < 0 || id >= count {
			return fmt.Errorf("%s %d at position %d is out of range: the model has 0 to %d", what, id, i, count-1)
		}
	}
	return nil
}

// CheckLength returns an error if there are more tokens than the model has positions, unless those are 0.
func CheckLength(tokens, positions int) error {
	if tokens > positions && positions > 0 {
		return tooLong{tokens, positions}
	}
	return nil
}

// A tooLong matches [tokenizer.ErrTooLong], so that callers have one error to test for.
type tooLong struct{ tokens, positions int }

func (e tooLong) Error() string {
	return fmt.Sprintf("%d tokens are more than the model's %d positions", e.tokens, e.positions)
}

func (tooLong) Unwrap() error { return tokenizer.ErrTooLong }
