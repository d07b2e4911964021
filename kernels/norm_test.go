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

// A normCase is a call of LayerNorm or RMSNorm, but for its output.
type normCase struct {
	rms          bool
	x            tensor.Matrix[float32]
	weight, bias []float32
	epsilon      float32
	opts         kernels.NormOptions
}

func (c normCase) call(out tensor.Matrix[float32]) error {
	if c.rms {
		return kernels.RMSNorm(out, c.x, c.weight, c.epsilon, c.opts)
	}
	return kernels.LayerNorm(out, c.x, c.weight, c.bias, c.epsilon, c.opts)
}

func (c normCase) got(t *testing.T) []float32 {
	out := tensor.RowMajor(make([]float32, c.x.Rows*c.x.Cols), c.x.Rows, c.x.Cols)
	testkit.Must(t, c.call(out))
	return out.Data
}

func (c normCase) want() (want []float64) {
	testkit.EachRow(c.x.SplitHeads(1), func(row []float32, _, _, _ int) {
		dim := len(row) / max(c.opts.Heads, 1)
		for start := 0; start < len(row); start += dim {
			head := func(xs []float32) []float64 {
				if len(xs) > dim {
					xs = xs[start:][:dim]
				}
				return reference.Widen(xs)
			}
			if c.rms {
				want = append(want, reference.RMSNorm(head(row), head(c.weight), float64(c.epsilon))...)
			} else {
				want = append(want, reference.LayerNorm(head(row), head(c.weight), head(c.bias), float64(c.epsilon))...)
			}
		}
	})
	return want
}

func randomNormCase(s testkit.Source) normCase {
	rows, heads, dim := s.Between(0, 6), testkit.Pick(s, 1, 1, 2, 5), s.Between(0, 100)
	switch s.IntN(12) {
	case 0: // several chunks in a row
		rows, heads, dim = 2, s.Between(1, 2), s.Between(4090, 4200)
	case 1: // several batches in a task
		rows, heads, dim = 150, 1, s.Between(1, 20)
	case 2: // several batches in a row
		rows, heads, dim = 2, 150, s.Between(1, 20)
	}
	c := normCase{rms: s.Chance(2), x: testkit.Matrix[float32](s, rows, heads*dim), opts: kernels.NormOptions{Heads: heads}}
	c.weight, c.epsilon = testkit.Slice[float32](s, testkit.Pick(s, dim, heads*dim)), testkit.Pick[float32](s, 1e-5, 1e-12, 0.5)
	if s.Chance(2) {
		c.bias = testkit.Slice[float32](s, len(c.weight))
	}
	for r := range rows {
		row, mean, size := c.x.Row(r), testkit.Pick[float32](s, 0, 0, 1, -30, 1e6), testkit.Pick[float32](s, 1, 1, 1e-3, 1e-25, 1e30)
		for i := range row {
			row[i] = (row[i] + mean) * size
		}
	}
	sprinkleSpecials(s, c.x)
	return c
}

func FuzzNorm(f *testing.F) {
	for seed := range testkit.Rounds(400) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.EachBaseISA(t, func(t *testing.T) {
			s := testkit.Seed(t, seed)
			c := randomNormCase(s)
			want, out := c.want(), testkit.Pick(s, c.x, testkit.Matrix[float32](s, c.x.Rows, c.x.Cols))
			testkit.OnlyWrites(t, out.SplitHeads(1), func() error { return c.call(out) })
			testkit.Close(t, "out", testkit.Flat(out.SplitHeads(1)), want, 2e-6, 2e-6)
		})
	})
}

// TestNormErrors logs the table of docs/layers.md.
func TestNormErrors(t *testing.T) {
	elements := 1 << 20
	if testing.Short() {
		elements = 1 << 10
	}
	for _, row := range []struct {
		name                string
		cols                int
		mean, spread, first float32
	}{
		{"ordinary", 768, 0, 1, 0},
		{"mean 1", 768, 1, 1, 0},
		{"mean 1e6", 768, 1e6, 1, 0},
		{"outlier", 768, 0, 1, 1e4},
		{"huge", 768, 0, 5e37, 0},
		{"tiny", 768, 0, 1e-30, 0},
		{"long", elements, 0, 1, 0},
		{"long with mean 1e6", elements, 1e6, 1, 0},
	} {
		s := testkit.Seed(t, 1)
		c := normCase{x: testkit.Matrix[float32](s, max(elements/4/row.cols, 1), row.cols), weight: slices.Repeat([]float32{1}, row.cols)}
		testkit.EachRow(c.x.SplitHeads(1), func(xs []float32, _, _, _ int) {
			for i := range xs {
				xs[i] = float32(xs[i]*row.spread) + row.mean
			}
			xs[0] += row.first
		})
		for _, c.rms = range []bool{false, true} {
			want := c.want()
			t.Run(fmt.Sprintf("%s, rms %v", row.name, c.rms), func(t *testing.T) {
				testkit.EachBaseISA(t, func(t *testing.T) { checkWorstError(t, c.got(t), want, 1, 2e-6) })
			})
		}
	}
}

