package kernels_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// An elementOperation is a function of matrices, and the formula for each of its elements.
type elementOperation struct {
	name    string
	call    func(out, x, y tensor.Matrix[float32], opts kernels.Options) error
	formula func(x, y float64) float64
}

func elementOperations() []elementOperation {
	type matrix = tensor.Matrix[float32]
	operations := []elementOperation{
		{"add", kernels.Add, func(x, y float64) float64 { return x + y }},
		{"multiply", kernels.Multiply, func(x, y float64) float64 { return x * y }},
		{
			"scale", func(out, x, _ matrix, opts kernels.Options) error { return kernels.Scale(out, x, -1.5, opts) },
			func(x, _ float64) float64 { return -1.5 * x },
		},
		{
			"sqrt", func(out, x, _ matrix, opts kernels.Options) error { return kernels.Sqrt(out, x, opts) },
			func(x, _ float64) float64 { return math.Sqrt(x) },
		},
		{
			"erf", func(out, x, _ matrix, opts kernels.Options) error { return kernels.Erf(out, x, opts) },
			func(x, _ float64) float64 { return math.Erf(x) },
		},
		{
			"log", func(out, x, _ matrix, opts kernels.Options) error { return kernels.Log(out, x, opts) },
			func(x, _ float64) float64 { return math.Log(x) },
		},
		{
			"clamp", func(out, x, _ matrix, opts kernels.Options) error { return kernels.Clamp(out, x, -0.5, 1.25, opts) },
			func(x, _ float64) float64 { return min(max(x, -0.5), 1.25) },
		},
		{"min", func(out, x, y matrix, opts kernels.Options) error {
			return kernels.Combine(out, x, y, kernels.Min, opts)
		}, func(x, y float64) float64 { return min(x, y) }},
	}
	for f := kernels.Identity; f <= kernels.Sigmoid; f++ {
		formula := reference.Activations[f.String()]
		operations = append(operations, elementOperation{
			"activate " + f.String(), func(out, x, _ matrix, opts kernels.Options) error { return kernels.Activate(out, x, f, opts) },
			func(x, _ float64) float64 { return formula(x) },
		}, elementOperation{
			"gated " + f.String(), func(out, x, y matrix, opts kernels.Options) error { return kernels.Gated(out, x, y, f, opts) },
			func(x, y float64) float64 { return formula(x) * y },
		})
	}
	return operations
}

// sprinkleSpecials now and then replaces an element of a row by a special value.
func sprinkleSpecials(s testkit.Source, m tensor.Matrix[float32]) {
	for r := range m.Rows {
		if m.Cols > 0 && s.Chance(6) {
			m.Row(r)[s.IntN(m.Cols)] = testkit.Pick(s, testkit.NaN, testkit.Inf, -testkit.Inf, 0, math.Float32frombits(1<<31), 1e30, -1e30, 1e-30)
		}
	}
}

func FuzzElementwise(f *testing.F) {
	for seed := range testkit.Rounds(600) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.EachBaseISA(t, func(t *testing.T) {
			s := testkit.Seed(t, seed)
			op, rows, cols := testkit.Pick(s, elementOperations()...), s.Between(0, 5), s.Between(0, 200)
			if s.Chance(20) {
				cols += 7600 // several tasks in a row
			}
			x, y, out := testkit.Matrix[float32](s, rows, cols), testkit.Matrix[float32](s, rows, cols), testkit.Matrix[float32](s, rows, cols)
			sprinkleSpecials(s, x)
			if s.Chance(4) {
				y.Stride = 0
			} else {
				out = testkit.Pick(s, out, x, y)
			}
			want := reference.Widen(testkit.Flat(x.SplitHeads(1)))
			for i, y := range testkit.Flat(y.SplitHeads(1)) {
				want[i] = op.formula(want[i], float64(y))
			}
			testkit.OnlyWrites(t, out.SplitHeads(1), func() error { return op.call(out, x, y, kernels.Options{}) })
			testkit.Close(t, op.name, testkit.Flat(out.SplitHeads(1)), want, 1e-6, 5e-7)
		})
	})
}

