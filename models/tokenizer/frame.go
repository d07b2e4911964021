package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxTemplateLength bounds the ids that a template may put around a text.
const maxTemplateLength = 1024

// A frame is the work of a post-processor.
type frame struct {
	single, pair template
	trimsOffsets bool // spans leave out the spaces at a token's ends
	prefixSpace  bool // except for the one that was put before the text
}

// A template lists the special tokens and the texts of an encoding, in order.
type template []slot

type slot struct {
	text   int // 0, 1 or noText
	id     int // if there is no text
	typeID int
}

const noText = -1

// wrap returns the slots of a text between special tokens, all of one type.
func wrap(typeID int, before []int, text int, after []int) template {
	var t template
	for _, id := range slices.Concat(before, after) {
		t = append(t, slot{text: noText, id: id, typeID: typeID})
	}
	return slices.Insert(t, len(before), slot{text: text, typeID: typeID})
}

// enclose sets the templates. The second text of a pair begins with between.
func (f *frame) enclose(before, between, after []int, secondType int) {
	f.single = wrap(0, before, 0, after)
	f.pair = slices.Concat(f.single, wrap(secondType, between, 1, after))
}

// addPostProcessor applies a step of tokenizer.json to a frame.
func (f *frame) addPostProcessor(s step) error {
	if s.Type != "ByteLevel" && f.single != nil {
		return unsupported("a second post_processor that adds tokens, %.40q,", s.Type)
	}
	if s.Type == "ByteLevel" || s.Type == "RobertaProcessing" {
		f.trimsOffsets, f.prefixSpace = or(s.TrimOffsets, true), or(s.AddPrefixSpace, true)
	}
	switch s.Type {
	case "ByteLevel":
		return nil
	case "TemplateProcessing":
		var errSingle, errPair error
		f.single, errSingle = s.template("single", s.Single, "A")
		f.pair, errPair = s.template("pair", s.Pair, "AB")
		return cmp.Or(errSingle, errPair)
	}
	cls, okCLS := s.CLS[1].(float64)
	sep, okSep := s.Sep[1].(float64)
	if !okCLS || !okSep {
		return errors.New("cls and sep must each be a token and its id")
	}
	if s.Type == "BertProcessing" {
		f.enclose([]int{int(cls)}, nil, []int{int(sep)}, 1)
	} else {
		f.enclose([]int{int(cls)}, []int{int(sep)}, []int{int(sep)}, 0)
	}
	return nil
}

type templateItem struct {
	SpecialToken, Sequence *struct {
		ID     string
		TypeID int `json:"type_id"`
	}
}

// template reads a template that holds the texts with the one-letter names.
func (s step) template(name string, items []templateItem, texts string) (template, error) {
	var t template
	var seen []string
	for _, item := range items {
		if text := item.Sequence; text != nil {
			t = append(t, slot{text: strings.Index(texts, text.ID), typeID: text.TypeID})
			seen = append(seen, text.ID)
		} else if special := item.SpecialToken; special != nil {
			token, ok := s.SpecialTokens[special.ID]
			if !ok {
				return nil, fmt.Errorf("special_tokens lacks %.40q", special.ID)
			}
			for _, id := range token.IDs {
				t = append(t, slot{text: noText, id: id, typeID: special.TypeID})
			}
		} else {
			return nil, fmt.Errorf("template %q has an item that is neither a text nor a token", name)
		}
		if len(t) > maxTemplateLength {
			return nil, fmt.Errorf("template %q adds over %d ids", name, maxTemplateLength)
		}
	}
	if slices.Sort(seen); !slices.Equal(seen, strings.Split(texts, "")) {
		return nil, unsupported("a template %q that does not hold each text once", name)
	}
	return t, nil
}

// trimOffsets takes as many characters off each span as its token has spaces at that end.
func (t *Tokenizer) trimOffsets(tokens tokenList, text string) {
	isSpace := func(r rune) bool { return r == 'Ġ' || unicode.IsSpace(r) }
	for i, id := range tokens.ids {
		token := &tokens.places[i]
		spelling, _ := t.vocab.token(int(id))
		if added := t.vocab.added[int(id)]; added != nil && (added.LStrip || added.RStrip) {
			spelling = text[token.Start:token.End] // with the space that it swallowed
		}
		leading := utf8.RuneCountInString(spelling[:len(spelling)-len(strings.TrimLeftFunc(spelling, isSpace))])
		trailing := utf8.RuneCountInString(spelling[len(strings.TrimRightFunc(spelling, isSpace)):])
		if leading == 1 && t.frame.prefixSpace && (i == 0 || token.Start == 0) {
			leading = 0
		}
		for range leading {
			token.Start += charLength(text[token.Start:token.End])
		}
		for range trailing {
			_, size := utf8.DecodeLastRuneInString(text[token.Start:token.End])
			token.End -= size
		}
	}
}
