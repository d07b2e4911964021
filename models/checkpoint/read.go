package checkpoint

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/tensor"
)

var elementSize = map[string]int64{files.F32: 4, files.F16: 2, files.BF16: 2}

// Floats returns a tensor of the given shape, of any rank, as float32, or nil after any fault.
func (s Scope) Floats(name string, shape ...int) []float32 {
	return s.floats([]string{name}, [][]int{shape})
}

// StackedFloats is like [Scope.Floats] for several vectors, one after the other.
func (s Scope) StackedFloats(parts ...Part) []float32 {
	names, shapes := make([]string, len(parts)), make([][]int, len(parts))
	for i, part := range parts {
		names[i], shapes[i] = part.Name, []int{part.Rows}
	}
	return s.floats(names, shapes)
}

func (s Scope) floats(names []string, shapes [][]int) []float32 {
	tensors, pieces, total := make([]*files.Tensor, len(names)), make([]files.Piece, len(names)), 0
	for i, name := range names {
		t, count := s.take(name, shapes[i]...), 1.0
		for _, length := range shapes[i] {
			count *= float64(length)
		}
		switch {
		case t == nil:
		case elementSize[t.Type] == 0 || t.Transposed:
			s.c.Check(files.Unsupportedf("tensor %q is a matrix of %s, but is needed as plain floats", t.Name, t.Type))
		case count+float64(total) > math.MaxInt32/4:
			s.c.failf("tensor %q has %.0f elements, too many to hold unpacked", t.Name, count)
		case s.c.trainable.Trains(t):
			s.c.Check(s.c.trainable.Fits(count + float64(total)))
		}
		if s.c.Failed() {
			return nil
		}
		tensors[i], pieces[i] = t, files.Piece{Name: t.Asked, Shape: shapes[i], Start: total, End: total + int(count), Fresh: t.Data == nil}
		total = pieces[i].End
	}
	values := make([]float32, total)
	for i, t := range tensors {
		own := values[pieces[i].Start:pieces[i].End]
		if t.Data != nil {
			s.c.Check(readWidened(own, t, 0))
		}
		for j := 0; j < len(own) && t.Excess != 0; j++ {
			own[j] -= t.Excess
		}
	}
	if slices.ContainsFunc(tensors, s.c.trainable.Trains) {
		s.c.Check(s.c.trainable.Add(&files.Parameter{Values: values, Pieces: pieces, Role: s.role, Frozen: s.frozen}))
	}
	if s.c.Failed() {
		return nil
	}
	return values
}

// read fills out with the elements of t, which are of type T, from the given one on.
func read[T tensor.Float | byte](out []T, t *files.Tensor, from int64) error {
	raw, size := reinterpret[byte](out), int(unsafe.Sizeof(out[0]))
	if n, err := t.Data.ReadAt(raw, from*int64(size)); n < len(raw) {
		return fmt.Errorf("%s: tensor %q: %w", t.File, t.Name, err)
	}
	if bigEndian := binary.NativeEndian.Uint16([]byte{0, 1}) == 1; bigEndian {
		for element := range slices.Chunk(raw, size) {
			slices.Reverse(element)
		}
	}
	return nil
}

// readWidened is read for a tensor of any of the three types.
func readWidened(out []float32, t *files.Tensor, from int64) error {
	switch t.Type {
	case files.F16:
		return widen[tensor.Float16](out, t, from)
	case files.BF16:
		return widen[tensor.BFloat16](out, t, from)
	}
	return read(out, t, from)
}

func widen[T tensor.Float](out []float32, t *files.Tensor, from int64) error {
	narrow := make([]T, len(out))
	if err := read(narrow, t, from); err != nil {
		return err
	}
	return kernels.Widen(tensor.RowMajor(out, 1, len(out)), tensor.RowMajor(narrow, 1, len(out)), kernels.Options{Threads: 1})
}

// equal reports whether two tensors have the same type, shape and bytes.
func (c *Checkpoint) equal(a, b *files.Tensor) bool {
	if a.Type != b.Type || !slices.Equal(a.Shape, b.Shape) {
		return false
	}
	x, y := make([]byte, bandSize), make([]byte, bandSize)
	for from := int64(0); from < a.Data.Size(); from += bandSize {
		n := min(bandSize, a.Data.Size()-from)
		c.Check(read(x[:n], a, from))
		c.Check(read(y[:n], b, from))
		if !bytes.Equal(x[:n], y[:n]) {
			return false
		}
	}
	return true
}

// reinterpret views the memory of xs as elements of a type that is no larger.
func reinterpret[To, From tensor.Float | byte](xs []From) []To {
	ratio := int(unsafe.Sizeof(From(0)) / unsafe.Sizeof(To(0)))
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(xs))), len(xs)*ratio)
}
