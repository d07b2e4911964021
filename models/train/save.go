package train

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"unsafe"

	"github.com/heed/heed/internal/safetensors"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/nn"
)

// twins are the two names of a masked-token head's bias. Unless they are tied, transformers wants both.
var twins = [][2]string{{"lm_head.bias", "lm_head.decoder.bias"}, {"cls.predictions.bias", "cls.predictions.decoder.bias"}}

// Save writes the folder that was loaded, with the present weights or as an adapter, all at once.
// If dir has another model,
// nothing of that stays. Files that are no model's are left alone.
func (m *Model) Save(dir string) error {
	if m.tape == nil {
		return errNoModel
	}
	if err := m.checkBeside(dir); err != nil {
		return nn.Named("train", err)
	}
	release, err := files.Claim(dir)
	if err != nil {
		return nn.Named("train", err)
	}
	defer release()
	same := true
	for name, data := range m.settingFiles() {
		same = same && files.Holds(dir, name, data)
	}
	return nn.Named("train", m.changeTo(dir, !same).Commit(dir))
}

// checkBeside keeps an adapter from replacing the model that it needs.
func (m *Model) checkBeside(dir string) error {
	if m.lora.Rank > 0 && sameFile(m.name, dir) {
		return fmt.Errorf("%s is the model's own folder, and its adapter needs another", dir)
	}
	return nil
}

func jsonFile(value any) []byte {
	text, _ := json.MarshalIndent(value, "", "  ") // it was read as JSON, or has plain types
	return append(text, '\n')
}

func (m *Model) settingFiles() map[string][]byte {
	if m.lora.Rank > 0 {
		return m.adapterFiles()
	}
	return map[string][]byte{files.ConfigName: jsonFile(m.config)}
}

// weightsFile returns the one for the tensors of a source.
func (m *Model) weightsFile(s source) string {
	if s.dir == "" && m.lora.Rank > 0 {
		return files.AdapterWeights
	}
	return path.Join(s.dir, files.WeightsName)
}

// changeTo returns what makes dir this model's folder. If it replaces another, that one's files go.
func (m *Model) changeTo(dir string, replaces bool) files.Change {
	weights := map[string]files.Writer{}
	for _, s := range m.sources {
		weights[m.weightsFile(s)] = func(w io.Writer) error { return m.writeWeights(w, s.dir) }
	}
	c := m.files.changeTo(dir, m.settingFiles(), weights, replaces)
	c.Adapter = m.lora.Rank > 0
	return c
}

func (f folderFiles) changeTo(dir string, settings map[string][]byte, weights map[string]files.Writer, replaces bool) files.Change {
	c, own := files.Change{Writes: weights}, maps.Clone(settings)
	for name, data := range f.model {
		if outdated := path.Base(name) == "pytorch_model.bin" && weights[path.Join(path.Dir(name), files.WeightsName)] != nil; !outdated && weights[name] == nil {
			own[name] = data
		}
	}
	for name, data := range own {
		if !files.Holds(dir, name, data) {
			c.Writes[name] = files.Bytes(data)
		}
	}
	for name, data := range f.notes {
		if !files.Exists(dir, name) {
			c.Writes[name] = files.Bytes(data)
		}
	}
	if replaces {
		c.Removes = slices.DeleteFunc(modelIn(dir), func(name string) bool { return own[name] != nil || c.Writes[name] != nil })
	}
	return c
}

// savedIn returns the tensors that a folder has where this model saves its own, under the same names.
func (m *Model) savedIn(folder *files.Reader) (all files.Tensors, err error) {
	if m.lora.Rank > 0 {
		all, err = folder.SafetensorsOf(files.AdapterWeights)
	} else {
		all, err = folder.Safetensors()
	}
	for _, s := range m.sources[1:] {
		tensors, unread := folder.SafetensorsOf(m.weightsFile(s))
		if err = cmp.Or(err, unread); err != nil {
			return nil, err
		}
		for name, t := range tensors {
			all[path.Join(s.dir, name)] = t
		}
	}
	return all, err
}

// fromPyTorch is the metadata that transformers wants.
var fromPyTorch = map[string]string{"format": "pt"}

func (m *Model) writeWeights(w io.Writer, module string) error {
	tensors := map[string]safetensors.Tensor{}
	if module == "" {
		maps.Copy(tensors, m.kept)
	}
	for _, t := range m.tensors {
		if t.dir != module {
			continue
		}
		tensors[strings.TrimPrefix(t.name, module+"/")] = t.view(values)
		for _, names := range twins {
			if m.family.Encodes && !setting(m.origin, "tie_word_embeddings", true) && slices.Contains(names[:], t.name) {
				tensors[names[0]], tensors[names[1]] = t.view(values), t.view(values)
			}
		}
	}
	return safetensors.Write(w, tensors, fromPyTorch)
}

// view returns a tensor that is copied, if at all, only while it is being written.
func (t *storedTensor) view(field func(*parameter) []float32) safetensors.Tensor {
	if piece := t.pieces[0]; len(t.pieces) == 1 && !piece.Transposed {
		return floats(func() []float32 { return field(t.owners[0])[piece.Start:piece.End] }, t.shape...)
	}
	return floats(func() []float32 { return t.gather(field) }, t.shape...)
}

func floats(get func() []float32, shape ...int) safetensors.Tensor {
	t := safetensors.Tensor{Type: safetensors.F32, Data: func() []byte { return littleEndian(get()) }}
	for _, length := range shape {
		t.Shape = append(t.Shape, uint64(length))
	}
	return t
}

func littleEndian(values []float32) []byte {
	if binary.NativeEndian.Uint16([]byte{1, 0}) == 1 {
		return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 4*len(values))
	}
	data, _ := binary.Append(nil, binary.LittleEndian, values) // floats have a fixed size
	return data
}
