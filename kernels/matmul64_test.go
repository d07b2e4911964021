package kernels_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// laid64 returns a guarded matrix of the given elements, or its transpose, with NaN between its rows.
func laid64(t *testing.T, s testkit.Source, rows, cols int, transpose bool, at func(r, c int) float64) tensor.Matrix64 {
	if transpose {
		return laid64(t, s, cols, rows, false, func(r, c int) float64 { return at(c, r) })
	}
	m := tensor.Matrix64{Rows: rows, Cols: cols, Stride: max(cols, 1) + testkit.Pick(s, 0, 0, 3)}
	m.Data = testkit.Guarded[float64](t, max((rows-1)*m.Stride+cols, 0), s.Chance(2))
	for i := range m.Data {
		if m.Data[i] = math.NaN(); i%m.Stride < cols {
			m.Data[i] = at(i/m.Stride, i%m.Stride)
		}
	}
	return m
}

func random64(s testkit.Source, rows, cols int) func(r, c int) float64 {
	values := make([]float64, rows*cols)
	for i := range values {
		values[i] = s.Float64() - 0.5
	}
	return func(r, c int) float64 { return values[r*cols+c] }
}

// The order of the sums is a contract, so plain Go gives the very bits of every assembled instruction set.
func FuzzMatMul64(f *testing.F) {
	for seed := range testkit.Rounds(200) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.Procs(t, 4)
		s := testkit.Seed(t, seed)
		rows, cols, depth := productShape(s)
		start, a, b := random64(s, rows, cols), random64(s, rows, depth), random64(s, depth, cols)
		alpha, beta := testkit.Pick(s, 0, 1, -1, 0.3, 0.3), testkit.Pick(s, 0, 1, -0.7)
		want := func(r, c int) float64 {
			total := float64(beta * start(r, c))
			for first := 0; first < depth; first += 256 {
				sum := 0.0
				for k := first; k < min(first+256, depth); k++ {
					sum = math.FMA(a(r, k), b(k, c), sum)
				}
				total = math.FMA(sum, alpha, total)
			}
			return total
		}
		testkit.EachBaseISA(t, func(t *testing.T) {
			opts := kernels.MatMulOptions{
				TransposeA: s.Chance(2), TransposeB: s.Chance(2), Blend: kernels.AlphaBeta64(alpha, beta), Threads: s.Between(0, 4),
			}
			out, tolerance := laid64(t, s, rows, cols, false, start), 0.0
			if kernels.ISA() == "portable" {
				tolerance = 1e-13
			}
			testkit.Must(t, kernels.MatMul64(out, laid64(t, s, rows, depth, opts.TransposeA, a), laid64(t, s, depth, cols, opts.TransposeB, b), opts))
			for i, got := range out.Data {
				r, c := i/out.Stride, i%out.Stride
				if c >= cols && !math.IsNaN(got) || c < cols && !(math.Abs(got-want(r, c)) <= tolerance) {
					t.Fatalf("%d × %d × %d with %+v: element (%d, %d) is %v", rows, depth, cols, opts, r, c, got)
				}
			}
		})
	})
}

func TestMatMul64Contract(t *testing.T) {
	matrix := func(rows, cols int) tensor.Matrix64 {
		return tensor.Matrix64{Data: make([]float64, rows*cols), Rows: rows, Cols: cols, Stride: cols}
	}
	out, a, b, plain := matrix(40, 40), matrix(40, 300), matrix(300, 40), kernels.MatMulOptions{}
	short, last := a, tensor.Matrix64{Data: out.Data[len(out.Data)-1:], Rows: 1, Cols: 1}
	short.Data = a.Data[1:]
	testkit.Refused(t, kernels.MatMul64(out, a, a, plain), "a is 40 × 300 and b is 40 × 300")
	testkit.Refused(t, kernels.MatMul64(out, a, b, kernels.MatMulOptions{TransposeA: true}), "a is 40 × 300 and b is 300 × 40", "a's rows (with TransposeA)")
	testkit.Refused(t, kernels.MatMul64(out, b, a, plain), "out is 40 × 40, but the product is 300 × 300")
	testkit.Refused(t, kernels.MatMul64(out, short, b, plain), "matmul: a:")
	testkit.Refused(t, kernels.MatMul64(out, a, last, plain), "out overlaps b")
	testkit.NoAllocs(t, func() error { return kernels.MatMul64(out, a, b, plain) })
}

func ExampleMatMul64() {
	a := tensor.Matrix64{Data: []float64{1, 2, 3, 4, 5, 6}, Rows: 2, Cols: 3, Stride: 3}
	out := tensor.Matrix64{Data: make([]float64, 4), Rows: 2, Cols: 2, Stride: 2}
	err := kernels.MatMul64(out, a, a, kernels.MatMulOptions{TransposeB: true})
	fmt.Println(out.Data, err)
	// Output: [14 32 32 77] <nil>
}
