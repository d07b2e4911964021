package tensor

import "fmt"

// Matrix is a tensor with two axes. Element (r, c) is
//
//	Data[r*Stride + c]
type Matrix[T Element] struct {
	Data       []T
	Rows, Cols int
	Stride     int

	err error // of the slicing that made the matrix
}

// RowMajor views data as rows that follow one another without gaps.
func RowMajor[T Element](data []T, rows, cols int) Matrix[T] {
	return Matrix[T]{Data: data, Rows: rows, Cols: cols, Stride: cols}
}

// RepeatRow views one row as that many equal rows, without copying it, as for adding a bias.
// The result can be an input, but no output.
func RepeatRow[T Element](row []T, rows int) Matrix[T] {
	return Matrix[T]{Data: row, Rows: rows, Cols: len(row)}
}

// SliceRows returns the rows from start up to, but not including, end.
func (m Matrix[T]) SliceRows(start, end int) Matrix[T] {
	if m.err = m.sliceErr("rows", start, end, m.Rows); m.err == nil {
		m.Data, m.Rows = skip(m.Data, start, end, m.Stride), end-start
	}
	return m
}

// SliceCols returns the columns from start up to, but not including, end.
func (m Matrix[T]) SliceCols(start, end int) Matrix[T] {
	if m.err = m.sliceErr("columns", start, end, m.Cols); m.err == nil {
		m.Data, m.Cols = skip(m.Data, start, end, 1), end-start
	}
	return m
}

// SplitHeads views the rows as the tokens of one sequence, and cuts the columns into equal heads.
func (m Matrix[T]) SplitHeads(heads int) View[T] {
	if heads < 1 || m.Cols%heads != 0 {
		return View[T]{err: fmt.Errorf("%d columns do not split into %d heads", m.Cols, heads)}
	}
	dim := m.Cols / heads
	return View[T]{
		Data: m.Data, Batch: 1, Heads: heads, Tokens: m.Rows, Dim: dim,
		HeadStride: dim, TokenStride: m.Stride, err: m.err,
	}
}

// Row returns the Cols elements of row r, or nil if m has no such row.
func (m Matrix[T]) Row(r int) []T {
	if uint(r) >= uint(m.Rows) {
		return nil
	}
	return row(m.Data, r*m.Stride, m.Cols)
}

// Err says why no kernel would accept m, or returns nil if all its elements lie within Data.
func (m Matrix[T]) Err() error {
	if m.err != nil {
		return m.err
	}
	return fit(len(m.Data), []int{m.Rows, m.Cols}, []int{m.Stride})
}

func (m *Matrix[T]) sliceErr(axis string, start, end, length int) error {
	if err := m.Err(); err != nil {
		return err
	}
	return rangeErr(axis, start, end, length)
}

// Matrix64 is a [Matrix] of float64, which only the matrix product takes.
type Matrix64 struct {
	Data               []float64
	Rows, Cols, Stride int
}

// Err says why no kernel would accept m, or returns nil if all its elements lie within Data.
func (m Matrix64) Err() error { return fit(len(m.Data), []int{m.Rows, m.Cols}, []int{m.Stride}) }
