// Package gguf reads llama.cpp's files, and presents each as the Hugging Face folder that it was made from.
//
// The container has its own small reader, which checks every count before it allocates. The kept
// library for it, gguf-parser-go, would bring gonum and an HTTP client with it.
package gguf

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"

	"github.com/heed/heed/models/internal/files"
)

// Limits on a header, far above those of any published model.
const (
	maxHeader  = 128 << 20 // bytes
	maxEntries = 1 << 16   // keys, or tensors
	maxName    = 1 << 16   // bytes in a key, a tensor's name or a token
	maxArray   = 1 << 22
)

// A reader decodes a header. It keeps the first error, and then returns zeros.
type reader struct {
	in        *bufio.Reader
	read, end int64
	err       error
}

var errTruncated = errors.New("truncated within its header, or a count there is wrong")

func (r *reader) fail(err error) { r.err = cmp.Or(r.err, err) }

// has reports whether n more bytes may belong to the header.
func (r *reader) has(n uint64) bool {
	if n > uint64(r.end-r.read) {
		r.fail(errTruncated)
	}
	return r.err == nil
}

func (r *reader) bytes(n uint64) []byte {
	if !r.has(n) {
		return nil
	}
	data := make([]byte, n)
	_, err := io.ReadFull(r.in, data)
	r.fail(err)
	r.read += int64(n)
	return data
}

func number[T any](r *reader) (value T) {
	if size := binary.Size(value); r.has(uint64(size)) {
		r.fail(binary.Read(r.in, binary.LittleEndian, &value))
		r.read += int64(size)
	}
	return value
}

func (r *reader) count(what string, limit uint64) uint64 {
	n := number[uint64](r)
	if n > limit {
		r.fail(fmt.Errorf("its header claims %d %s, over the limit of %d", n, what, limit))
	}
	if r.err != nil {
		return 0
	}
	return n
}

func (r *reader) text(limit uint64) string {
	return string(r.bytes(r.count("bytes in a string", limit)))
}

// numbers reads one T, or an array of so many.
func numbers[T any](r *reader, array bool, count uint64) any {
	if !array {
		return number[T](r)
	}
	var values []T
	if data := r.bytes(count * uint64(binary.Size(*new(T)))); r.err == nil && count > 0 {
		values = make([]T, count)
		_, err := binary.Decode(data, binary.LittleEndian, values)
		r.fail(err)
	}
	return values
}

const stringType, arrayType = 8, 9

var numberTypes = map[uint32]func(r *reader, array bool, count uint64) any{
	0: numbers[uint8], 1: numbers[int8], 2: numbers[uint16], 3: numbers[int16], 4: numbers[uint32], 5: numbers[int32],
	6: numbers[float32], 7: numbers[bool], 10: numbers[uint64], 11: numbers[int64], 12: numbers[float64],
}

func (r *reader) value() any {
	const maxText = 48 << 20 // a whole tokenizer.json may be among them
	kind, count := number[uint32](r), uint64(0)
	array := kind == arrayType
	if array {
		kind = number[uint32](r)
		count = r.count("elements in an array", maxArray)
	}
	switch read := numberTypes[kind]; {
	case read != nil:
		return read(r, array, count)
	case kind != stringType:
		r.fail(fmt.Errorf("it has a value of type %d, which is no number or string", kind))
		return nil
	case !array:
		return r.text(maxText)
	}
	var texts []string
	for i := uint64(0); i < count && r.err == nil; i++ {
		texts = append(texts, r.text(maxName))
	}
	return texts
}

// A placed tensor has an offset from the start of the data.
type placed struct {
	*files.Tensor
	offset, size uint64
}

func (r *reader) tensor() placed {
	t := placed{Tensor: &files.Tensor{Name: r.text(maxName)}}
	axes := number[uint32](r)
	if axes == 0 || axes > 4 {
		r.fail(fmt.Errorf("tensor %.80q claims %d axes", t.Name, axes))
	}
	for i := uint32(0); i < axes && r.err == nil; i++ {
		t.Shape = append(t.Shape, number[uint64](r))
	}
	slices.Reverse(t.Shape) // the file has the columns first
	code := number[uint32](r)
	if t.offset = number[uint64](r); r.err == nil {
		var err error
		if t.Type, t.size, err = measure(code, t.Shape); err != nil {
			r.fail(fmt.Errorf("tensor %.80q: %w", t.Name, err))
		}
	}
	return t
}

