package kernels_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// stored returns a guarded copy of m, or of its transpose.
func stored(s testkit.Source, m tensor.Matrix[float32], transpose bool) tensor.Matrix[float32] {
	if !transpose {
		v := testkit.Relaid(s, m.SplitHeads(1))
		return tensor.Matrix[float32]{Data: v.Data, Rows: m.Rows, Cols: m.Cols, Stride: v.TokenStride}
	}
	other := testkit.Matrix[float32](s, m.Cols, m.Rows)
	for r := range m.Rows {
		for c, x := range m.Row(r) {
			other.Row(c)[r] = x
		}
	}
	return other
}

// anyLayout returns alpha·a·b + beta·start, with random strides, transposes and threads.
func anyLayout(t *testing.T, s testkit.Source, start, a, b tensor.Matrix[float32], blend kernels.Blend) tensor.Matrix[float32] {
	opts := kernels.MatMulOptions{TransposeA: s.Chance(2), TransposeB: s.Chance(2), Blend: blend, Threads: s.Between(0, 4)}
	out, a, b := stored(s, start, false), stored(s, a, opts.TransposeA), stored(s, b, opts.TransposeB)
	testkit.OnlyWrites(t, out.SplitHeads(1), func() error { return kernels.MatMul(out, a, b, opts) })
	return out
}

func FuzzMatMul(f *testing.F) {
	for seed := range testkit.Rounds(300) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.Procs(t, 4)
		testkit.EachBaseISA(t, func(t *testing.T) { randomMatMul(t, testkit.Seed(t, seed)) })
	})
}

func randomMatMul(t *testing.T, s testkit.Source) {
	rows, cols, depth := productShape(s)
	random := func(rows, cols int) tensor.Matrix[float32] { return spoil(s, testkit.Matrix[float32](s, rows, cols)) }
	start, a, b := random(rows, cols), random(rows, depth), random(depth, cols)
	alpha, beta, blend := float32(1), float32(0), kernels.Blend{}
	if !s.Chance(3) {
		alpha, beta = testkit.Pick[float32](s, 0, 1, -1, 0.3, 0.3), testkit.Pick[float32](s, 0, 1, -0.7)
		blend = kernels.AlphaBeta(alpha, beta)
	}
	out, columns := anyLayout(t, s, start, a, b, blend), rowsOf(stored(s, b, true))
	for r, row := range rowsOf(a) {
		for c, column := range columns {
			var want, magnitude float64
			if alpha != 0 {
				want, magnitude = reference.SumOfProducts(row, column)
			}
			if want *= float64(alpha); beta != 0 {
				want += float64(beta) * float64(start.Row(r)[c])
			}
			closeToSum(t, out, r, c, want, magnitude)
		}
	}

	testkit.SameBits(t, "another layout", elementsOf(anyLayout(t, s, start, a, b, blend)), elementsOf(out))
	if rows > 0 && cols > 0 {
		r, c := s.IntN(rows), s.IntN(cols)
		row := anyLayout(t, s, start.SliceRows(r, r+1), a.SliceRows(r, r+1), b, blend)
		testkit.SameBits(t, "a row alone", row.Row(0), out.Row(r))
		column := anyLayout(t, s, start.SliceCols(c, c+1), a, b.SliceCols(c, c+1), blend)
		testkit.SameBits(t, "a column alone", elementsOf(column), elementsOf(out.SliceCols(c, c+1)))
	}
}

func TestMatMulRepeatedRows(t *testing.T) {
	twice := func(row ...float32) tensor.Matrix[float32] {
		return tensor.Matrix[float32]{Data: row, Rows: 2, Cols: 2}
	}
	testkit.EachBaseISA(t, func(t *testing.T) {
		for opts, want := range map[kernels.MatMulOptions][]float32{
			{}:                                   {9, 12, 9, 12},
			{TransposeA: true}:                   {6, 8, 12, 16},
			{TransposeB: true}:                   {11, 11, 11, 11},
			{TransposeA: true, TransposeB: true}: {7, 7, 14, 14},
		} {
			out := tensor.RowMajor([]float32{testkit.NaN, testkit.NaN, testkit.Inf, 1}, 2, 2)
			testkit.Must(t, kernels.MatMul(out, twice(1, 2), twice(3, 4), opts))
			testkit.SameBits(t, fmt.Sprintf("%+v", opts), out.Data, want)
		}
	})
}

