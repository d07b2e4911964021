// Package check holds the argument checks that every public function shares.
//
// A public function checks in one order: each argument's own layout and the overlaps between them
// (with [Write]), then shapes against each other, then options.
package check

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/heed/heed/tensor"
)

// Region is the memory of one named argument: up to three strided axes of contiguous rows.
type Region struct {
	name    string
	err     error
	start   uintptr
	width   int // of a row in bytes; 0 if the region is empty
	axes    [3]axis
	inPlace bool
}

// An axis repeats what is inside it count times, stride bytes apart.
type axis struct{ count, stride int }

// View returns the region of v.
func View[T tensor.Element](name string, v tensor.View[T]) (r Region) {
	size := int(unsafe.Sizeof(v.Data[0]))
	r.name, r.err, r.start, r.width = name, v.Err(), address(v.Data), v.Dim*size
	r.setAxis(0, v.Batch, v.BatchStride*size)
	r.setAxis(1, v.Heads, v.HeadStride*size)
	r.setAxis(2, v.Tokens, v.TokenStride*size)
	return r
}

// Matrix returns the region of m.
func Matrix[T tensor.Element](name string, m tensor.Matrix[T]) Region {
	r, size := Slice(name, m.Data), int(unsafe.Sizeof(m.Data[0]))
	r.err, r.width = m.Err(), m.Cols*size
	r.setAxis(2, m.Rows, m.Stride*size)
	return r
}

// Matrix64 returns the region of m.
func Matrix64(name string, m tensor.Matrix64) Region {
	r, size := Slice(name, m.Data), int(unsafe.Sizeof(m.Data[0]))
	r.err, r.width = m.Err(), m.Cols*size
	r.setAxis(2, m.Rows, m.Stride*size)
	return r
}

// Slice returns the region of s.
func Slice[T any](name string, s []T) Region {
	return Region{name: name, start: address(s), width: len(s) * int(unsafe.Sizeof(s[0])), axes: [3]axis{{count: 1}, {count: 1}, {count: 1}}}
}

func address[T any](s []T) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(s))) }

func (r *Region) setAxis(i, count, stride int) {
	switch count {
	case 0:
		r.width = 0
	case 1:
		stride = 0 // it is never used, so it must not tell equal regions apart
	}
	r.axes[i].count, r.axes[i].stride = count, stride
}

// InPlace marks an input that may be the very same elements as the output.
func (r Region) InPlace() Region {
	r.inPlace = true
	return r
}

// Read checks that each region lies within its slice.
func Read(regions ...Region) error {
	for i := range regions {
		if r := &regions[i]; r.err != nil {
			return fmt.Errorf("%s: %w", r.name, r.err)
		}
	}
	return nil
}

// Write checks, beyond [Read], that out shares no memory with itself or with any of the others.
func Write(out Region, others ...Region) error {
	if err := Read(out); err != nil {
		return err
	}
	if err := Read(others...); err != nil || out.width == 0 {
		return err
	}
	if out.overlapsItself() {
		return fmt.Errorf("%s has strides that make its rows overlap; an output needs memory for each row", out.name)
	}
	for i := range others {
		r := &others[i]
		same := r.start == out.start && r.width == out.width && r.axes == out.axes
		switch {
		case r.inPlace && same, !out.overlaps(r):
		case r.inPlace:
			return fmt.Errorf("%s overlaps %s in part; they must be the same elements or share none", out.name, r.name)
		default:
			return fmt.Errorf("%s overlaps %s; they must share no memory", out.name, r.name)
		}
	}
	return nil
}

// Outputs is [Write] for each of the first n regions, against all the others.
func Outputs(n int, regions ...Region) error {
	for i := range n {
		if err := Write(regions[i], regions[i+1:]...); err != nil {
			return err
		}
	}
	return nil
}

// SameShape checks that two matrices have the same rows and columns.
func SameShape[A, B tensor.Element](nameA string, a tensor.Matrix[A], nameB string, b tensor.Matrix[B]) error {
	if a.Rows != b.Rows || a.Cols != b.Cols {
		return fmt.Errorf("%s is %d × %d, but must match %s, which is %d × %d", nameA, a.Rows, a.Cols, nameB, b.Rows, b.Cols)
	}
	return nil
}

// Threads checks the Threads option.
func Threads(threads int) error {
	if threads < 0 {
		return fmt.Errorf("option Threads is %d, but must be 0 (for GOMAXPROCS) or more", threads)
	}
	return nil
}

// Finite checks a float option.
func Finite(option string, x float32) error {
	if !(math.Abs(float64(x)) <= math.MaxFloat32) {
		return fmt.Errorf("option %s is %v, but must be finite", option, x)
	}
	return nil
}

// Named returns nil if all errs are, and else the first with the operation's name before it.
func Named(operation string, errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return fmt.Errorf("%s: %w", operation, err)
		}
	}
	return nil
}