func TestLayerNormOfConstantRowsIsTheBias(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		s := testkit.Seed(t, 1)
		for _, value := range []float32{0, 0.1, -1234567, math.MaxFloat32} {
			for _, cols := range []int{1, 7, 771} {
				x := asRow(slices.Repeat([]float32{value}, cols))
				c := normCase{x: x, weight: testkit.Slice[float32](s, cols), bias: testkit.Slice[float32](s, cols), epsilon: 1e-12}
				testkit.Close(t, fmt.Sprint(cols, " times ", value), c.got(t), c.bias, 0, 0)
			}
		}
	})
}

func TestNormBitsIgnoreThreadsAndOtherRows(t *testing.T) {
	testkit.Procs(t, 4)
	testkit.EachBaseISA(t, func(t *testing.T) {
		s := testkit.Seed(t, 1)
		for _, heads := range []int{1, 3} {
			c := normCase{x: testkit.Matrix[float32](s, 600, 99), weight: testkit.Slice[float32](s, 99), epsilon: 1e-5}
			c.opts = kernels.NormOptions{Heads: heads, Threads: 7}
			all, x := c.got(t), c.x
			c.opts.Threads = 1
			testkit.SameBits(t, "one thread", c.got(t), all)
			c.x = x.SliceRows(555, 556)
			testkit.SameBits(t, "one row", c.got(t), all[555*99:][:99])
		}
	})
}

func TestNormDigests(t *testing.T) {
	testkit.Digests(t, "norm", func(t *testing.T, record func(string, []float32)) {
		for seed := range 30 {
			record(fmt.Sprint("seed ", seed), randomNormCase(testkit.Seed(t, seed)).got(t))
		}
	})
}

func TestNormContract(t *testing.T) {
	x, weight := tensor.RowMajor(make([]float32, 2048*12), 2048, 12), make([]float32, 12)
	out := tensor.RowMajor(make([]float32, len(x.Data)), x.Rows, x.Cols)
	for phrase, c := range map[string]normCase{
		"layer norm: out is 2048 × 12":    {x: x.SliceCols(0, 6), weight: weight},
		"RMS norm: weight has 1 elements": {x: x, weight: []float32{1}, rms: true},
		"layer norm: bias has 1 elements": {x: x, bias: []float32{1}},
		"needs 4 for the heads to share":  {x: x, weight: weight[:3], opts: kernels.NormOptions{Heads: 3}},
		"bias has 5 elements":             {x: x, weight: weight, bias: weight[:5]},
		"option Heads is 5":               {x: x, weight: weight, opts: kernels.NormOptions{Heads: 5}},
		"option Heads is -1":              {x: x, weight: weight, opts: kernels.NormOptions{Heads: -1}},
		"option Threads is -1":            {x: x, weight: weight, opts: kernels.NormOptions{Threads: -1}},
		"epsilon is -1":                   {x: x, weight: weight, epsilon: -1},
		"epsilon is NaN":                  {x: x, weight: weight, epsilon: testkit.NaN},
		"out overlaps weight":             {x: x, weight: out.Row(1)},
		"out overlaps bias":               {x: x, weight: weight, bias: out.Row(1)},
	} {
		testkit.Refused(t, c.call(out), phrase)
	}
	testkit.SameBits(t, "out after refusals", out.Data, x.Data)

	empty := tensor.Matrix[float32]{Rows: math.MaxInt}
	testkit.Must(t, kernels.RMSNorm(empty, empty, nil, 0, kernels.NormOptions{Heads: math.MaxInt}))
	testkit.NoAllocs(t, func() error {
		return kernels.LayerNorm(out, x, weight, weight, 1e-5, kernels.NormOptions{Threads: 4})
	})
}
