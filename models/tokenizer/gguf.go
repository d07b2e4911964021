package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/heed/heed/models/internal/gguf/ends"
)

// FromGGUF builds the tokenizer that a GGUF file describes. The map holds the
// file's metadata as Go values: a string, a bool, an integer of any type,
// []string, []int32 or []float32.
//
// tokenizer.ggml.model may be "llama", which Gemma 3 uses too, "gemma4", or "gpt2", with one
// of the pre-tokenizers that docs/tokenizers.md lists, or "bert".
// Any other gives [ErrUnsupported], and a file without one gives [ErrNotFound].
func FromGGUF(metadata map[string]any) (*Tokenizer, error) {
	t, err := (&gguf{metadata: metadata}).build()
	if err != nil {
		return nil, fmt.Errorf("tokenizer: GGUF: %w", err)
	}
	t.chat.source, _ = metadata["tokenizer.chat_template"].(string)
	t.toolUse.source, _ = metadata["tokenizer.chat_template.tool_use"].(string)
	return t, nil
}

const ggufPrefix = "tokenizer.ggml."

// A gguf reads metadata, and remembers the first value of a wrong type.
type gguf struct {
	metadata map[string]any
	err      error
}

func ggufValue[T any](g *gguf, key string, otherwise T) T {
	stored, present := g.metadata[ggufPrefix+key]
	if value, ok := stored.(T); ok {
		return value
	} else if present && g.err == nil {
		g.err = fmt.Errorf("%s%s is of type %T, not %T", ggufPrefix, key, stored, otherwise)
	}
	return otherwise
}

// ggufRoles gives the keys that name each role's id. The format misspells one.
var ggufRoles = map[Role]string{
	BOS: "bos_token_id", EOS: "eos_token_id", Unknown: "unknown_token_id",
	Sep: "seperator_token_id", Pad: "padding_token_id", Mask: "mask_token_id", //nolint:misspell // as in the format
}

func (g *gguf) build() (*Tokenizer, error) {
	kind := ggufValue(g, "model", "none")
	tokens := ggufValue(g, "tokens", []string(nil))
	types := ggufValue(g, "token_type", slices.Repeat([]int32{normalPiece}, len(tokens)))
	switch {
	case g.err != nil:
		return nil, g.err
	case kind == "none" || kind == "no_vocab":
		return nil, ErrNotFound
	case kind != "gpt2" && kind != "llama" && kind != "bert" && kind != "gemma4":
		return nil, unsupported("%smodel %.40q", ggufPrefix, kind)
	case len(types) != len(tokens) || len(tokens) > maxID:
		return nil, fmt.Errorf("there are %d tokens and %d token types", len(tokens), len(types))
	}
	d := new(definition)
	if kind == "bert" {
		tokens = markContinuations(tokens, types)
	}
	if err := d.addGGUFTokens(tokens, types); err != nil {
		return nil, err
	}
	if kind == "bert" {
		lower := ggufValue(g, "normalizer.lowercase", true)
		strip := ggufValue(g, "normalizer.strip_accents", lower)
		t, err := bert.complete(d, &config{LowerCase: &lower, StripAccents: &strip}, nil)
		return t, cmp.Or(g.err, err)
	}
	if kind == "llama" && len(tokens) > 2 {
		d.roles = map[Role]int{Unknown: 0, BOS: 1, EOS: 2}
	}
	if err := g.assignRoles(d, len(tokens)); err != nil {
		return nil, err
	}
	withBOS, err := true, error(nil)
	switch kind {
	case "llama":
		err = g.mergeByScore(d, tokens, types)
	case "gemma4":
		err = g.readMerges(d)
		d.markSpaces(false)
	default:
		withBOS, err = g.mergeBytes(d)
	}
	if err == nil {
		err = d.encloseInEnds(ggufValue(g, "add_bos_token", withBOS) || kind == "gemma4", ggufValue(g, "add_eos_token", false))
	}
	if err := cmp.Or(g.err, err); err != nil {
		return nil, err
	}
	return d.build()
}

// markContinuations gives WordPiece's tokens their usual spelling. GGUF marks those that begin a word instead.
func markContinuations(tokens []string, types []int32) []string {
	tokens = slices.Clone(tokens)
	for id, token := range tokens {
		if start, ok := strings.CutPrefix(token, spaceMark); ok && start != "" {
			tokens[id] = start
		} else if types[id] == normalPiece && (len(token) < 3 || token[0] != '[' || token[len(token)-1] != ']') {
			tokens[id] = bertModel.Prefix + token
		}
	}
	return tokens
}

