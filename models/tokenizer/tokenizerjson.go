package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/tidwall/gjson"
)

// readTokenizerJSON reads the format of the tokenizers library, which spells
// out every step from text to ids and back.
func readTokenizerJSON(f folder, c *config) (*Tokenizer, error) {
	if (c.Class == "MarianTokenizer" || c.Class == "" && c.modelType == "marian") && f.Has("source.spm") {
		return readMarian(f, c) // that class never reads tokenizer.json
	}
	root, err := f.readLargeJSON("tokenizer.json")
	if err != nil {
		return nil, err
	}
	file, d := root.Map(), new(definition)
	class, added, err := d.readFile(file, c)
	if err != nil {
		return nil, fmt.Errorf("tokenizer.json: %w", err)
	}
	// A file saved after a call keeps that call's truncation and padding, of
	// which transformers takes only these two defaults.
	d.truncateLeft = file["truncation"].Get("direction").Str == "Left"
	if _, named := c.named[Pad]; !named && file["padding"].IsObject() {
		pad := strings.Clone(file["padding"].Get("pad_token").Str)
		if _, ok := d.vocab.id(pad); ok {
			c.named[Pad] = addedToken{Content: pad, plain: true}
		}
	}
	return class.complete(d, c, added)
}

// readFile reads as much of tokenizer.json as the tokenizer's class leaves to it.
func (d *definition) readFile(file map[string]gjson.Result, c *config) (class *family, added []addedToken, err error) {
	if err := d.readModel(file["model"].Map()); err != nil {
		return nil, nil, err
	}
	if err := checkFields(file, "version truncation padding added_tokens normalizer pre_tokenizer model post_processor decoder"); err != nil {
		return nil, nil, err
	}
	if version := file["version"]; version.Exists() && version.Str != "1.0" {
		return nil, nil, unsupported("version %.40q", version.String())
	}
	class = c.family()
	byteLevel := strings.Contains(file["pre_tokenizer"].Raw+file["decoder"].Raw, `"ByteLevel"`)
	if class == nil || class.model != d.model.Kind || class.byteLevel != byteLevel {
		class = asWritten
	}
	if class == asWritten || c.Added == nil {
		if err := json.Unmarshal([]byte(cmp.Or(file["added_tokens"].Raw, "null")), &added); err != nil {
			return nil, nil, fmt.Errorf("added_tokens: %w", err)
		}
	}
	if class == asWritten || class.model == kindUnigram {
		err = normalizerPart.read(file, d.addNormalizer)
	}
	if class == asWritten {
		err = cmp.Or(err, preTokenizerPart.read(file, d.addPreTokenizer), decoderPart.read(file, d.decoder.addDecoder))
		if file["decoder"].Type == gjson.Null {
			d.decoder.spellings = []spelling{spellSpaced}
		}
	}
	if class.enclose == nil {
		err = cmp.Or(err, postProcessorPart.read(file, d.frame.addPostProcessor))
	}
	c.AddBOS, c.AddEOS = false, false // the post-processor decides
	return class, added, err
}

func (d *definition) readModel(model map[string]gjson.Result) error {
	if len(model) == 0 {
		return errors.New("there is no model")
	}
	vocab, merges := model["vocab"], model["merges"]
	kind := model["type"].Str
	switch { // early files name no type
	case kind != "":
	case merges.Exists():
		kind = kindBPE
	case vocab.IsArray():
		kind = kindUnigram
	case model["continuing_subword_prefix"].Exists():
		kind = kindWordPiece
	default:
		kind = kindWordLevel
	}
	fields, ok := modelFields[kind]
	if !ok {
		return unsupported("model %.40q", kind)
	}
	if err := checkFields(model, "type vocab "+fields); err != nil {
		return fmt.Errorf("model: %w", err)
	}
	if kind == kindWordPiece {
		d.model = bertModel
	}
	for _, key := range strings.Fields(fields) {
		if value := model[key]; value.Exists() && key != "merges" {
			if err := json.Unmarshal(fmt.Appendf(nil, "{%q: %s}", key, value.Raw), &d.model); err != nil {
				return fmt.Errorf("model: %w", err)
			}
		}
	}
	d.model.Kind = strings.Clone(kind)

	var err error
	if kind == kindUnigram {
		d.vocab, d.model.scores, err = parseScoredVocabulary(vocab)
	} else {
		d.vocab, err = parseVocabulary(vocab)
	}
	if err == nil && kind == kindBPE {
		d.model.merges, err = parseMerges(merges, d.vocab)
	}
	return err
}

var modelFields = map[string]string{
	kindBPE:       "merges dropout unk_token continuing_subword_prefix end_of_word_suffix fuse_unk byte_fallback ignore_merges",
	kindUnigram:   "unk_id byte_fallback",
	kindWordPiece: "unk_token continuing_subword_prefix max_input_chars_per_word",
	kindWordLevel: "unk_token",
}

// parseVocabulary reads an object that maps tokens to ids.
func parseVocabulary(object gjson.Result) (*vocabulary, error) {
	if !object.IsObject() {
		return nil, errors.New("the vocabulary does not map tokens to ids")
	}
	var items []item
	for token, id := range object.ForEach {
		if id.Type != gjson.Number || id.Num != math.Trunc(id.Num) {
			return nil, fmt.Errorf("token %.40q has id %.40q, which is no whole number", token.Str, id.String())
		}
		if err := checkID(token.Str, id.Int()); err != nil {
			return nil, err
		}
		items = append(items, item{token.Str, int32(id.Num)})
	}
	return newVocabulary(items)
}

// twoOf returns the elements of an array that has two.
func twoOf(array gjson.Result) (two [2]gjson.Result, ok bool) {
	n := 0
	for _, element := range array.ForEach {
		two[n%2] = element
		n++
	}
	return two, n == 2 && array.IsArray()
}

// parseScoredVocabulary reads a list of tokens with their scores.
func parseScoredVocabulary(list gjson.Result) (*vocabulary, []float64, error) {
	usual := min(strings.Count(list.Raw, "],")+1, 1<<20)
	items, scores := make([]item, 0, usual), make([]float64, 0, usual)
	for _, entry := range list.ForEach {
		two, ok := twoOf(entry)
		if !ok || two[0].Type != gjson.String || two[1].Type != gjson.Number {
			return nil, nil, fmt.Errorf("vocab: %.40q is not a token and its score", entry.Raw)
		}
		items, scores = append(items, item{two[0].Str, int32(len(items))}), append(scores, two[1].Num)
	}
	v, err := newVocabulary(items)
	return v, scores, err
}

// parseMerges reads merges given as "a b" or as ["a", "b"].
func parseMerges(list gjson.Result, v *vocabulary) (mergeTable, error) {
	if !list.IsArray() {
		return nil, errors.New("the model has no merges")
	}
	table, rank := make(mergeTable, len(v.entries)), 0
	for _, entry := range list.ForEach {
		left, right, ok := strings.Cut(entry.Str, " ")
		if entry.Type != gjson.String {
			var two [2]gjson.Result
			two, ok = twoOf(entry)
			left, right = two[0].Str, two[1].Str
		} else if strings.HasPrefix(entry.Str, "#version") {
			continue
		}
		if !ok {
			return nil, fmt.Errorf("merge %d, %.40q, is not two tokens", rank+1, entry.Raw)
		}
		if err := table.add(v.pieces, rank, left, right); err != nil {
			return nil, err
		}
		rank++
	}
	return table, nil
}
