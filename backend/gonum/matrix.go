package gonum

import (
	"unsafe"

	"gonum.org/v1/gonum/blas"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

type number interface{ float32 | float64 }

// A matrix is an argument of a routine. It is rows × cols once any transposing is done.
type matrix[T number] struct {
	data               []T
	rows, cols, stride int
	transpose          blas.Transpose
}

func plain[T number](rows, cols int, data []T, stride int) matrix[T] {
	return matrix[T]{data, rows, cols, stride, blas.NoTrans}
}

// column views a vector's elements in the order of memory, with nothing after the last of them.
func column[T number](n int, data []T, inc int) matrix[T] {
	m := plain(n, 1, data, max(inc, -inc))
	if m.ok() {
		m.data = data[:(n-1)*m.stride+1]
	}
	return m
}

func (m matrix[T]) transposed() bool {
	return m.transpose == blas.Trans || m.transpose == blas.ConjTrans
}

// stored returns the shape in memory.
func (m matrix[T]) stored() (rows, cols int) {
	if m.transposed() {
		return m.cols, m.rows
	}
	return m.rows, m.cols
}

// ok reports whether m is valid and not empty.
func (m matrix[T]) ok() bool {
	rows, cols := m.stored()
	return (m.transposed() || m.transpose == blas.NoTrans) && rows > 0 && cols > 0 && m.stride >= cols &&
		len(m.data) >= cols && (len(m.data)-cols)/m.stride >= rows-1
}

// flipped returns the transpose.
func (m matrix[T]) flipped() matrix[T] {
	if m.transposed() {
		return plain(m.cols, m.rows, m.data, m.stride)
	}
	return matrix[T]{m.data, m.cols, m.rows, m.stride, blas.Trans}
}

// A span is n rows or columns, from the first on.
type span struct{ first, n int }

func (m matrix[T]) part(rows, cols span) matrix[T] {
	if m.rows, m.cols = rows.n, cols.n; m.transposed() {
		rows, cols = cols, rows
	}
	m.data = m.data[rows.first*m.stride+cols.first:]
	return m
}

// reverse turns a column upside down.
func (m matrix[T]) reverse() {
	for i, j := 0, len(m.data)-1; i < j; i, j = i+m.stride, j-m.stride {
		m.data[i], m.data[j] = m.data[j], m.data[i]
	}
}

// multiply sets c to alpha·a·b + beta·c. It reports whether heed took the call: if not, nothing is written.
func multiply[T number](impl Implementation, alpha T, a, b matrix[T], beta T, c matrix[T]) bool {
	opts := kernels.MatMulOptions{
		TransposeA: a.transposed(), TransposeB: b.transposed(),
		Blend: kernels.AlphaBeta64(float64(alpha), float64(beta)), Threads: impl.options().Threads,
	}
	if _, single := any(alpha).(float32); single {
		return kernels.MatMul(c.singles(), a.singles(), b.singles(), opts) == nil
	}
	return kernels.MatMul64(c.doubles(), a.doubles(), b.doubles(), opts) == nil
}

func (m matrix[T]) singles() tensor.Matrix[float32] {
	data, _ := any(m.data).([]float32)
	rows, cols := m.stored()
	return tensor.Matrix[float32]{Data: data, Rows: rows, Cols: cols, Stride: m.stride}
}

func (m matrix[T]) doubles() tensor.Matrix64 {
	data, _ := any(m.data).([]float64)
	rows, cols := m.stored()
	return tensor.Matrix64{Data: data, Rows: rows, Cols: cols, Stride: m.stride}
}

// overlap reports whether two slices that are not empty share memory.
func overlap[T number](x, y []T) bool {
	address := func(p *T) uintptr { return uintptr(unsafe.Pointer(p)) }
	return address(&x[0]) <= address(&y[len(y)-1]) && address(&y[0]) <= address(&x[len(x)-1])
}