// typeNames are those of ggml's numbers for a tensor's type.
var typeNames = map[uint32]string{
	0: files.F32, 1: files.F16, 2: "Q4_0", 3: "Q4_1", 6: "Q5_0", 7: "Q5_1", 8: "Q8_0", 9: "Q8_1", 10: "Q2_K", 11: "Q3_K", 12: "Q4_K",
	13: "Q5_K", 14: "Q6_K", 15: "Q8_K", 16: "IQ2_XXS", 17: "IQ2_XS", 18: "IQ3_XXS", 19: "IQ1_S", 20: "IQ4_NL", 21: "IQ3_S", 22: "IQ2_S",
	23: "IQ4_XS", 24: "I8", 25: "I16", 26: "I32", 27: "I64", 28: "F64", 29: "IQ1_M", 30: files.BF16, 34: "TQ1_0", 35: "TQ2_0",
	39: "MXFP4", 40: "NVFP4", 41: "Q1_0",
}

// measure returns the name of a tensor's type, and its size in bytes.
func measure(code uint32, shape []uint64) (name string, size uint64, err error) {
	const maxCols = 1 << 28
	name, cols := cmp.Or(typeNames[code], fmt.Sprint("number ", code)), shape[len(shape)-1]
	if cols > maxCols || slices.Contains(shape, 0) {
		return name, 0, fmt.Errorf("it claims the shape %v", shape)
	}
	rowBytes, err := files.RowBytes(name, int(cols))
	size = uint64(rowBytes)
	for _, length := range shape[:len(shape)-1] {
		var overflow uint64
		if overflow, size = bits.Mul64(size, length); overflow != 0 {
			return name, 0, fmt.Errorf("it claims the shape %v", shape)
		}
	}
	return name, size, err
}

// readFile returns the metadata and tensors of one file.
func readFile(file *io.SectionReader) (Metadata, []*files.Tensor, error) {
	r := &reader{in: bufio.NewReaderSize(file, 1<<16), end: min(file.Size(), maxHeader)}
	if string(r.bytes(4)) != "GGUF" {
		return nil, nil, errors.New("not a GGUF file")
	}
	if version := number[uint32](r); version != 2 && version != 3 && r.err == nil {
		return nil, nil, files.Unsupportedf("GGUF version %d is not supported, only 2 and 3 in little-endian order", version)
	}
	tensorCount, keyCount := r.count("tensors", maxEntries), r.count("keys", maxEntries)
	metadata := Metadata{}
	for i := uint64(0); i < keyCount && r.err == nil; i++ {
		key := r.text(maxName)
		if _, twice := metadata[key]; twice {
			r.fail(fmt.Errorf("it has the key %.80q twice", key))
		}
		metadata[key] = r.value()
	}
	var list []placed
	for i := uint64(0); i < tensorCount && r.err == nil; i++ {
		list = append(list, r.tensor())
	}
	if r.err != nil {
		return nil, nil, r.err
	}
	tensors, err := locate(file, list, uint64(r.read), metadata["general.alignment"])
	return metadata, tensors, err
}

// locate gives tensors their data. They must follow the header and each other with only padding
// between them, so that no file can claim more memory than its size.
func locate(file *io.SectionReader, list []placed, headerSize uint64, stated any) (tensors []*files.Tensor, err error) {
	alignment, ok := uint32(32), true
	if stated != nil {
		alignment, ok = stated.(uint32)
	}
	if !ok || bits.OnesCount32(alignment) != 1 {
		return nil, fmt.Errorf("general.alignment is %s, but must be a power of two in 32 bits", show(stated))
	}
	align := func(n uint64) uint64 { return (n + uint64(alignment) - 1) &^ uint64(alignment-1) }
	slices.SortStableFunc(list, func(a, b placed) int { return cmp.Compare(a.offset, b.offset) })
	start, next, size := align(headerSize), uint64(0), uint64(file.Size())
	for _, t := range list {
		switch {
		case t.offset != next:
			return nil, fmt.Errorf("tensor %.80q begins at byte %d of the data, but what comes before ends at %d", t.Name, t.offset, next)
		case t.size > size || start+next > size-t.size:
			return nil, fmt.Errorf("truncated: tensor %.80q needs %d bytes from byte %d on, but the file has %d", t.Name, t.size, start+next, size)
		}
		t.Data = io.NewSectionReader(file, int64(start+next), int64(t.size))
		tensors, next = append(tensors, t.Tensor), align(next+t.size)
	}
	return tensors, nil
}
