package tokenizer

import (
	"fmt"
	"strings"
)

var marian = &family{
	roles: roles{EOS: "</s>", Unknown: "<unk>", Pad: "<pad>"},
	pipeline: func(d *definition, _ *config) {
		d.model.UnknownToken, d.maxTokens = d.unknownToken(), 512
		d.opening = pipeline{languageCode(d.vocab.pieces, d.model.unknown(d.vocab))}
		d.decoder = decoder{spellings: []spelling{spellMetaspace(spaceMark, prefixAlways)}, marian: true}
	},
	enclose: func(d *definition, _ *config) error {
		eos, err := d.roleIf(true, EOS)
		d.frame.single = wrap(0, nil, 0, eos)
		d.frame.pair = append(wrap(0, nil, 0, nil), wrap(0, nil, 1, eos)...)
		return err
	},
}

// readMarian reads a SentencePiece model for each language. They only cut the
// text: the ids are those of vocab.json.
func readMarian(f folder, c *config) (*Tokenizer, error) {
	if len(c.SentencePiece) > 0 {
		return nil, unsupported("tokenizer_config.json: sp_model_kwargs")
	}
	v, err := f.readVocabulary("vocab.json")
	if err != nil {
		return nil, err
	}
	source, err := readMarianSide(f, c, "source.spm", v)
	if err != nil {
		return nil, err
	}
	if c.SeparateVocabs {
		if v, err = f.readVocabulary("target_vocab.json"); err != nil {
			return nil, err
		}
		c.Added, c.olderAdded = nil, nil // their ids are the source's
	}
	if source.target, err = readMarianSide(f, c, "target.spm", v); err != nil {
		return nil, err
	}
	return source, nil
}

func readMarianSide(f folder, c *config, name string, v *vocabulary) (*Tokenizer, error) {
	data, err := f.ReadBytes(name)
	if err != nil {
		return nil, err
	}
	d := &definition{vocab: v}
	if err := d.readSentencePiece(data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return marian.complete(d, c, nil)
}

// languageCode returns the stage that takes an opening such as >>fra<< as one token.
func languageCode(pieces *trie, unknown int32) stage {
	whole := wordLevel(pieces, unknown)
	return func(e *encoder, p piece, rest pipeline) {
		if strings.HasPrefix(p.text, ">>") {
			if code, _, ok := strings.Cut(p.text, "<<"); ok {
				end := len(code) + len("<<")
				whole.stage(e, p.slice(0, end), nil)
				p = p.slice(end, len(p.text))
			}
		}
		rest.run(e, p)
	}
}
