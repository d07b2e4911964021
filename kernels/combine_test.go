package kernels_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

var operators = []func(x, y float32) float32{
	kernels.Plus:  func(x, y float32) float32 { return x + y },
	kernels.Minus: func(x, y float32) float32 { return x - y },
	kernels.Times: func(x, y float32) float32 { return x * y },
	kernels.Over:  func(x, y float32) float32 { return x / y },
	kernels.Max:   func(x, y float32) float32 { return max(x, y) },
	kernels.Min:   func(x, y float32) float32 { return min(x, y) },
}

var namedOperators = map[kernels.Operator]func(out, x, y floats, opts kernels.Options) error{kernels.Plus: kernels.Add, kernels.Times: kernels.Multiply}

// eachRandomShape runs test on every instruction set, for shapes that include empty ones and those of several tasks.
func eachRandomShape(t *testing.T, test func(t *testing.T, s testkit.Source, rows, cols int)) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		for seed := range testkit.Rounds(300) {
			s := testkit.Seed(t, seed)
			rows, cols := s.Between(0, 5), s.Between(0, 150)
			if s.Chance(20) {
				cols += 8200
			} else if s.Chance(10) {
				rows += 130
			}
			test(t, s, rows, cols)
		}
	})
}

func TestCombine(t *testing.T) {
	eachRandomShape(t, func(t *testing.T, s testkit.Source, rows, cols int) {
		op, widths := kernels.Operator(s.IntN(len(operators))), testkit.Pick(s, []int{cols, cols}, []int{1, cols}, []int{cols, 1})
		x, y, out := testkit.Matrix[float32](s, rows, widths[0]), testkit.Matrix[float32](s, rows, widths[1]), testkit.Matrix[float32](s, rows, cols)
		sprinkleSpecials(s, x)
		sprinkleSpecials(s, y)
		if s.Chance(4) {
			y.Stride = 0
		}
		if x.Cols == cols && s.Chance(2) {
			out = x
		}
		var want []float32
		for r := range rows {
			for c := range cols {
				want = append(want, operators[op](x.Row(r)[c%x.Cols], y.Row(r)[c%y.Cols]))
			}
		}
		testkit.OnlyWrites(t, out.SplitHeads(1), func() error {
			if named := namedOperators[op]; named != nil && s.Chance(2) {
				return named(out, x, y, kernels.Options{})
			}
			return kernels.Combine(out, x, y, op, kernels.Options{})
		})
		testkit.SameBits(t, fmt.Sprint("operator ", op), testkit.Flat(out.SplitHeads(1)), want)
	})
}

func TestCombineReadsAColumnOfAMatrixLikeOut(t *testing.T) {
	x, out := tensor.RowMajor([]float32{1, 2, 30, 50}, 2, 2), tensor.RowMajor(make([]float32, 4), 2, 2)
	testkit.Must(t, kernels.Combine(out, x, x.SliceCols(0, 1), kernels.Minus, kernels.Options{}))
	testkit.SameBits(t, "x less its first column", out.Data, []float32{0, 1, 0, 20})
}

func TestReduce(t *testing.T) {
	eachRandomShape(t, func(t *testing.T, s testkit.Source, rows, cols int) {
		x, out := testkit.Matrix[float32](s, rows, cols), testkit.Slice[float32](s, rows)
		sprinkleSpecials(s, x)
		sums, maxima, minima := make([]float64, rows), make([]float64, rows), make([]float64, rows)
		for r := range rows {
			maxima[r], minima[r] = math.Inf(-1), math.Inf(1)
			for _, element := range x.Row(r) {
				sums[r], maxima[r] = sums[r]+float64(element), max(maxima[r], float64(element))
				minima[r] = min(minima[r], float64(element))
			}
		}
		testkit.Must(t, kernels.Reduce(out, x, kernels.Plus, kernels.Options{}))
		testkit.Close(t, "the sums", out, sums, 1e-6*math.Sqrt(float64(cols)), 1e-6)
		testkit.Must(t, kernels.Reduce(out, x, kernels.Max, kernels.Options{}))
		testkit.Close(t, "the maxima", out, maxima, 0, 0)
		testkit.Must(t, kernels.Reduce(out, x, kernels.Min, kernels.Options{}))
		testkit.Close(t, "the minima", out, minima, 0, 0)
	})
}

func TestReduceDigests(t *testing.T) {
	testkit.Digests(t, "rowreduce", func(t *testing.T, record func(string, []float32)) {
		s, out := testkit.Seed(t, 1), make([]float32, 5)
		for _, cols := range []int{7, 100, 3000} {
			x := tensor.RowMajor(testkit.Slice[float32](s, len(out)*cols), len(out), cols)
			testkit.Must(t, kernels.Reduce(out, x, kernels.Plus, kernels.Options{}))
			record(fmt.Sprint("sums of ", cols), out)
			testkit.Must(t, kernels.Reduce(out, x, kernels.Min, kernels.Options{}))
			record(fmt.Sprint("minima of ", cols), out)
		}
	})
}

func TestTranspose(t *testing.T) {
	eachRandomShape(t, func(t *testing.T, s testkit.Source, rows, cols int) {
		x, out := testkit.Matrix[float32](s, rows, cols), testkit.Matrix[float32](s, cols, rows)
		var want []float32
		for c := range cols {
			for r := range rows {
				want = append(want, x.Row(r)[c])
			}
		}
		testkit.OnlyWrites(t, out.SplitHeads(1), func() error { return kernels.Transpose(out, x, kernels.Options{}) })
		testkit.SameBits(t, "the transpose", testkit.Flat(out.SplitHeads(1)), want)
	})
}

