package train

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nlpodyssey/safetensors"

	"github.com/heed/heed/models/internal/layer"
)

// companions are the files that go with a model, and that training does not change.
var companions = []string{
	"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "vocab.txt", "vocab.json", "merges.txt",
	"source.spm", "target.spm", "target_vocab.json", "chat_template.jinja", "generation_config.json",
	"tokenizer.model", "sentencepiece.bpe.model", "spiece.model", "spm.model", "tekken.json",
}

// twins are the two names of a masked-token head's bias. Unless they are tied, transformers wants both.
var twins = [][2]string{{"lm_head.bias", "lm_head.decoder.bias"}, {"cls.predictions.bias", "cls.predictions.decoder.bias"}}

// Save writes a Hugging Face folder, with the tokenizer of the one that was loaded. It replaces any
// files of the same names, each all at once.
func (m *Model) Save(dir string) error {
	if m.tape == nil {
		return errNoModel
	}
	return layer.Named("train", m.save(dir))
}

func (m *Model) save(dir string) error {
	files := map[string][]byte{}
	for _, name := range companions {
		data, err := fs.ReadFile(m.folder, name)
		if err == nil {
			files[name] = data
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	config, err := json.MarshalIndent(m.config, "", "  ")
	files["config.json"] = append(config, '\n')
	if err = cmp.Or(err, os.MkdirAll(dir, 0o777)); err != nil {
		return err
	}
	tensors := map[string]floats{}
	for _, t := range m.tensors {
		tensors[t.name] = t.view(values)
		for _, names := range twins {
			if m.family.Encodes && !setting(m.origin, "tie_word_embeddings", true) && slices.Contains(names[:], t.name) {
				tensors[names[0]], tensors[names[1]] = t.view(values), t.view(values)
			}
		}
	}
	err = writeTensors(filepath.Join(dir, "model.safetensors"), tensors, map[string]string{"format": "pt"})
	for name, data := range files {
		if err == nil {
			err = replace(filepath.Join(dir, name), func(w io.Writer) error { _, err := w.Write(data); return err })
		}
	}
	return err
}

// floats is a tensor that is copied only while it is being written.
type floats struct {
	shape []int
	get   func() []float32
}

func (t *storedTensor) view(field func(*parameter) []float32) floats {
	return floats{t.shape, func() []float32 { return t.gather(field) }}
}

func (floats) DType() safetensors.DType { return safetensors.F32 }

func (f floats) Shape() (shape []uint64) {
	for _, length := range f.shape {
		shape = append(shape, uint64(length))
	}
	return shape
}

func (f floats) DataLen() uint64 {
	size := uint64(4)
	for _, length := range f.Shape() {
		size *= length
	}
	return size
}

func (f floats) Data() []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, f.get()) // floats have a fixed size
	return data
}

func writeTensors(file string, tensors map[string]floats, metadata map[string]string) error {
	return replace(file, func(w io.Writer) error { return safetensors.SerializeToWriter(tensors, metadata, w) })
}

// replace writes a file such that a crash leaves either the old one or the new.
func replace(name string, write func(io.Writer) error) error {
	file, err := os.Create(name + ".part")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	out := bufio.NewWriter(file)
	if err := cmp.Or(write(out), out.Flush(), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), name)
}
