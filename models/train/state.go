package train

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/internal/safetensors"
	"github.com/heed/heed/models/internal/files"
)

// The saved state is one safetensors file, which docs/training.md describes. Users keep it, so a change to
// it, or to what a step draws from the seed, needs a new version and a way to read the old.
const (
	stateName    = "training.safetensors"
	stateVersion = "2"
)

// A record is a step's row in the table of losses.
type record struct{ Rate, Loss, Norm float32 }

var fields = map[string]func(*parameter) []float32{"weights/": values, "mean/": means, "square/": squares}

func (r *run) writeState(w io.Writer) error {
	plain := func(values []float32, shape ...int) safetensors.Tensor {
		return floats(func() []float32 { return values }, shape...)
	}
	var history []float32
	for _, step := range r.history {
		history = append(history, step.Rate, step.Loss, step.Norm)
	}
	sum := sha256.New() // of all that is written before the checksum which, being of bytes, comes last
	checksum := safetensors.Tensor{Type: safetensors.U8, Shape: []uint64{sha256.Size}, Data: func() []byte { return sum.Sum(nil) }}
	tensors := map[string]safetensors.Tensor{"history": plain(history, len(r.history), 3), "checksum": checksum}
	for _, t := range r.model.tensors {
		for prefix, field := range fields {
			if t.trained() {
				tensors[prefix+t.name] = t.view(field)
			}
		}
	}
	for lane, memory := range r.memories {
		tensors["memory/"+strconv.Itoa(lane)] = plain(memory.inputs, len(memory.inputs))
	}
	settings, err := json.Marshal(r.identity)
	if err != nil {
		return err
	}
	return safetensors.Write(io.MultiWriter(w, sum), tensors, map[string]string{"heed_training": stateVersion, "run": string(settings)})
}

// A state is a saved one, whose tensors are still in the file.
type state struct {
	version  string
	identity identity
	history  []record
	tensors  files.Tensors
}

var (
	errDamaged = errors.New("it is damaged")
	errNoState = errors.New("it is not a state of heed's; move it away, or name another folder")
)

func readState(file *io.SectionReader) (*state, error) {
	entries, metadata, err := files.ReadEntries(file)
	s := &state{version: metadata["heed_training"], tensors: files.Tensors{}}
	if err = cmp.Or(err, s.tensors.Add(stateName, entries)); err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	switch {
	case s.version == "" && s.tensors["history"] == nil:
		return nil, errNoState
	case s.version != "1" && s.version != stateVersion:
		return nil, files.Unsupportedf("its version is %.20q, but this heed reads only 1 and %s", s.version, stateVersion)
	case s.version != "1" || s.tensors["checksum"] != nil:
		end := max(file.Size()-sha256.Size, 0)
		sum, unread := digestOf(io.NewSectionReader(file, 0, end))
		stored, err := io.ReadAll(io.NewSectionReader(file, end, sha256.Size))
		if err = cmp.Or(unread, err); err != nil {
			return nil, err
		}
		if !bytes.Equal(sum, stored) {
			return nil, fmt.Errorf("%w: its checksum does not match", errDamaged)
		}
	}
	history, err := s.whole("history")
	if err = cmp.Or(err, json.Unmarshal([]byte(metadata["run"]), &s.identity)); err != nil || len(history) < 3 || s.identity == nil {
		return nil, fmt.Errorf("%w: it lacks its history or its settings", errDamaged)
	}
	for ; len(history) >= 3; history = history[3:] {
		s.history = append(s.history, record{history[0], history[1], history[2]})
	}
	return s, nil
}

func digestOf(data *io.SectionReader) ([]byte, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, io.NewSectionReader(data, 0, data.Size()))
	return sum.Sum(nil), err
}

// hasWeightsOf reports whether the weights of a folder are the ones that were saved with the state.
func (s *state) hasWeightsOf(folder files.Tensors) bool {
	for name, own := range s.tensors {
		if name, isWeight := strings.CutPrefix(name, "weights/"); isWeight {
			if folder[name] == nil {
				return false
			}
			saved, err := digestOf(own.Data)
			present, unread := digestOf(folder[name].Data)
			if err != nil || unread != nil || !bytes.Equal(saved, present) {
				return false
			}
		}
	}
	return true
}

// open returns the data of a tensor of floats, which must have the shape if that is not nil.
func (s *state) open(name string, shape []uint64) (*io.SectionReader, error) {
	t := s.tensors[name]
	if t == nil || t.Type != files.F32 || shape != nil && !slices.Equal(t.Shape, shape) {
		return nil, fmt.Errorf("its tensor %q is missing, or does not fit the model", name)
	}
	return io.NewSectionReader(t.Data, 0, t.Data.Size()), nil
}

func (s *state) whole(name string) ([]float32, error) {
	data, err := s.open(name, nil)
	if err != nil {
		return nil, err
	}
	all := make([]float32, data.Size()/4)
	return all, readBands(data, all)
}

func readBands(data io.Reader, into []float32) error {
	const bandSize = 1 << 14
	buffer := make([]byte, 4*min(len(into), bandSize))
	for band := range slices.Chunk(into, bandSize) {
		if _, err := io.ReadFull(data, buffer[:4*len(band)]); err != nil {
			return err
		}
		_, _ = binary.Decode(buffer, binary.LittleEndian, band) // the buffer is large enough
	}
	return nil
}

// read sets a field of t from its entry.
func (s *state) read(t *storedTensor, prefix string) error {
	field := fields[prefix]
	data, err := s.open(prefix+t.name, t.view(field).Shape)
	if err == nil && t.pieces[0].Transposed {
		all, err := s.whole(prefix + t.name)
		t.scatter(field, all)
		return err
	}
	for i := 0; i < len(t.pieces) && err == nil; i++ {
		err = readBands(data, field(t.owners[i])[t.pieces[i].Start:t.pieces[i].End])
	}
	return err
}

func (r *run) restore(s *state) (err error) {
	for _, t := range r.model.tensors {
		for prefix := range fields {
			if t.trained() && err == nil {
				err = s.read(t, prefix)
			}
		}
	}
	for lane := 0; lane < len(r.memories) && err == nil; lane++ {
		r.memories[lane].inputs, err = s.whole("memory/" + strconv.Itoa(lane))
	}
	r.history, r.saved, r.model.updates = s.history, len(s.history), len(s.history)
	return cmp.Or(err, r.model.pack())
}
