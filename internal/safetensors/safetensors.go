// Package safetensors reads and writes that format one tensor at a time, so that no file need fit in memory.
// A file is the length of a JSON header, that header, and the tensors' bytes.
package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/bits"
	"slices"
)

// The types of elements.
const (
	BOOL = "BOOL"
	U8   = "U8"
	F16  = "F16"
	BF16 = "BF16"
	I32  = "I32"
	F32  = "F32"
	F64  = "F64"
	I64  = "I64"
)

var elementSize = map[string]uint64{BOOL: 1, U8: 1, "I8": 1, "I16": 2, "U16": 2, F16: 2, BF16: 2, I32: 4, "U32": 4, F32: 4, F64: 8, I64: 8, "U64": 8}

const (
	metadataKey = "__metadata__"
	lengthBytes = 8
	maxHeader   = 16 << 20
)

// An Entry describes a tensor in a file.
type Entry struct {
	Type    string            `json:"dtype"`
	Shape   []uint64          `json:"shape"`
	Offsets [2]uint64         `json:"data_offsets"`
	Data    *io.SectionReader `json:"-"`
}

func (e Entry) byteLength() (length uint64, ok bool) {
	length = elementSize[e.Type]
	for _, size := range e.Shape {
		var overflow uint64
		if overflow, length = bits.Mul64(length, size); overflow != 0 {
			return 0, false
		}
	}
	return length, true
}

// A File is the contents of a header.
type File struct {
	Entries  map[string]Entry
	Metadata map[string]string
}

// Read lists the tensors of a file. They must fill it exactly, so no header can claim more memory than its size.
func Read(contents *io.SectionReader) (File, error) {
	header, err := readHeader(contents)
	if err != nil {
		return File{}, err
	}
	f, err := parseHeader(header)
	if err != nil {
		return File{}, fmt.Errorf("bad header: %w", err)
	}
	names := slices.SortedFunc(maps.Keys(f.Entries), func(a, b string) int {
		first, second := f.Entries[a].Offsets, f.Entries[b].Offsets
		return cmp.Or(slices.Compare(first[:], second[:]), cmp.Compare(a, b))
	})
	start := lengthBytes + int64(len(header))
	next, size := uint64(0), uint64(contents.Size()-start)
	for _, name := range names {
		e := f.Entries[name]
		begin, end := e.Offsets[0], e.Offsets[1]
		switch length, ok := e.byteLength(); {
		case elementSize[e.Type] == 0:
			return File{}, fmt.Errorf("tensor %q has the type %.20q: %w", name, e.Type, errors.ErrUnsupported)
		case !ok || end < begin || end-begin != length:
			return File{}, fmt.Errorf("tensor %q is %v %v, which does not match its data_offsets %v", name, e.Type, e.Shape, e.Offsets)
		case begin != next:
			return File{}, fmt.Errorf("tensor %q begins at byte %d of the data, but what comes before ends at %d", name, begin, next)
		case end > size:
			return File{}, fmt.Errorf("truncated: tensor %q ends at byte %d of the data, but there are only %d", name, end, size)
		}
		e.Data = io.NewSectionReader(contents, start+int64(begin), int64(end-begin))
		f.Entries[name], next = e, end
	}
	if next != size {
		return File{}, fmt.Errorf("%d bytes follow the last tensor", size-next)
	}
	return f, nil
}

// Parse is [Read] for a file in memory.
func Parse(data []byte) (File, error) {
	return Read(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

func readHeader(contents *io.SectionReader) ([]byte, error) {
	if contents.Size() < lengthBytes {
		return nil, errors.New("truncated before its header")
	}
	var length uint64
	switch err := binary.Read(contents, binary.LittleEndian, &length); {
	case err != nil:
		return nil, err
	case length > maxHeader:
		return nil, fmt.Errorf("not a safetensors file: its header claims %d bytes, over the limit of %d MiB", length, maxHeader>>20)
	case int64(length) > contents.Size()-lengthBytes:
		return nil, fmt.Errorf("truncated within its header of %d bytes", length)
	}
	header := make([]byte, length)
	_, err := io.ReadFull(contents, header)
	return header, err
}

func parseHeader(header []byte) (File, error) {
	var values map[string]json.RawMessage
	f, err := File{Entries: map[string]Entry{}}, json.Unmarshal(header, &values)
	for name, value := range values {
		if name == metadataKey {
			err = cmp.Or(err, json.Unmarshal(value, &f.Metadata))
			continue
		}
		var e Entry
		err = cmp.Or(err, json.Unmarshal(value, &e))
		f.Entries[name] = e
	}
	return f, err
}

// A Tensor is one to be written. Data is called when its turn comes, and gives its little-endian bytes.
type Tensor struct {
	Type  string
	Shape []uint64
	Data  func() []byte
}

// Write puts the widest types first, which aligns them all, and those of one width in the order of their names.
func Write(w io.Writer, tensors map[string]Tensor, metadata map[string]string) error {
	names := slices.SortedFunc(maps.Keys(tensors), func(a, b string) int {
		return cmp.Or(cmp.Compare(elementSize[tensors[b].Type], elementSize[tensors[a].Type]), cmp.Compare(a, b))
	})
	values, next := map[string]any{}, uint64(0)
	if len(metadata) > 0 {
		values[metadataKey] = metadata
	}
	for _, name := range names {
		e := Entry{Type: tensors[name].Type, Shape: append([]uint64{}, tensors[name].Shape...)} // a scalar's is not null
		length, _ := e.byteLength()
		e.Offsets = [2]uint64{next, next + length}
		values[name], next = e, next+length
	}
	header, err := json.Marshal(values)
	if err != nil {
		return err
	}
	header = append(header, bytes.Repeat([]byte(" "), -len(header)&(lengthBytes-1))...)
	_, err = w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...))
	for i := 0; i < len(names) && err == nil; i++ {
		_, err = w.Write(tensors[names[i]].Data())
	}
	return err
}
