package check_test

import (
	"math"
	"testing"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/tensor"
)

// scattered returns a small view with any strides, somewhere in data.
func scattered(s testkit.Source, data []float32) tensor.View[float32] {
	count := func() int { return testkit.Pick(s, 1, 1, 2, 2, 3, s.IntN(5)) }
	return tensor.View[float32]{
		Data: data[s.IntN(40):], Batch: count(), Heads: count(), Tokens: count(), Dim: count(),
		BatchStride: s.IntN(40), HeadStride: s.IntN(20), TokenStride: s.IntN(40),
	}
}

// uses counts how often each element occurs in v.
func uses(v tensor.View[float32]) map[*float32]int {
	counts := map[*float32]int{}
	testkit.EachRow(v, func(row []float32, _, _, _ int) {
		for i := range row {
			counts[&row[i]]++
		}
	})
	return counts
}

func TestOverlapAgainstBruteForce(t *testing.T) {
	s, data, seen := testkit.Seed(t, 1), make([]float32, 500), map[string]int{}
	for range testkit.Rounds(20000) {
		out, x := scattered(s, data), scattered(s, data)
		want, read := "", uses(x)
		for element, count := range uses(out) {
			if count > 1 {
				want = "out has strides that make its rows overlap; an output needs memory for each row"
				break
			}
			if read[element] > 0 {
				want = "out overlaps x; they must share no memory"
			}
		}
		got := ""
		if err := check.Write(check.View("out", out), check.View("x", x)); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Fatalf("got %q, want %q, for\n%+v and\n%+v", got, want, out, x)
		}
		seen[want]++
	}
	if len(seen) != 3 {
		t.Errorf("not every outcome came up: %v", seen)
	}
}

func TestFusedQKV(t *testing.T) {
	const batch, tokens, dim = 3, 1000, 8
	all := tensor.TokenMajor(make([]float32, batch*tokens*12*dim), batch, tokens, 12, dim)
	q, k, v := all.SliceHeads(0, 8), all.SliceHeads(8, 10), all.SliceHeads(10, 12)
	testkit.NoAllocs(t, func() error { return check.Write(check.View("q", q), check.View("k", k), check.View("v", v)) })
	testkit.Refused(t, check.Write(check.View("out", all.SliceHeads(0, 9)), check.View("v", v), check.View("k", k)), "out overlaps k")
}

func TestInPlaceMeansTheSameElements(t *testing.T) {
	m := tensor.RowMajor(make([]float32, 24), 4, 6)
	write := func(out, x tensor.Matrix[float32]) error {
		return check.Write(check.Matrix("out", out), check.Matrix("x", x).InPlace())
	}
	testkit.Must(t, write(m, m))
	testkit.Must(t, write(m.SliceRows(0, 1), tensor.Matrix[float32]{Data: m.Data, Rows: 1, Cols: 6, Stride: 99}))
	testkit.Must(t, write(m.SliceCols(0, 3), m.SliceCols(3, 6)))
	testkit.Refused(t, write(m.SliceRows(0, 3), m.SliceRows(1, 4)), "out overlaps x in part")
	testkit.Refused(t, write(m.SliceCols(0, 3), tensor.RowMajor(m.Data, 4, 3)), "in part")
	testkit.Refused(t, check.Write(check.Matrix("out", m), check.Slice("bias", m.Data[23:])), "out overlaps bias")
}

func TestHugeShapes(t *testing.T) {
	data := make([]float32, 8)
	out := check.Slice("out", data[:4])
	repeated := tensor.Matrix[float32]{Data: data[4:], Rows: math.MaxInt / 4, Cols: 4}
	testkit.Must(t, check.Write(out, check.Matrix("x", repeated)))
	testkit.Refused(t, check.Write(check.Matrix("out", repeated)), "rows overlap")

	// A stride that is never taken may be anything, though it overflows when counted in bytes.
	oneRow := tensor.Matrix[float32]{Data: data[3:], Rows: 1, Cols: 4, Stride: math.MaxInt}
	testkit.Refused(t, check.Write(out, check.Matrix("x", oneRow)), "out overlaps x")
	testkit.Must(t, check.Write(out, check.Matrix("x", tensor.Matrix[float32]{Data: data, Rows: math.MaxInt / 2, Stride: 2})))

	wrapping := tensor.RowMajor(data, math.MaxInt/2+2, 4)
	testkit.Refused(t, check.Write(out, check.Matrix("x", wrapping)), "x: ", "than an int can count")
}

func TestOptionsAndShapes(t *testing.T) {
	wide, tall := tensor.RowMajor([]float32(nil), 2, 3), tensor.RowMajor([]bool(nil), 3, 2)
	testkit.Must(t, check.Named("op", check.Threads(0), check.Finite("Scale", -math.MaxFloat32), check.SameShape("a", wide, "b", wide)))
	testkit.Refused(t, check.Named("op", nil, check.Threads(-1), check.Threads(-2)), "op: option Threads is -1")
	testkit.Refused(t, check.Finite("Scale", testkit.NaN), "Scale is NaN")
	testkit.Refused(t, check.Finite("Scale", -testkit.Inf), "Scale is -Inf")
	testkit.Refused(t, check.SameShape("a", wide, "b", tall), "a is 2 × 3", "3 × 2")
}
