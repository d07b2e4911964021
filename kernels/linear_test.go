package kernels_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// productShape returns sizes around every edge of tiles, panels, blocks and tasks, but no huge product.
func productShape(s testkit.Source) (rows, cols, depth int) {
	budget := 1 << 20
	if testing.Short() {
		budget = 1 << 16
	}
	size := func(edges ...int) int {
		return max(testkit.Pick(s, edges...)+testkit.Pick(s, 0, 0, -1, 1, s.Between(-4, 9)), 0)
	}
	for {
		rows, cols, depth = size(1, 1, 1, 3, 6, 12, 18, 48, 100, 128, 576), size(1, 4, 16, 32, 64, 80, 128, 272, 1024), size(1, 8, 32, 256, 512)
		if (rows+4)*(cols+4)*(depth+4) <= budget {
			return rows, cols, depth
		}
	}
}

// spoil now and then puts a value that is not finite into m.
func spoil[T tensor.Float](s testkit.Source, m tensor.Matrix[T]) tensor.Matrix[T] {
	if m.Rows > 0 && m.Cols > 0 && s.Chance(8) {
		m.Row(s.IntN(m.Rows))[s.IntN(m.Cols)] = testkit.Round[T](testkit.Pick(s, testkit.NaN, testkit.Inf, -testkit.Inf))
	}
	return m
}

func rowsOf[T tensor.Float](m tensor.Matrix[T]) [][]float64 {
	rows := make([][]float64, m.Rows)
	for r := range rows {
		rows[r] = reference.Widen(m.Row(r))
	}
	return rows
}

func elementsOf(m tensor.Matrix[float32]) []float32 { return testkit.Flat(m.SplitHeads(1)) }

// closeToSum holds an element to a few roundings of the magnitude of the terms that it sums.
func closeToSum(t *testing.T, out tensor.Matrix[float32], r, c int, want, magnitude float64) {
	t.Helper()
	got, atol := out.Row(r)[c:c+1], 5e-7*(magnitude+1)
	if math.IsInf(atol, 0) || math.IsNaN(atol) {
		atol = 1e-6
	}
	if !(math.Abs(float64(got[0])-want) <= atol) {
		testkit.Close(t, fmt.Sprintf("out[%d][%d]", r, c), got, []float64{want}, atol, 0)
	}
}

func packed[T tensor.Float](t testing.TB, w tensor.Matrix[T]) *kernels.Weights {
	weights, err := kernels.PackWeights(w)
	testkit.Must(t, err)
	return weights
}

func FuzzLinear(f *testing.F) {
	for seed := range testkit.Rounds(300) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.Procs(t, 4)
		testkit.EachBaseISA(t, func(t *testing.T) {
			s := testkit.Seed(t, seed)
			testkit.Pick(s, randomLinear[float32], randomLinear[tensor.Float16], randomLinear[tensor.BFloat16])(t, s)
		})
	})
}

func randomLinear[T tensor.Float](t *testing.T, s testkit.Source) {
	rows, cols, depth := productShape(s)
	x, w := spoil(s, testkit.Matrix[float32](s, rows, depth)), spoil(s, testkit.Matrix[T](s, cols, depth))
	if s.Chance(10) {
		x.Stride = 0
	}
	out, weights := testkit.Matrix[float32](s, rows, cols), packed(t, w)
	opts := kernels.LinearOptions{
		Activation: testkit.Pick(s, kernels.Identity, kernels.Identity, kernels.ReLU, kernels.GELU, kernels.SiLU),
		Residual:   testkit.Pick(s, tensor.Matrix[float32]{}, tensor.Matrix[float32]{}, out, testkit.Matrix[float32](s, rows, cols)),
		Bias:       testkit.Pick(s, nil, testkit.Slice[float32](s, cols)),
		Threads:    s.Between(0, 4),
	}
	residual := slices.Clone(elementsOf(opts.Residual))
	testkit.OnlyWrites(t, out.SplitHeads(1), func() error { return kernels.Linear(out, x, weights, opts) })

	activate, ws := reference.Activations[opts.Activation.String()], rowsOf(w)
	for r, input := range rowsOf(x) {
		for c := range cols {
			sum, magnitude := reference.SumOfProducts(input, ws[c])
			if opts.Bias != nil {
				sum += float64(opts.Bias[c])
			}
			if sum = activate(sum); residual != nil {
				sum += float64(residual[r*cols+c])
			}
			closeToSum(t, out, r, c, sum, magnitude+math.Abs(sum))
		}
	}

	if rows > 0 {
		r, alone := s.IntN(rows), testkit.Matrix[float32](s, 1, cols)
		if opts.Threads = 1; opts.Residual.Rows > 0 {
			opts.Residual = tensor.RowMajor(residual[r*cols:], 1, cols)
		}
		testkit.Must(t, kernels.Linear(alone, x.SliceRows(r, r+1), weights, opts))
		testkit.SameBits(t, "a row alone", alone.Row(0), out.Row(r))
	}
}

