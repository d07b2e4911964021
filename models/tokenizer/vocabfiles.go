package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// The older formats hold only the model. The rest follows from the family.

// readVocabText reads BERT's list of pieces.
func readVocabText(f folder, c *config) (*Tokenizer, error) {
	lines, err := f.readLines("vocab.txt")
	if err != nil {
		return nil, err
	}
	items := make([]item, len(lines))
	for id, line := range lines {
		items[id] = item{strings.TrimRightFunc(line, unicode.IsSpace), int32(id)}
	}
	d := new(definition)
	if d.vocab, err = newVocabulary(items); err != nil {
		return nil, fmt.Errorf("vocab.txt: %w", err)
	}
	class, err := c.familyFor("vocab.txt", d.vocab, bert)
	if err != nil {
		return nil, err
	}
	return class.complete(d, c, nil)
}

// readVocabAndMerges reads GPT-2's pair of files.
func readVocabAndMerges(f folder, c *config) (*Tokenizer, error) {
	v, err := f.readVocabulary("vocab.json")
	if err != nil {
		return nil, err
	}
	class, err := c.familyFor("vocab.json", v, roberta, gpt2)
	if err != nil {
		return nil, err
	}
	d := &definition{vocab: v, maskTakesSpace: class == roberta}
	if d.model.merges, err = readMerges(f, v); err != nil {
		return nil, err
	}
	return class.complete(d, c, nil)
}

// familyFor returns the declared family if it is of the same kind as the likely
// ones, or if none is declared, the first of those whose tokens v has. Other
// tokenizers keep files of the same names, but cut words differently.
func (c *config) familyFor(file string, v *vocabulary, likely ...*family) (*family, error) {
	if declared := cmp.Or(c.Class, c.modelType); declared != "" {
		f := c.family()
		if f == nil || f.model != likely[0].model || f.byteLevel != likely[0].byteLevel {
			return nil, unsupported("tokenizer_class or model_type %.40q with %s and no tokenizer.json", declared, file)
		}
		return f, nil
	}
	for _, f := range likely {
		if _, ok := v.id(cmp.Or(f.roles[Mask], f.roles[EOS])); ok {
			return f, nil
		}
	}
	return nil, unsupported("a %s without the usual special tokens, and no tokenizer_class,", file)
}

func (f folder) readVocabulary(name string) (*vocabulary, error) {
	object, err := f.readLargeJSON(name)
	if err != nil {
		return nil, err
	}
	v, err := parseVocabulary(object)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return v, nil
}

func (f folder) readLines(name string) ([]string, error) {
	data, err := f.ReadText(name)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(strings.TrimSuffix(string(data), "\n"), "\n")
	if strings.Contains(strings.TrimSpace(lines[0]), "\r") {
		return nil, errors.New(name + " ends its lines with CR alone; save it with LF or CRLF")
	}
	if len(lines) > maxID {
		return nil, fmt.Errorf("%s has over %d lines", name, maxID)
	}
	return lines, nil
}

func readMerges(f folder, v *vocabulary) (mergeTable, error) {
	lines, err := f.readLines("merges.txt")
	if err != nil {
		return nil, err
	}
	table, rank := make(mergeTable, len(v.entries)), 0
	for i, line := range lines {
		pair := strings.Fields(line)
		if len(pair) == 0 || rank == 0 && strings.HasPrefix(line, "#version") {
			continue
		}
		if len(pair) != 2 {
			return nil, fmt.Errorf("merges.txt line %d: %.40q is not two tokens", i+1, line)
		}
		if err := table.add(v.pieces, rank, pair[0], pair[1]); err != nil {
			return nil, fmt.Errorf("merges.txt line %d: %w", i+1, err)
		}
		rank++
	}
	return table, nil
}
