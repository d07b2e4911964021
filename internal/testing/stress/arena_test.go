package stress

import (
	"bytes"
	"testing"
	"unsafe"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/tensor"
)

const arenaSize = 1 << 15 // elements

// An arena is all the memory of one element type that a trial has. Its views may overlap in any way.
type arena[T tensor.Element] struct {
	live          []T // between unmapped pages
	pristine      []T // what each trial starts from
	before, after []T // the latest call
	used          int
	last          tensor.View[T]
}

// memory is an arena of any type.
type memory interface {
	reset()
	snapshot()
	rewind()
	written() bool
}

func newArena[T tensor.Element](s testkit.Source, t testing.TB) *arena[T] {
	return &arena[T]{
		live: testkit.Guarded[T](t, arenaSize, true), pristine: testkit.Slice[T](s, arenaSize),
		before: make([]T, arenaSize), after: make([]T, arenaSize),
	}
}

func (a *arena[T]) reset() {
	copy(a.live, a.pristine)
	a.used, a.last = 0, tensor.View[T]{}
}

func (a *arena[T]) snapshot() { copy(a.before, a.live) }

// rewind sets a call's results aside and brings back its inputs, for the reference to read.
func (a *arena[T]) rewind() {
	copy(a.after, a.live)
	copy(a.live, a.before)
}

// take returns what the call left in a part of live, and no longer counts that part as written.
func (a *arena[T]) take(part []T) []T {
	if len(part) == 0 {
		return nil
	}
	start := (uintptr(unsafe.Pointer(&part[0])) - uintptr(unsafe.Pointer(&a.live[0]))) / unsafe.Sizeof(part[0])
	result := append([]T(nil), a.after[start:][:len(part)]...)
	copy(a.after[start:], part)
	return result
}

func (a *arena[T]) written() bool { return !bytes.Equal(bytesOf(a.before), bytesOf(a.after)) }

func bytesOf[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&s[0])), len(s)*int(unsafe.Sizeof(s[0])))
}

func arenaOf[T tensor.Element](t *trial) *arena[T] {
	for _, m := range t.memories {
		if a, ok := m.(*arena[T]); ok {
			return a
		}
	}
	panic("no arena of this type")
}

// slice returns n elements that nothing else has, or any part of the arena. A few may be special values.
func slice[T tensor.Element](t *trial, n int) []T {
	a := arenaOf[T](t)
	start := a.used
	if n < 0 || n > arenaSize-start {
		t.wild = true
	} else if a.used += n; t.chance(12) {
		start, t.wild = arenaSize-n, true // against the unmapped page, where another may lie
	}
	start = min(max(t.int(start), 0), arenaSize)
	n = min(max(t.int(n), 0), arenaSize-start)
	data := a.live[start : start+n : start+n]
	for n > 0 && t.chance(12) {
		data[t.next()*7%n] = testkit.Round[T](pick(t, testkit.NaN, testkit.Inf, -testkit.Inf, 0, 1e-42))
	}
	return data
}

// view returns a view of the given shape with its axes in any order, or any view at all.
func view[T tensor.Element](t *trial, batch, heads, tokens, dim int) tensor.View[T] {
	v := tensor.View[T]{Batch: t.int(batch), Heads: t.int(heads), Tokens: t.int(tokens), Dim: t.int(dim)}
	counts, strides := []int{v.Batch, v.Heads, v.Tokens}, []*int{&v.BatchStride, &v.HeadStride, &v.TokenStride}
	size := v.Dim
	for _, axis := range pick(t, [3]int{2, 1, 0}, [3]int{1, 2, 0}, [3]int{0, 2, 1}) {
		*strides[axis] = stride(t, counts[axis], size)
		size += max(counts[axis]-1, 0) * *strides[axis]
	}
	v.Data = slice[T](t, size)
	return reuse(t, v)
}

// matrix returns a matrix of the given shape, or any matrix at all.
func matrix[T tensor.Element](t *trial, rows, cols int) tensor.Matrix[T] {
	v := tensor.View[T]{Batch: 1, Heads: 1, Tokens: t.int(rows), Dim: t.int(cols)}
	v.TokenStride = stride(t, v.Tokens, v.Dim)
	v.Data = slice[T](t, v.Dim+max(v.Tokens-1, 0)*v.TokenStride)
	v = reuse(t, v)
	return tensor.Matrix[T]{Data: v.Data, Rows: v.Tokens, Cols: v.Dim, Stride: v.TokenStride}
}

// stride usually steps over what lies inside an axis. A huge axis can only fit by repeating.
func stride(t *trial, count, inside int) int {
	if count > arenaSize {
		return t.int(0)
	}
	return t.int(inside + pick(t, 0, 0, 1, 5))
}

// reuse now and then returns the previous view in place of v, as a call in place does.
func reuse[T tensor.Element](t *trial, v tensor.View[T]) tensor.View[T] {
	a := arenaOf[T](t)
	if t.chance(20) {
		v, t.wild = a.last, true
	}
	a.last = v
	return v
}

// optional returns nil, or else a slice.
func optional[T tensor.Element](t *trial, n int) []T {
	if !t.chance(3) {
		return nil
	}
	return slice[T](t, n)
}