// From package dense's manyRows on, 16-bit weights take another path, through a float32 copy of each block.
func TestManyRowsOfNarrowWeights(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		const rows, few, cols, depth = 130, 13, 83, 263
		s := testkit.Seed(t, 1)
		x, bias := testkit.Matrix[float32](s, rows, depth), testkit.Slice[float32](s, cols)
		for _, w := range []*kernels.Weights{
			packed(t, testkit.Matrix[tensor.Float16](s, cols, depth)),
			packed(t, testkit.Matrix[tensor.BFloat16](s, cols, depth)),
		} {
			got, want := testkit.Matrix[float32](s, rows, cols), testkit.Matrix[float32](s, rows, cols)
			opts := kernels.LinearOptions{Bias: bias, Threads: 1}
			testkit.Must(t, kernels.Linear(got, x, w, opts))
			for r := 0; r < rows; r += few {
				testkit.Must(t, kernels.Linear(want.SliceRows(r, r+few), x.SliceRows(r, r+few), w, opts))
			}
			testkit.SameBits(t, "all rows at once", elementsOf(got), elementsOf(want))
		}
	})
}

// TestLinearErrors prints the table of docs/layers.md. Positive terms are the hard case: nothing cancels.
func TestLinearErrors(t *testing.T) {
	for _, c := range []struct {
		depth int
		limit float64
	}{{768, 5e-7}, {4096, 5e-7}, {1 << 16, 1e-6}} {
		if testing.Short() && c.depth > 768 {
			break
		}
		const cols = 64
		s, positive := testkit.Seed(t, 1), make([]float32, (1+cols)*c.depth)
		for i := range positive {
			positive[i] = s.Float32()
		}
		x, w := positive[:c.depth], tensor.RowMajor(positive[c.depth:], cols, c.depth)
		testkit.EachBaseISA(t, func(t *testing.T) {
			out := make([]float32, cols)
			testkit.Must(t, kernels.Linear(tensor.RowMajor(out, 1, cols), tensor.RowMajor(x, 1, c.depth), packed(t, w), kernels.LinearOptions{}))
			var worst, worstPlain float64
			for col, got := range out {
				var plain float32
				for k, weight := range w.Row(col) {
					plain += float32(x[k] * weight)
				}
				want, _ := reference.SumOfProducts(reference.Widen(x), reference.Widen(w.Row(col)))
				worst, worstPlain = max(worst, math.Abs(float64(got)/want-1)), max(worstPlain, math.Abs(float64(plain)/want-1))
			}
			t.Logf("%d terms: %.1e, and a plain loop %.1e", c.depth, worst, worstPlain)
			if !(worst <= c.limit) {
				t.Errorf("the error is past %.0e", c.limit)
			}
		})
	}
}

func TestLinearDigests(t *testing.T) {
	testkit.Digests(t, "linear", func(t *testing.T, record func(string, []float32)) {
		s := testkit.Seed(t, 1)
		for _, rows := range []int{1, 2, 3, 4, 5, 6, 13} {
			const cols, depth = 83, 263
			x, out := testkit.Matrix[float32](s, rows, depth), testkit.Matrix[float32](s, rows, cols)
			for i, w := range []*kernels.Weights{
				packed(t, testkit.Matrix[float32](s, cols, depth)),
				packed(t, testkit.Matrix[tensor.Float16](s, cols, depth)),
				packed(t, testkit.Matrix[tensor.BFloat16](s, cols, depth)),
			} {
				testkit.Must(t, kernels.Linear(out, x, w, kernels.LinearOptions{Bias: testkit.Slice[float32](s, cols), Residual: out}))
				record(fmt.Sprintf("%d rows of %s", rows, []string{"float32", "float16", "bfloat16"}[i]), elementsOf(out))
			}
		}
	})
}