func TestMatMulDigests(t *testing.T) {
	testkit.Digests(t, "matmul", func(t *testing.T, record func(string, []float32)) {
		s := testkit.Seed(t, 1)
		for _, shape := range [][3]int{{1, 80, 263}, {1, 37, 263}, {64, 1, 263}, {19, 83, 263}} {
			rows, cols, depth := shape[0], shape[1], shape[2]
			start, a, b := testkit.Matrix[float32](s, rows, cols), testkit.Matrix[float32](s, rows, depth), testkit.Matrix[float32](s, depth, cols)
			for i := range 4 {
				out := stored(s, start, false)
				opts := kernels.MatMulOptions{TransposeA: i >= 2, TransposeB: i%2 == 1, Blend: kernels.AlphaBeta(0.3, -0.7)}
				testkit.Must(t, kernels.MatMul(out, stored(s, a, opts.TransposeA), stored(s, b, opts.TransposeB), opts))
				record(fmt.Sprint(shape, opts.TransposeA, opts.TransposeB), elementsOf(out))
			}
		}
	})
}

func TestMatMulContract(t *testing.T) {
	s := testkit.Seed(t, 1)
	out, a, b := testkit.Matrix[float32](s, 20, 100), testkit.Matrix[float32](s, 300, 20), testkit.Matrix[float32](s, 300, 100)
	before := elementsOf(out)
	type options = kernels.MatMulOptions
	for want, err := range map[string]error{
		"a's columns must be as many as b's rows":      kernels.MatMul(out, a, b, options{}),
		"out is 20 × 100, but the product is 20 × 300": kernels.MatMul(out, a.SliceRows(0, 100), b, options{TransposeA: true, TransposeB: true}),
		"out overlaps b": kernels.MatMul(out, a.SliceRows(0, 20), out, options{}),
		"Threads is -1":  kernels.MatMul(out, a, b, options{TransposeA: true, Threads: -1}),
	} {
		testkit.Refused(t, err, want)
	}
	testkit.SameBits(t, "out after errors", elementsOf(out), before)

	endless := tensor.Matrix[float32]{Rows: math.MaxInt}
	testkit.Must(t, kernels.MatMul(endless, endless, tensor.Matrix[float32]{}, options{}))
	testkit.NoAllocs(t, func() error { return kernels.MatMul(out, a, b, options{TransposeA: true, Threads: 4}) })
}

// These shapes are large enough to be cut differently for each number of threads.
func TestProductsOnAnyThreads(t *testing.T) {
	testkit.Procs(t, 7)
	shapes := [][3]int{{70, 150, 300}, {1, 2100, 1025}, {2100, 1, 1025}, {2, 1500, 600}, {1200, 40, 257}}
	if testing.Short() {
		shapes = shapes[:1]
	}
	for _, shape := range shapes {
		s, rows, cols, depth := testkit.Seed(t, 1), shape[0], shape[1], shape[2]
		x, w := testkit.Matrix[float32](s, rows, depth), testkit.Matrix[float32](s, cols, depth)
		as, bs := []tensor.Matrix[float32]{x, stored(s, x, true)}, []tensor.Matrix[float32]{stored(s, w, true), w}
		testkit.EachBaseISA(t, func(t *testing.T) {
			want, out, weights := testkit.Matrix[float32](s, rows, cols), testkit.Matrix[float32](s, rows, cols), packed(t, w)
			testkit.Must(t, kernels.Linear(want, x, weights, kernels.LinearOptions{Threads: 1}))
			testkit.Must(t, kernels.Linear(out, x, weights, kernels.LinearOptions{Threads: 7}))
			testkit.SameBits(t, fmt.Sprint("Linear of ", shape), elementsOf(out), elementsOf(want))
			for i := range 4 {
				out, opts := testkit.Matrix[float32](s, rows, cols), kernels.MatMulOptions{TransposeA: i >= 2, TransposeB: i%2 == 1, Threads: 7 - i}
				testkit.Must(t, kernels.MatMul(out, as[i/2], bs[i%2], opts))
				testkit.SameBits(t, fmt.Sprintf("MatMul of %v with %+v", shape, opts), elementsOf(out), elementsOf(want))
			}
		})
	}
}