func TestErfKeepsItsRelativeError(t *testing.T) {
	xs := append(floatsBetween(1e-30, 1e30, 5000), floatsBetween(0.01, 5, 50000)...)
	got, want := make([]float32, len(xs)), make([]float64, len(xs))
	for i, x := range xs {
		want[i] = math.Erf(float64(x))
	}
	testkit.EachBaseISA(t, func(t *testing.T) {
		testkit.Must(t, kernels.Erf(asRow(got), asRow(xs), kernels.Options{}))
		testkit.Close(t, "erf", got, want, 0, 3e-7)
	})
}

func TestLogKeepsItsRelativeError(t *testing.T) {
	xs := slices.Concat(floatsBetween(0, math.MaxFloat32, testkit.Rounds(20000)), floatsBetween(0, leastNormal, 500), floatsBetween(0.5, 2, testkit.Rounds(100000)),
		floatsBetween(0.99999, 1.00001, 300), []float32{1, math.SmallestNonzeroFloat32, leastNormal, math.MaxFloat32, testkit.Inf, -testkit.Inf, testkit.NaN})
	got, want := make([]float32, len(xs)), make([]float64, len(xs))
	for i, x := range xs {
		want[i] = math.Log(float64(x))
	}
	testkit.EachBaseISA(t, func(t *testing.T) {
		testkit.Must(t, kernels.Log(asRow(got), asRow(xs), kernels.Options{}))
		testkit.Close(t, "log", got, want, 0, 3e-7)
	})
}

func TestClampAndMinAtTheEdges(t *testing.T) {
	nan, inf, minusZero, opts := testkit.NaN, testkit.Inf, math.Float32frombits(1<<31), kernels.Options{}
	row := func(xs ...float32) floats { return asRow(slices.Repeat(xs, 15)) } // through bodies and tails
	x, out := row(-inf, -2, minusZero, 0, 2, inf, nan), zeroMatrix(1, 7*15)
	testkit.EachBaseISA(t, func(t *testing.T) {
		testkit.Must(t, kernels.Clamp(out, x, 0, inf, opts))
		testkit.SameBits(t, "from 0 up", out.Data, row(0, 0, minusZero, 0, 2, inf, nan).Data)
		testkit.Must(t, kernels.Clamp(out, x, 1, 1, opts))
		testkit.SameBits(t, "to 1", out.Data, row(1, 1, 1, 1, 1, 1, nan).Data)
		testkit.Must(t, kernels.Combine(out, x, row(nan, 0, 0, minusZero, inf, inf, 0), kernels.Min, opts))
		testkit.SameBits(t, "the minima", out.Data, row(nan, -2, minusZero, minusZero, 2, inf, nan).Data)
	})
	testkit.Refused(t, kernels.Clamp(out, x, 2, 1, opts), "clamp: low is 2 and high is 1")
	testkit.Refused(t, kernels.Clamp(out, x, 0, nan, opts), "high is NaN")
}

func TestOperatorNames(t *testing.T) {
	got := fmt.Sprint([]kernels.Operator{-1, kernels.Plus, kernels.Minus, kernels.Times, kernels.Over, kernels.Max, kernels.Min, 6})
	if got != "[Operator(-1) Plus Minus Times Over Max Min Operator(6)]" {
		t.Error(got)
	}
}

func TestCombineReduceAndTransposeContract(t *testing.T) {
	var opts kernels.Options
	x, out := tensor.RowMajor(make([]float32, 1<<18), 512, 512), tensor.RowMajor(make([]float32, 1<<18), 512, 512)
	column, sums := x.SliceCols(0, 1), make([]float32, 512)
	testkit.Refused(t, kernels.Combine(out, x, x, kernels.Min+1, opts), "combine: the operator is 6")
	testkit.Refused(t, kernels.Combine(out, column, column, kernels.Plus, opts), "out is 512 × 512", "512 × 1")
	testkit.Refused(t, kernels.Combine(out, x, x.SliceCols(0, 2), kernels.Plus, opts), "y is 512 × 2")
	testkit.Refused(t, kernels.Add(out, x, column.SliceRows(0, 3), opts), "add: y is 3 × 1", "512 × 512")
	testkit.Refused(t, kernels.Combine(out.SliceCols(0, 4), column, x, kernels.Plus, opts), "y is 512 × 512", "512 × 4")
	testkit.Refused(t, kernels.Combine(x, x, column, kernels.Plus, opts), "out overlaps y")
	testkit.Refused(t, kernels.Reduce(sums, x, kernels.Minus, opts), "reduce: the operator is Minus")
	testkit.Refused(t, kernels.Reduce(sums[1:], x, kernels.Plus, opts), "511 elements", "512 rows")
	testkit.Refused(t, kernels.Reduce(x.Row(0), x, kernels.Plus, opts), "out overlaps x")
	testkit.Refused(t, kernels.Transpose(x, x, opts), "transpose: out overlaps x")
	testkit.Refused(t, kernels.Transpose(out, column, opts), "must be 1 × 512", "x is 512 × 1")
	testkit.NoAllocs(t, func() error { return kernels.Combine(out, x, column, kernels.Over, opts) })
	testkit.NoAllocs(t, func() error { return kernels.Reduce(sums, x, kernels.Plus, opts) })
	testkit.NoAllocs(t, func() error { return kernels.Transpose(out, x, opts) })
}