func TestElementwiseBitsIgnoreThreadsAndPlace(t *testing.T) {
	testkit.Procs(t, 4)
	testkit.EachBaseISA(t, func(t *testing.T) {
		const rows, cols = 700, 77
		x := testkit.Matrix[float32](testkit.Seed(t, 1), 1, cols)
		want := slices.Repeat(activated(t, kernels.GELU, x.Row(0)...), rows)
		all := tensor.RowMajor(slices.Repeat(x.Row(0), rows), rows, cols)
		testkit.Must(t, kernels.Activate(all, all, kernels.GELU, kernels.Options{Threads: 7}))
		testkit.SameBits(t, "repeated rows", all.Data, want)
	})
}

func TestElementwiseDigests(t *testing.T) {
	testkit.Digests(t, "elementwise", func(t *testing.T, record func(string, []float32)) {
		xs := slices.Concat(floatsBetween(0, testkit.Inf, 60), floatsBetween(0.01, 100, 100), []float32{testkit.NaN, testkit.Inf, -testkit.Inf})
		ys, out := testkit.Slice[float32](testkit.Seed(t, 1), len(xs)), make([]float32, len(xs))
		for _, op := range elementOperations() {
			testkit.Must(t, op.call(asRow(out), asRow(xs), asRow(ys), kernels.Options{}))
			record(op.name, out)
		}
		testkit.Must(t, kernels.Axpy(ys, xs, 0.3, kernels.Options{}))
		record("axpy", ys)
	})
}

func TestElementwiseContract(t *testing.T) {
	x, empty := tensor.RowMajor(make([]float32, 1<<18), 2, 1<<17), tensor.Matrix[float32]{Rows: math.MaxInt}
	left, right := x.SliceCols(0, 8), x.SliceCols(8, 16)
	for _, op := range elementOperations() {
		testkit.Refused(t, op.call(left, right.SliceRows(0, 1), right, kernels.Options{}), "out is 2 × 8", "1 × 8")
		testkit.Refused(t, op.call(left, x.SliceCols(1, 9), right, kernels.Options{}), "out overlaps")
		testkit.Refused(t, op.call(left, left, right, kernels.Options{Threads: -1}), "Threads")
		testkit.Must(t, op.call(empty, empty, empty, kernels.Options{}))
	}
	testkit.Refused(t, kernels.Add(left, left, right.SliceCols(0, 7), kernels.Options{}), "add: y is 2 × 7")
	testkit.Refused(t, kernels.Multiply(left, right, x.SliceCols(1, 9), kernels.Options{}), "multiply: out overlaps y")
	for _, f := range []kernels.Activation{-1, kernels.Sigmoid + 1} {
		testkit.Refused(t, kernels.Activate(x, x, f, kernels.Options{}), fmt.Sprintf("activate: the activation is %d", f))
		testkit.Refused(t, kernels.Gated(x, x, x, f, kernels.Options{}), "gated: the activation")
	}
	testkit.SameBits(t, "x after refusals", x.Data[:16], make([]float32, 16))
	testkit.NoAllocs(t, func() error { return kernels.Add(x, x, x, kernels.Options{Threads: 4}) })
	testkit.NoAllocs(t, func() error { return kernels.Gated(left, left, right, kernels.SiLU, kernels.Options{}) })
}

func TestAddNamesTheWayToRepeatABias(t *testing.T) {
	x, bias := tensor.RowMajor([]float32{1, 2, 3, 4}, 2, 2), []float32{10, 20}
	testkit.Refused(t, kernels.Add(x, x, tensor.RowMajor(bias, 1, 2), kernels.Options{}), "y is 1 × 2", "tensor.RepeatRow(row, 2)")
	testkit.Refused(t, kernels.Multiply(x, tensor.RowMajor(bias, 1, 2), x, kernels.Options{}), "x is 1 × 2", "tensor.RepeatRow")
	testkit.Must(t, kernels.Add(x, x, tensor.RepeatRow(bias, 2), kernels.Options{}))
	testkit.SameBits(t, "the sum", x.Data, []float32{11, 22, 13, 24})
}
