package tokenizer

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/heed/heed/models/internal/files"
)

// Errors from [Load] after which the model can still run on token ids. Any
// other error means that a file is unreadable or broken.
var (
	// ErrNotFound means that the folder exists but holds no tokenizer.
	ErrNotFound = errors.New("no tokenizer files")
	// ErrUnsupported means that the tokenizer has a part or a setting that this
	// package does not implement. The error that wraps it names which.
	ErrUnsupported = errors.ErrUnsupported
)

func unsupported(format string, args ...any) error {
	return files.Unsupportedf(format+" is not supported", args...)
}

// Load reads the tokenizer in a Hugging Face model folder: tokenizer.json or,
// failing that, vocab.txt, vocab.json with merges.txt, or Marian's source.spm,
// target.spm and vocab.json. It also applies tokenizer_config.json,
// special_tokens_map.json, added_tokens.json and the model_type in config.json.
func Load(dir string) (*Tokenizer, error) {
	if _, err := os.ReadDir(dir); err != nil {
		return nil, fmt.Errorf("tokenizer: %w", err)
	}
	t, err := load(newFolder(os.DirFS(dir)))
	if err != nil {
		return nil, fmt.Errorf("tokenizer: %s: %w", dir, err)
	}
	return t, nil
}

// LoadFS is like [Load] for the root of fsys. It opens only the files that it
// needs, and lists no directory.
func LoadFS(fsys fs.FS) (*Tokenizer, error) {
	t, err := load(newFolder(fsys))
	if err != nil {
		return nil, fmt.Errorf("tokenizer: %w", err)
	}
	return t, nil
}

// readers lists the files that tell a tokenizer's format, best first. Those
// without a reader are refused.
var readers = []struct {
	file string
	read func(folder, *config) (*Tokenizer, error)
}{
	{"tokenizer.json", readTokenizerJSON},
	{"merges.txt", readVocabAndMerges},
	{"source.spm", readMarian},
	{"vocab.txt", readVocabText},
	{"tokenizer.model", nil},
	{"spiece.model", nil},
	{"sentencepiece.bpe.model", nil},
	{"spm.model", nil},
	{"vocab.pkl", nil},
	{"tekken.json", nil},
	{"vocab.json", readVocabAndMerges}, // to say that merges.txt is missing
}

func load(f folder) (*Tokenizer, error) {
	for _, r := range readers {
		if !f.Has(r.file) {
			continue
		}
		if r.read == nil {
			return nil, unsupported("%s without tokenizer.json", r.file)
		}
		c, err := readConfig(f)
		if err != nil {
			return nil, err
		}
		t, err := r.read(f, c)
		if err == nil {
			t.chat, t.toolUse = c.readChatTemplates(f)
		}
		return t, err
	}
	return nil, ErrNotFound
}

// A definition is the parts of a tokenizer, not yet joined.
type definition struct {
	vocab         *vocabulary
	roles         map[Role]int
	opening       pipeline // sees each stretch between added tokens as it was written
	normalizers   []rewrite
	preTokenizers pipeline
	model         modelSettings
	frame         frame
	decoder       decoder
	habits

	charsMap       *charsMap // of tokenizer.json, for a class that keeps it
	maskTakesSpace bool      // a mask token without flags swallows the space before it
}

func (d *definition) build() (*Tokenizer, error) {
	m, err := d.model.build(d.vocab)
	if err != nil {
		return nil, err
	}
	verbatim, normalized, err := d.addedStages()
	if err != nil {
		return nil, err
	}
	line := slices.Concat(verbatim, d.opening)
	for _, r := range d.normalizers {
		line = append(line, r.stage)
	}
	line = slices.Concat(line, normalized, pipeline{unquote}, d.preTokenizers, pipeline{m.stage})

	if d.frame.single == nil {
		d.frame.enclose(nil, nil, nil, 1)
	}
	for _, slot := range slices.Concat(d.frame.single, d.frame.pair) {
		if _, ok := d.vocab.token(slot.id); slot.text == noText && !ok {
			return nil, fmt.Errorf("the post_processor adds id %d, which is not in the vocabulary", slot.id)
		}
	}
	d.decoder.vocab = d.vocab
	return &Tokenizer{vocab: d.vocab, roles: d.roles, pipeline: line, frame: d.frame, decoder: d.decoder, habits: d.habits}, nil
}

// addedStages returns the stages, if any, that seek added tokens before the
// text is normalized and after.
func (d *definition) addedStages() (verbatim, normalized pipeline, err error) {
	var early, late []*addedToken
	for _, id := range slices.Sorted(maps.Keys(d.vocab.added)) {
		token := d.vocab.added[id]
		if token.pattern = token.Content; !token.isNormalized() {
			early = append(early, token)
			continue
		}
		e := &encoder{size: len(token.Content)}
		for i := 0; i < len(d.normalizers) && token.pattern != ""; i++ {
			w := editor{encoder: e, text: token.pattern}
			if d.normalizers[i](&w); e.err != nil {
				return nil, nil, fmt.Errorf("added token %.40q: %w", token.Content, e.err)
			}
			token.pattern = w.result()
		}
		if token.pattern != "" {
			late = append(late, token)
		}
	}
	if early != nil {
		verbatim = pipeline{splitAdded(early)}
	}
	if late != nil {
		normalized = pipeline{splitAdded(late)}
	}
	return verbatim, normalized, nil
}
