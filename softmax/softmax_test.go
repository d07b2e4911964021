package softmax_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/softmax"
	"github.com/heed/heed/tensor"
)

var nan, inf = testkit.NaN, testkit.Inf

// results holds what the three functions give for one matrix, without gaps.
type results struct{ probabilities, logs, totals []float32 }

// compute runs all three functions on x, in place for some seeds.
func compute(t testing.TB, s testkit.Source, x tensor.Matrix[float32], opts softmax.Options) results {
	apply := func(rows func(out, x tensor.Matrix[float32], opts softmax.Options) error) []float32 {
		out, in := testkit.Matrix[float32](s, x.Rows, x.Cols), x
		if s.Chance(2) {
			for r := range x.Rows {
				copy(out.Row(r), x.Row(r))
			}
			in = out
		}
		testkit.OnlyWrites(t, out.SplitHeads(1), func() error { return rows(out, in, opts) })
		return testkit.Flat(out.SplitHeads(1))
	}
	totals := testkit.Slice[float32](s, x.Rows)
	testkit.Must(t, softmax.LogSumExp(totals, x, opts))
	return results{apply(softmax.Rows), apply(softmax.LogRows), totals}
}

func holdToReference(t testing.TB, s testkit.Source, x tensor.Matrix[float32], scale float32) {
	t.Helper()
	got := compute(t, s, x, softmax.Options{Scale: scale, Threads: s.Between(0, 3)})
	if scale == 0 {
		scale = 1
	}
	for r := range x.Rows {
		row, what := reference.Widen(x.Row(r)), fmt.Sprintf("of row %d in %d × %d with scale %g: ", r, x.Rows, x.Cols, scale)
		logs, total := reference.LogSoftmax(row, float64(scale))
		testkit.Close(t, what+"softmax", got.probabilities[r*x.Cols:][:x.Cols], reference.Softmax(row, float64(scale)), 2e-30, 2e-5)
		testkit.Close(t, what+"log-softmax", got.logs[r*x.Cols:][:x.Cols], logs, 3e-6, 1e-6)
		testkit.Close(t, what+"log-sum-exp", got.totals[r:r+1], []float64{total}, 3e-6, 1e-6)
	}
}

// randomCase draws a matrix with odd sizes and some special values, and a scale.
func randomCase(s testkit.Source) (x tensor.Matrix[float32], scale float32) {
	rows, cols := s.Between(0, 9), s.Between(0, 140)
	switch s.IntN(12) {
	case 0:
		rows, cols = s.Between(1, 3), s.Between(4090, 9000)
	case 1:
		rows, cols = s.Between(250, 600), s.Between(1, 20)
	}
	x = testkit.Matrix[float32](s, rows, cols)
	for range s.IntN(4) * min(rows*cols, 1) {
		x.Row(s.IntN(rows))[s.IntN(cols)] = testkit.Pick(s, nan, inf, -inf, -inf, -math.MaxFloat32, math.MaxFloat32, 90, -90)
	}
	return x, testkit.Pick[float32](s, 0, 1, 0.125, 0.3, 7, -1.5, -0.01)
}

func FuzzAgainstReference(f *testing.F) {
	for seed := range testkit.Rounds(300) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.EachBaseISA(t, func(t *testing.T) {
			s := testkit.Seed(t, seed)
			x, scale := randomCase(s)
			holdToReference(t, s, x, scale)
		})
	})
}

func TestSpecialRows(t *testing.T) {
	const lowest = -math.MaxFloat32
	testkit.EachBaseISA(t, func(t *testing.T) {
		s := testkit.Seed(t, 1)
		for _, row := range [][]float32{
			{-inf, -inf}, {-inf, 3}, {lowest, lowest}, {lowest, -lowest}, {inf, 0}, {-inf, nan}, make([]float32, 10),
		} {
			for _, scale := range []float32{1, 2, 0.5, 1e-38, 3e38, -1} {
				holdToReference(t, s, tensor.RowMajor(row, 1, len(row)), scale)
			}
		}
		for cols := 1; cols <= 70; cols++ {
			for _, at := range []int{0, cols / 2, cols - 1} {
				x := testkit.Matrix[float32](s, 1, cols)
				x.Data[at] = nan
				holdToReference(t, s, x, 1)
			}
		}
	})
}

