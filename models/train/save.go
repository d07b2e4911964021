package train

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"unsafe"

	"github.com/nlpodyssey/safetensors"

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
	release, err := claim(dir)
	if err != nil {
		return nn.Named("train", err)
	}
	defer release()
	return nn.Named("train", m.changeTo(dir, !holds(dir, configName, m.configFile())).commit(dir))
}

func (m *Model) configFile() []byte {
	config, _ := json.MarshalIndent(m.config, "", "  ") // it was read as JSON
	return append(config, '\n')
}

// changeTo returns what makes dir this model's folder. If it replaces another, that one's files go.
func (m *Model) changeTo(dir string, replaces bool) change {
	c := change{writes: map[string]writer{files.WeightsName: m.writeWeights}}
	own := maps.Clone(m.files.model)
	own[configName] = m.configFile()
	for name, data := range own {
		if !holds(dir, name, data) {
			c.writes[name] = writeBytes(data)
		}
	}
	for name, data := range m.files.notes {
		if !exists(dir, name) {
			c.writes[name] = writeBytes(data)
		}
	}
	if replaces {
		c.removes = slices.DeleteFunc(modelIn(dir), func(name string) bool { return own[name] != nil || c.writes[name] != nil })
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
	return safetensors.SerializeToWriter(tensors, map[string]string{"format": "pt"}, w)
}

// floats is a tensor that is copied, if at all, only while it is being written.
type floats struct {
	shape []int
	get   func() []float32
}

func (t *storedTensor) view(field func(*parameter) []float32) floats {
	if piece := t.pieces[0]; len(t.pieces) == 1 && !piece.Transposed {
		return floats{t.shape, func() []float32 { return field(t.owners[0])[piece.Start:piece.End] }}
	}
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
	values := f.get()
	if littleEndian := binary.NativeEndian.Uint16([]byte{1, 0}) == 1; littleEndian {
		return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 4*len(values))
	}
	data, _ := binary.Append(nil, binary.LittleEndian, values) // floats have a fixed size
	return data
}