func TestLinearContract(t *testing.T) {
	s := testkit.Seed(t, 1)
	x, out := testkit.Matrix[float32](s, 8, 300), testkit.Matrix[float32](s, 8, 300)
	w, before := packed(t, testkit.Matrix[float32](s, 300, 300)), elementsOf(out)
	type options = kernels.LinearOptions
	for want, err := range map[string]error{
		"linear: w is nil":                     kernels.Linear(out, x, nil, options{}),
		"x has 299 columns, but w takes 300":   kernels.Linear(out, x.SliceCols(1, 300), w, options{}),
		"out is 7 × 300, but must be 8 × 300":  kernels.Linear(out.SliceRows(0, 7), x, w, options{}),
		"out overlaps x":                       kernels.Linear(out, out, w, options{}),
		"out overlaps Bias":                    kernels.Linear(out, x, w, options{Bias: out.Row(1)}),
		"Bias has 0 values, but w has 300":     kernels.Linear(out, x, w, options{Bias: []float32{}}),
		"Residual is 0 × 300":                  kernels.Linear(out, x, w, options{Residual: x.SliceRows(0, 0)}),
		"out overlaps Residual in part":        kernels.Linear(out, x, w, options{Residual: out.SliceRows(1, 8)}),
		"activation is -1":                     kernels.Linear(out, x, w, options{Activation: -1}),
		"Threads is -1":                        kernels.Linear(out, x, w, options{Threads: -1}),
		"x: shape [8 300] with strides [300] ": kernels.Linear(out, tensor.RowMajor(x.Row(0), 8, 300), w, options{}),
	} {
		testkit.Refused(t, err, want)
	}
	testkit.SameBits(t, "out after errors", elementsOf(out), before)

	endless := tensor.Matrix[float32]{Rows: math.MaxInt}
	testkit.Must(t, kernels.Linear(endless, endless, new(kernels.Weights), options{}))
	testkit.NoAllocs(t, func() error {
		return kernels.Linear(out, x, w, options{Bias: x.Row(0), Activation: kernels.GELU, Residual: out, Threads: 4})
	})
}

func FuzzWeights(f *testing.F) {
	for seed := range testkit.Rounds(60) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.EachBaseISA(t, func(t *testing.T) {
			s := testkit.Seed(t, seed)
			testkit.Pick(s, packAndEmbed[float32], packAndEmbed[tensor.Float16], packAndEmbed[tensor.BFloat16])(t, s)
		})
	})
}

// packAndEmbed packs bands from last to first, each on any instruction set, and reads the rows back.
func packAndEmbed[T tensor.Float](t *testing.T, s testkit.Source) {
	rows, cols := s.Between(1, 50), s.Between(0, 40)+testkit.Pick(s, 0, 0, 0, 2030)
	source := spoil(s, testkit.Matrix[T](s, rows, cols))
	w, err := kernels.NewWeights[T](rows, cols)
	testkit.Must(t, err)
	for end := rows; end > 0; {
		start, restore := s.Between(0, end), isa.Use(testkit.Pick(s, isa.Available()...))
		err := kernels.PackRows(w, start, source.SliceRows(start, end))
		restore()
		testkit.Must(t, err)
		end = start
	}
	ids, out := append(s.Perm(rows), rows-1), testkit.Matrix[float32](s, rows+1, cols)
	testkit.OnlyWrites(t, out.SplitHeads(1), func() error { return kernels.Embed(out, w, ids, kernels.Options{}) })
	for i, id := range ids {
		testkit.Close(t, fmt.Sprint("row ", id), out.Row(i), reference.Widen(source.Row(id)), 0, 0)
	}
}

func TestWeightsContract(t *testing.T) {
	s := testkit.Seed(t, 1)
	band := testkit.Matrix[float32](s, 20, 1000)
	w, before := packed(t, band), elementsOf(band)
	errorOf := func(_ *kernels.Weights, err error) error { return err }
	ids := s.Perm(20)
	for want, err := range map[string]error{
		"-1 × 2 has a negative size":       errorOf(kernels.NewWeights[float32](-1, 2)),
		"past the limit":                   errorOf(kernels.NewWeights[float32](math.MaxInt, math.MaxInt)),
		"× 1000 is past the limit":         errorOf(kernels.PackWeights(tensor.Matrix[float32]{Data: band.Data, Rows: math.MaxInt / 1000, Cols: 1000})),
		"pack weights: w: shape":           errorOf(kernels.PackWeights(tensor.RowMajor([]float32{1}, 2, 2))),
		"pack rows: w is nil":              kernels.PackRows(nil, 0, band),
		"holds Float16, but w was made":    kernels.PackRows(w, 0, testkit.Matrix[tensor.Float16](s, 1, 1000)),
		"band has 3 columns":               kernels.PackRows(w, 0, band.SliceCols(0, 3)),
		"20 rows from row 1 on":            kernels.PackRows(w, 1, band),
		"from row -1 on":                   kernels.PackRows(w, -1, band),
		"embed: w is nil":                  kernels.Embed(band, nil, ids, kernels.Options{}),
		"must be 19 × 1000":                kernels.Embed(band, w, ids[1:], kernels.Options{}),
		"ids[1] is 20, but must be from 0": kernels.Embed(band.SliceRows(0, 2), w, []int{3, 20}, kernels.Options{}),
		"ids[0] is -1":                     kernels.Embed(band.SliceRows(0, 1), w, []int{-1}, kernels.Options{}),
	} {
		testkit.Refused(t, err, want)
	}
	testkit.SameBits(t, "out after errors", elementsOf(band), before)
	testkit.NoAllocs(t, func() error { return kernels.Embed(band, w, ids, kernels.Options{Threads: 4}) })
}