func TestExactResults(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		for _, c := range []struct{ x, want []float32 }{
			{[]float32{0, 0, 0}, []float32{1.0 / 3, 1.0 / 3, 1.0 / 3}},
			{[]float32{0, 0, -1e30}, []float32{0.5, 0.5, 0}},
			{[]float32{0, -69, -87}, []float32{1, 0, 0}}, // no subnormal weights
		} {
			x := tensor.RowMajor(testkit.Guarded[float32](t, 3, true), 1, 3)
			copy(x.Data, c.x)
			testkit.Must(t, softmax.Rows(x, x, softmax.Options{}))
			testkit.SameBits(t, fmt.Sprint("softmax of ", c.x), x.Data, c.want)
		}
	})
}

func TestRowsDoNotAffectEachOther(t *testing.T) {
	testkit.Procs(t, 7)
	testkit.EachBaseISA(t, func(t *testing.T) {
		s := testkit.Seed(t, 2)
		x := testkit.Matrix[float32](s, 250, 1025)
		all := compute(t, s, x, softmax.Options{Threads: 7})
		for _, r := range []int{0, 100, 249} {
			alone := compute(t, s, x.SliceRows(r, r+1), softmax.Options{Threads: 1})
			testkit.SameBits(t, "softmax", all.probabilities[r*x.Cols:][:x.Cols], alone.probabilities)
			testkit.SameBits(t, "log-softmax", all.logs[r*x.Cols:][:x.Cols], alone.logs)
			testkit.SameBits(t, "log-sum-exp", all.totals[r:r+1], alone.totals)
		}
	})
}

func TestDigests(t *testing.T) {
	testkit.Digests(t, "softmax", func(t *testing.T, record func(string, []float32)) {
		for seed := range 30 {
			s := testkit.Seed(t, seed)
			x, scale := randomCase(s)
			got := compute(t, s, x, softmax.Options{Scale: scale})
			record(fmt.Sprintf("%d × %d, scale %g", x.Rows, x.Cols, scale), slices.Concat(got.probabilities, got.logs, got.totals))
		}
	})
}

func TestBadArguments(t *testing.T) {
	data := []float32{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}
	before := slices.Clone(data)
	x, out := tensor.RowMajor(data[:6], 2, 3), tensor.RowMajor(data[6:], 2, 3)
	var none softmax.Options
	for phrase, err := range map[string]error{
		"out is 3 × 2":                softmax.Rows(tensor.RowMajor(data[6:], 3, 2), x, none),
		"x: shape [3 3]":              softmax.Rows(out, tensor.RowMajor(data[:6], 3, 3), none),
		"more elements than an int":   softmax.Rows(out, tensor.RowMajor(data, math.MaxInt/2, 4), none),
		"out overlaps x in part":      softmax.LogRows(tensor.RowMajor(data[1:], 2, 3), x, none),
		"make its rows overlap":       softmax.Rows(tensor.Matrix[float32]{Data: data[6:], Rows: 2, Cols: 3}, x, none),
		"Scale is NaN":                softmax.Rows(out, x, softmax.Options{Scale: nan}),
		"Threads is -1":               softmax.Rows(out, x, softmax.Options{Threads: -1}),
		"log-sum-exp: out overlaps x": softmax.LogSumExp(data[:2], x, none),
		"out has 3 elements":          softmax.LogSumExp(data[6:9], x, none),
	} {
		testkit.Refused(t, err, phrase)
	}
	testkit.SameBits(t, "data", data, before)
}

func TestNoAllocations(t *testing.T) {
	x := testkit.Matrix[float32](testkit.Seed(t, 3), 128, 1024)
	totals := make([]float32, x.Rows)
	for _, opts := range []softmax.Options{{Threads: 1}, {Threads: 4}} {
		testkit.NoAllocs(t, func() error { return softmax.Rows(x, x, opts) })
		testkit.NoAllocs(t, func() error { return softmax.LogRows(x, x, opts) })
		testkit.NoAllocs(t, func() error { return softmax.LogSumExp(totals, x, opts) })
	}
}
