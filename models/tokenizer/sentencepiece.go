package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// The types of piece, in SentencePiece and GGUF alike.
const (
	normalPiece = 1 + iota
	unknownPiece
	controlPiece
	userPiece
)

// The numbers of the fields in sentencepiece_model.proto.
const (
	modelPieces, modelTrainer, modelNormalizer = 1, 2, 3

	pieceText, pieceScore, pieceType = 1, 2, 3

	trainerModelType, trainerSpaceAsSuffix, trainerByteFallback = 3, 24, 35

	normalizerCharsMap, normalizerDummyPrefix, normalizerSqueeze, normalizerEscape = 2, 3, 4, 5
)

// A message is a protocol buffer. Of a repeated field, it keeps the last value.
type message struct {
	numbers [trainerByteFallback + 1]*uint64
	bytes   [modelNormalizer + 1][]byte
}

var errNotSentencePiece = errors.New("it is cut short, or is not a SentencePiece model")

// parseMessage also hands each value of field 1, if it holds bytes, to each.
func parseMessage(data []byte, each func([]byte)) (m message, err error) {
	for len(data) > 0 {
		field, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return m, errNotSentencePiece
		}
		_, _, tag := protowire.ConsumeTag(data)
		value := data[tag:size]
		data = data[size:]
		switch {
		case kind == protowire.BytesType && int(field) < len(m.bytes):
			if m.bytes[field], _ = protowire.ConsumeBytes(value); field == 1 && each != nil {
				each(m.bytes[field])
			}
		case kind == protowire.VarintType && int(field) < len(m.numbers):
			n, _ := protowire.ConsumeVarint(value)
			m.numbers[field] = &n
		case kind == protowire.Fixed32Type && int(field) < len(m.numbers):
			bits, _ := protowire.ConsumeFixed32(value)
			n := uint64(bits)
			m.numbers[field] = &n
		}
	}
	return m, nil
}

// readSentencePiece sets the pipeline from a SentencePiece file.
func (d *definition) readSentencePiece(data []byte) error {
	var pieces [][]byte
	file, err := parseMessage(data, func(piece []byte) { pieces = append(pieces, piece) })
	trainer, errTrainer := parseMessage(file.bytes[modelTrainer], nil)
	normalizer, errNormalizer := parseMessage(file.bytes[modelNormalizer], nil)
	switch {
	case cmp.Or(err, errTrainer, errNormalizer) != nil || file.bytes[modelNormalizer] == nil:
		return errNotSentencePiece
	case or(trainer.numbers[trainerModelType], 1) != 1:
		return unsupported("a SentencePiece model_type other than unigram")
	case or(trainer.numbers[trainerSpaceAsSuffix], 0) != 0:
		return unsupported("treat_whitespace_as_suffix")
	case or(normalizer.numbers[normalizerEscape], 1) == 0:
		return unsupported("escape_whitespaces turned off")
	}

	// These count as pre-tokenizers because added tokens are cut out before all of them.
	if table := normalizer.bytes[normalizerCharsMap]; len(table) > 0 {
		m, err := newCharsMap(table)
		if err != nil {
			return err
		}
		d.preTokenizers = append(d.preTokenizers, rewrite(m.byLongestKey).stage)
	}
	if or(normalizer.numbers[normalizerSqueeze], 1) != 0 {
		d.preTokenizers = append(d.preTokenizers, rewrite(squeezeSpaces).stage)
	}
	if or(normalizer.numbers[normalizerDummyPrefix], 1) != 0 {
		d.preTokenizers = append(d.preTokenizers, prepend(" ").stage)
	}
	d.preTokenizers = append(d.preTokenizers, metaspace(spaceMark, prefixNever, false)...)

	d.model = modelSettings{Kind: kindUnigram, ByteFallback: or(trainer.numbers[trainerByteFallback], 0) != 0}
	return d.model.readPieces(pieces)
}

func (s *modelSettings) readPieces(pieces [][]byte) error {
	var items []item
	for _, data := range pieces {
		piece, err := parseMessage(data, nil)
		text := string(piece.bytes[pieceText])
		if err != nil || !utf8.ValidString(text) || len(text) > maxPieceLength {
			return errNotSentencePiece
		}
		score := float64(math.Float32frombits(uint32(or(piece.numbers[pieceScore], 0))))
		switch or(piece.numbers[pieceType], normalPiece) {
		case userPiece:
			score = 0.1 * float64(len(text)-1) // above any other way to spell it
			fallthrough
		case normalPiece:
			items, s.scores = append(items, item{text, int32(len(items))}), append(s.scores, score)
		}
	}
	var err error
	if s.scored, err = newVocabulary(items); err != nil {
		return fmt.Errorf("%w: %w", errNotSentencePiece, err)
	}
	return nil
}

// squeezeSpaces deletes the spaces at both ends, and all but the first of a run.
func squeezeSpaces(w *editor) {
	for at := 0; at < len(w.text); at++ {
		if w.text[at] != ' ' {
			continue
		}
		end := len(w.text) - len(strings.TrimLeft(w.text[at:], " "))
		if at > 0 && end < len(w.text) {
			at++
		}
		w.replaceEach(at, end, "")
		at = end
	}
}
