package models

import (
	"errors"
	"fmt"
	"slices"

	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/tokenizer"
)

// An Input is a text, a pair of texts, or token ids. The zero value is the empty text.
type Input struct {
	kind          inputKind
	first, second string
	ids           []int
}

type inputKind int

const (
	oneText inputKind = iota
	twoTexts
	tokenIDs
)

// Text returns the input of one text.
func Text(text string) Input { return Input{first: text} }

// Texts returns an input for each text.
func Texts(texts ...string) []Input {
	inputs := make([]Input, len(texts))
	for i, text := range texts {
		inputs[i] = Text(text)
	}
	return inputs
}

// Pair returns the input of two texts that the model reads together, such as a question and an answer.
func Pair(first, second string) Input { return Input{kind: twoTexts, first: first, second: second} }

// IDs returns an input that needs no tokenizer. The ids include the special ones, and have type 0.
func IDs(ids []int) Input { return Input{kind: tokenIDs, ids: ids} }

// An InputError says which input of a call is at fault. All are checked before any is run.
type InputError struct {
	Index int
	Err   error
}

func (e *InputError) Error() string { return fmt.Sprintf("input %d: %v", e.Index, e.Err) }

func (e *InputError) Unwrap() error { return e.Err }

// tokenize returns the tokens of an input.
func (m *Model) tokenize(in Input, opts tokenizer.Options) (tokenizer.Encoding, error) {
	return tokenizeWith(m.Tokenizer, in, opts)
}

func tokenizeWith(find func() (*tokenizer.Tokenizer, error), in Input, opts tokenizer.Options) (tokens tokenizer.Encoding, err error) {
	t, err := find()
	switch {
	case in.kind == tokenIDs:
		return tokenizer.Encoding{IDs: in.ids}, nil
	case err != nil:
	case in.kind == twoTexts:
		tokens, err = t.TokenizePair(in.first, in.second, opts)
	default:
		tokens, err = t.Tokenize(in.first, opts)
	}
	if errors.Is(err, ErrTooLong) { // the tokenizer stops at the limit
		err = tooLong(opts.MaxTokens)
	}
	return tokens, err
}

func tooLong(limit int) error {
	return fmt.Errorf("%d tokens or more are over the model's limit of %d: %w", limit+1, limit, ErrTooLong)
}

// limits returns the options for tokenizing a text for so many positions. A text is cut where the
// tokenizer's own settings say, if that is earlier.
func (m *Model) limits(positions int, opts Options) tokenizer.Options {
	if opts.Truncate {
		positions = m.withinTokenizer(positions)
	}
	return tokenizer.Options{MaxTokens: positions, Truncate: opts.Truncate, Literal: opts.Literal}
}

func (m *Model) withinTokenizer(positions int) int {
	if t, err := m.Tokenizer(); err == nil {
		if limit, ok := t.MaxTokens(); ok {
			return min(positions, limit)
		}
	}
	return positions
}

// prepare checks so many inputs for the encoder, whose tokens it gets one after the other.
func (m *Model) prepare(p *nn.Pass, count int, opts Options, tokens func(i int) (tokenizer.Encoding, error)) []nn.Sequence {
	var batch []nn.Sequence
	for i := 0; i < count && p.OK(); i++ {
		var s nn.Sequence
		t, err := tokens(i)
		if err == nil {
			s, err = m.sequence(t)
		}
		if batch = append(batch, s); err != nil {
			p.Check(&InputError{i, err})
		} else {
			opts.report(i, t)
		}
	}
	return batch
}

func (m *Model) sequence(t tokenizer.Encoding) (nn.Sequence, error) {
	if m.Translates() && m.net.Heads[nn.TextClass] != nil && !slices.Contains(t.IDs, m.net.ClassToken) {
		return nn.Sequence{}, fmt.Errorf("the classifier reads the end token, id %d, and there is none", m.net.ClassToken)
	}
	return m.net.Reader().Prepare(nn.Tokens{IDs: t.IDs, Types: t.Types, Special: m.framing(t)})
}

func (opts Options) report(input int, t tokenizer.Encoding) {
	if opts.OnRead != nil {
		opts.OnRead(input, Extent{len(t.IDs), t.Truncated})
	}
}

// framing marks the tokenizer's own [CLS] and [SEP] for PoNet, whatever their ids.
func (m *Model) framing(t tokenizer.Encoding) []bool {
	if m.net.Mixer() == nil || t.Special == nil {
		return nil
	}
	special := make([]bool, len(t.IDs))
	for _, role := range []tokenizer.Role{tokenizer.CLS, tokenizer.Sep} {
		id, ok := m.tokenizer.value.SpecialID(role)
		for i := range special {
			special[i] = special[i] || t.Special[i] || ok && t.IDs[i] == id
		}
	}
	return special
}
