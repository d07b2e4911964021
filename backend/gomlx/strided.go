package gomlx

import (
	"cmp"
	"slices"

	"github.com/heed/heed/tensor"
)

type matrix = tensor.Matrix[float32]

// A place is an offset or a stride in each of an output and up to two inputs.
type place [3]int

// A walk covers tensors of one shape, which may each lie differently in memory.
type walk []axis

type axis struct {
	size    int
	strides place
}

// stridesOf returns those of a dense tensor, with zero for axes of size 1, which thus repeat.
func stridesOf(dims []int) []int {
	strides := make([]int, len(dims))
	for i, size := range dims {
		if size != 1 {
			strides[i] = product(dims[i+1:])
		}
	}
	return strides
}

// newWalk joins the axes that follow one another in all the tensors. A scalar may have no strides.
func newWalk(dims []int, strides ...[]int) (w walk) {
	for i, size := range dims {
		next, spans := axis{size: size}, place{}
		for t, strides := range strides {
			if len(strides) > 0 {
				next.strides[t], spans[t] = strides[i], strides[i]*size
			}
		}
		switch last := len(w) - 1; {
		case size == 1:
		case last >= 0 && w[last].strides == spans:
			w[last] = axis{w[last].size * size, next.strides}
		default:
			w = append(w, next)
		}
	}
	return w
}

// take removes axis i. If that is −1, it returns an axis of size 1.
func (w *walk) take(i int) axis {
	if i < 0 {
		return axis{1, place{1, 1, 1}}
	}
	taken := (*w)[i]
	*w = slices.Delete(*w, i, i+1)
	return taken
}

func (w *walk) takeLast() axis { return w.take(len(*w) - 1) }

// takeLongest leaves the fewest calls to make.
func (w *walk) takeLongest() axis {
	if len(*w) == 0 {
		return w.take(-1)
	}
	return w.take(slices.Index(*w, slices.MaxFunc(*w, func(a, b axis) int { return cmp.Compare(a.size, b.size) })))
}

// each visits every index of the axes, counting from at.
func (w walk) each(at place, visit func(at place) error) error {
	if len(w) == 0 {
		return visit(at)
	}
	for range w[0].size {
		if err := w[1:].each(at, visit); err != nil {
			return err
		}
		for t, stride := range w[0].strides {
			at[t] += stride
		}
	}
	return nil
}

// plane views two axes of tensor t. Along cols it must be dense, or repeat, which gives one column.
func plane(x array, t int, at place, rows, cols axis) matrix {
	m := matrix{Data: x.floats()[at[t]:], Rows: rows.size, Cols: cols.size, Stride: rows.strides[t]}
	if cols.strides[t] == 0 {
		m.Cols = 1
	}
	return m
}