func (d *definition) addGGUFTokens(tokens []string, types []int32) (err error) {
	items := make([]item, len(tokens))
	for id, token := range tokens {
		if !utf8.ValidString(token) {
			return fmt.Errorf("token %d is not valid UTF-8", id)
		}
		items[id] = item{token, int32(id)}
	}
	if d.vocab, err = newVocabulary(items); err != nil {
		return err
	}
	d.roles = map[Role]int{}
	normalized, types := false, slices.Clone(types)
	for _, id := range ends.ByName(tokens, types) {
		types[id] = controlPiece
	}
	for id, token := range tokens {
		if kind := types[id]; unknownPiece <= kind && kind <= userPiece && token != "" && d.vocab.pieces.find(token) == int32(id) {
			added := addedToken{ID: id, Content: token, Special: kind != userPiece, Normalized: &normalized, verbatim: true}
			if err := d.vocab.add(added); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *gguf) assignRoles(d *definition, size int) error {
	for _, role := range roleOrder {
		key := ggufPrefix + ggufRoles[role]
		var id uint64
		switch value := reflect.ValueOf(g.metadata[key]); {
		case !value.IsValid():
			continue
		case value.CanUint():
			id = value.Uint()
		case value.CanInt():
			id = uint64(value.Int())
		default:
			return fmt.Errorf("%s is of type %s, not an integer", key, value.Type())
		}
		switch {
		case int32(id) == -1: // early converters wrote this for none
			delete(d.roles, role)
		case id >= uint64(size):
			return fmt.Errorf("%s is %d, but there are %d tokens", key, id, size)
		default:
			d.roles[role] = int(id)
		}
	}
	return nil
}

func (g *gguf) readMerges(d *definition) error {
	merges := ggufValue(g, "merges", []string(nil))
	if merges == nil {
		return errors.New("there are no " + ggufPrefix + "merges")
	}
	d.model.merges = make(mergeTable, len(merges))
	for rank, pair := range merges {
		left, right, _ := strings.Cut(pair, " ")
		if err := d.model.merges.add(d.vocab.pieces, rank, left, right); err != nil {
			return err
		}
	}
	return nil
}

// mergeBytes completes a byte-level BPE, and reports whether texts usually begin with BOS.
func (g *gguf) mergeBytes(d *definition) (withBOS bool, err error) {
	if err := g.readMerges(d); err != nil {
		return false, err
	}
	pre, err := findGGUFPre(cmp.Or(ggufValue(g, "pre", ""), "default"))
	pre.apply(d)
	return pre.withBOS, err
}

// mergeByScore completes SentencePiece's BPE, in which any two neighbors may
// merge that spell a piece, and the piece with the highest score goes first.
func (g *gguf) mergeByScore(d *definition, tokens []string, types []int32) error {
	scores := ggufValue(g, "scores", []float32(nil))
	switch {
	case len(scores) != len(tokens):
		return fmt.Errorf("there are %d tokens and %d scores", len(tokens), len(scores))
	case d.vocab.longest > maxPieceLength:
		return fmt.Errorf("a token has %d bytes, over the limit of %d", d.vocab.longest, maxPieceLength)
	case ggufValue(g, "remove_extra_whitespaces", false):
		d.normalizers = append(d.normalizers, squeezeSpaces)
	}
	rising, pieces := slices.Sorted(slices.Values(scores)), d.vocab.pieces
	d.model.merges = make(mergeTable, 2*len(tokens))
	for id, token := range tokens {
		if types[id] != normalPiece && types[id] != userPiece {
			continue
		}
		worse, _ := slices.BinarySearch(rising, scores[id])
		for cut, node := 1, int32(0); cut < len(token); cut++ {
			if node = pieces.step(node, token[cut-1]); pieces.ids[node] == noID {
				continue
			}
			if right := pieces.find(token[cut:]); right != noID {
				d.model.merges[pairKey(pieces.ids[node], right)] = merge{rank: int32(len(tokens) - worse), id: int32(id)}
			}
		}
	}
	d.markSpaces(ggufValue(g, "add_space_prefix", true))
	return nil
}

// markSpaces spells spaces as SentencePiece does, and unknown characters by their bytes.
func (d *definition) markSpaces(prefixSpace bool) {
	if prefixSpace {
		d.normalizers = append(d.normalizers, prepend(" "))
	}
	d.normalizers = append(d.normalizers, replaceAll(literally(" "), spaceMark))
	d.useFallback(d.unknownToken(), prefixSpace)
}
