package testkit

import (
	"math/rand/v2"
	"testing"

	"github.com/heed/heed/tensor"
)

// Source makes seeded test data, with the same bits on every platform.
type Source struct {
	*rand.Rand
	t testing.TB
}

// Seed returns a source whose memory lasts until t ends.
func Seed(t testing.TB, seed int) Source { return Source{rand.New(rand.NewPCG(uint64(seed), 1)), t} }

// Between returns a number from least to most, both included.
func (s Source) Between(least, most int) int { return least + s.IntN(most-least+1) }

// Chance is true once in n times.
func (s Source) Chance(n int) bool { return s.IntN(n) == 0 }

// Normal returns a roughly normal value of variance 1. (NormFloat64 differs by platform.)
func (s Source) Normal() float32 {
	const limit = 1 << 20
	return float32(s.IntN(2*limit)+s.IntN(2*limit)+s.IntN(2*limit)-3*limit) / limit
}

// Indices returns n numbers from 0 to below − 1.
func (s Source) Indices(n, below int) []int {
	indices := make([]int, n)
	for i := range indices {
		indices[i] = s.IntN(below)
	}
	return indices
}

// Pick returns one of the choices.
func Pick[T any](s Source, choices ...T) T { return choices[s.IntN(len(choices))] }

// Round returns x as a T. As a bool it is true above −1, which normal values mostly are.
func Round[T tensor.Element](x float32) (rounded T) {
	switch p := any(&rounded).(type) {
	case *float32:
		*p = x
	case *tensor.Float16:
		*p = tensor.ToFloat16(x)
	case *tensor.BFloat16:
		*p = tensor.ToBFloat16(x)
	case *bool:
		*p = x > -1
	}
	return rounded
}

// Slice returns n normal values that touch an unmapped page at their start or their end.
func Slice[T tensor.Element](s Source, n int) []T {
	data := Guarded[T](s.t, n, s.Chance(2))
	for i := range data {
		data[i] = Round[T](s.Normal())
	}
	return data
}

// Matrix returns a guarded matrix of normal values, whose rows may have NaN between them.
func Matrix[T tensor.Element](s Source, rows, cols int) tensor.Matrix[T] {
	v := View[T](s, 1, 1, rows, cols)
	return tensor.Matrix[T]{Data: v.Data, Rows: rows, Cols: cols, Stride: v.TokenStride}
}

// View returns a guarded view of normal values. Its axes lie in any order, and may have NaN in gaps.
func View[T tensor.Element](s Source, batch, heads, tokens, dim int) tensor.View[T] {
	v := tensor.View[T]{Batch: batch, Heads: heads, Tokens: tokens, Dim: dim}
	counts, strides := []int{batch, heads, tokens}, []*int{&v.BatchStride, &v.HeadStride, &v.TokenStride}
	size := dim
	for _, axis := range s.Perm(3) {
		*strides[axis] = size + Pick(s, 0, 0, 1, 5)
		size += max(counts[axis]-1, 0) * *strides[axis]
	}
	v.Data = Guarded[T](s.t, size, s.Chance(2))
	for i, gap := 0, Round[T](NaN); i < size; i++ {
		v.Data[i] = gap
	}
	EachRow(v, func(row []T, _, _, _ int) {
		for i := range row {
			row[i] = Round[T](s.Normal())
		}
	})
	return v
}

// Relaid returns a copy of v in another layout.
func Relaid[T tensor.Element](s Source, v tensor.View[T]) tensor.View[T] {
	other := View[T](s, v.Batch, v.Heads, v.Tokens, v.Dim)
	EachRow(other, func(row []T, b, h, t int) { copy(row, v.Row(b, h, t)) })
	return other
}

// EachRow calls f for the rows of v in the order batch, head, token.
func EachRow[T tensor.Element](v tensor.View[T], f func(row []T, batch, head, token int)) {
	for b := range v.Batch {
		for h := range v.Heads {
			for t := range v.Tokens {
				f(v.Row(b, h, t), b, h, t)
			}
		}
	}
}

// Flat returns a copy of v's elements in the order batch, head, token, dim.
func Flat[T tensor.Element](v tensor.View[T]) []T {
	var flat []T
	EachRow(v, func(row []T, _, _, _ int) { flat = append(flat, row...) })
	return flat
}

// OnlyWrites runs call, and checks that it left alone all of out.Data that is not in the view.
// For a matrix, pass SplitHeads(1).
func OnlyWrites[T tensor.Float](t testing.TB, out tensor.View[T], call func() error) {
	t.Helper()
	gaps := out
	gaps.Data = make([]T, len(out.Data))
	EachRow(gaps, func(row []T, _, _, _ int) {
		for i := range row {
			row[i] = 1
		}
	})
	const marker = 12345 // a number, so that neither a stray NaN nor a stray zero goes unseen
	for i, inView := range gaps.Data {
		if inView == 0 {
			out.Data[i] = marker
		}
	}
	Must(t, call())
	for i, inView := range gaps.Data {
		if inView == 0 && out.Data[i] != marker {
			t.Fatalf("element %d lies between the output's rows, but was written", i)
		}
	}
}
