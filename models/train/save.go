package train

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"unsafe"

	"github.com/heed/heed/internal/safetensors"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/nn"
)

// twins are the two names of a masked-token head's bias. Unless they are tied, transformers wants both.
var twins = [][2]string{{"lm_head.bias", "lm_head.decoder.bias"}, {"cls.predictions.bias", "cls.predictions.decoder.bias"}}

// Save writes the folder that was loaded, with the present weights, all at once. If dir has another model,
// nothing of that stays. Files that are no model's are left alone.
func (m *Model) Save(dir string) error {
	if m.tape == nil {
		return errNoModel
	}
	release, err := files.Claim(dir)
	if err != nil {
		return nn.Named("train", err)
	}
	defer release()
	return nn.Named("train", m.changeTo(dir, !files.Holds(dir, files.ConfigName, m.configFile())).Commit(dir))
}

func (m *Model) configFile() []byte {
	config, _ := json.MarshalIndent(m.config, "", "  ") // it was read as JSON
	return append(config, '\n')
}

// changeTo returns what makes dir this model's folder. If it replaces another, that one's files go.
func (m *Model) changeTo(dir string, replaces bool) files.Change {
	c := files.Change{Writes: map[string]files.Writer{files.WeightsName: m.writeWeights}}
	own := maps.Clone(m.files.model)
	own[files.ConfigName] = m.configFile()
	for name, data := range own {
		if !files.Holds(dir, name, data) {
			c.Writes[name] = files.Bytes(data)
		}
	}
	for name, data := range m.files.notes {
		if !files.Exists(dir, name) {
			c.Writes[name] = files.Bytes(data)
		}
	}
	if replaces {
		c.Removes = slices.DeleteFunc(modelIn(dir), func(name string) bool { return own[name] != nil || c.Writes[name] != nil })
	}
	return c
}

func (m *Model) writeWeights(w io.Writer) error {
	tensors := maps.Clone(m.kept)
	for _, t := range m.tensors {
		tensors[t.name] = t.view(values)
		for _, names := range twins {
			if m.family.Encodes && !setting(m.origin, "tie_word_embeddings", true) && slices.Contains(names[:], t.name) {
				tensors[names[0]], tensors[names[1]] = t.view(values), t.view(values)
			}
		}
	}
	return safetensors.Write(w, tensors, map[string]string{"format": "pt"})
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
