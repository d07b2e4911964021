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

func randomDrop(s testkit.Source) kernels.Drop {
	return kernels.Drop{Rate: testkit.Pick[float32](s, 0.1, 0.25, 0.5, 0.75), Seed: s.Uint64()}
}

func dropped(x tensor.Matrix[float32], drop kernels.Drop) (out []float64) {
	for r := range x.Rows {
		for c, value := range x.Row(r) {
			out = append(out, float64(value)*reference.DropFactor(drop, r, c))
		}
	}
	return out
}

func TestDropoutAndItsGradient(t *testing.T) {
	testkit.Procs(t, 3)
	testkit.EachBaseISA(t, func(t *testing.T) {
		for seed := range testkit.Rounds(60) {
			s := testkit.Seed(t, seed)
			rows, cols := s.Between(0, 12), testkit.Pick(s, s.Between(0, 40), s.Between(0, 200), s.Between(7000, 9000))
			x, out, dout := testkit.Matrix[float32](s, rows, cols), testkit.Matrix[float32](s, rows, cols), testkit.Matrix[float32](s, rows, cols)
			drop, opts := randomDrop(s), kernels.Options{Threads: s.Between(0, 3)}
			testkit.OnlyWrites(t, out.SplitHeads(1), func() error { return kernels.Dropout(out, x, drop, opts) })
			testkit.Close(t, "out", testkit.Flat(out.SplitHeads(1)), dropped(x, drop), 0, 2e-7)

			incoming := testkit.Flat(dout.SplitHeads(1))
			slope := testkit.SlopeOf(s, x.SplitHeads(1), func() float64 { return testkit.Weighted(dropped(x, drop), incoming) })
			testkit.Must(t, kernels.DropoutBackward(dout, dout, drop, opts))
			slope.Check(t, "dx", testkit.Flat(dout.SplitHeads(1)))
		}
	})
}

func TestDropoutDigests(t *testing.T) {
	testkit.Digests(t, "dropout", func(t *testing.T, record func(string, []float32)) {
		for seed := range 4 {
			s := testkit.Seed(t, seed)
			x := testkit.Matrix[float32](s, 5, s.Between(1, 300))
			testkit.Must(t, kernels.Dropout(x, x, randomDrop(s), kernels.Options{}))
			record(fmt.Sprint(seed), testkit.Flat(x.SplitHeads(1)))
		}
	})
}

// Each count must lie within five standard deviations of what independent draws would give.
func TestDropoutDrawsIndependently(t *testing.T) {
	const side = 512
	for _, rate := range []float64{0, 0.001, 0.1, 0.5, 0.9} {
		draw := func(seed uint64) []float32 {
			x := tensor.RowMajor(slices.Repeat([]float32{1}, side*side), side, side)
			testkit.Must(t, kernels.Dropout(x, x, kernels.Drop{Rate: float32(rate), Seed: seed}, kernels.Options{}))
			return x.Data
		}
		together := func(what string, a, b []float32, chance, variance float64) {
			count, n := 0.0, float64(len(b))
			for i := range b {
				if a[i] == 0 && b[i] == 0 {
					count++
				}
			}
			if math.Abs(count-chance*n) > 5*math.Sqrt(variance*n) {
				t.Errorf("rate %g, %s: %g dropped, want about %g", rate, what, count, chance*n)
			}
		}
		first, both := draw(0), rate*rate
		together("alone", first, first, rate, rate*(1-rate))
		together("with the next seed", first, draw(1), both, both*(1-both))
		for _, lag := range []int{1, 2, 3, 16, 64, side - 1, side, side + 1, 2 * side} {
			together(fmt.Sprint("with the element ", lag, " on"), first, first[lag:], both, both*(1-both)+2*both*rate*(1-rate))
		}
	}
}

func TestDropoutBadArguments(t *testing.T) {
	x := tensor.RowMajor([]float32{1, 2, 3, 4, 5, 6}, 3, 2)
	half := kernels.Drop{Rate: 0.5}
	for _, rate := range []float32{-0.1, 1, testkit.NaN} {
		testkit.Refused(t, kernels.Dropout(x, x, kernels.Drop{Rate: rate}, kernels.Options{}), "dropout: drop.Rate", "below 1")
	}
	testkit.Refused(t, kernels.Dropout(x.SliceRows(0, 2), x.SliceRows(1, 3), half, kernels.Options{}), "out overlaps x in part")
	testkit.Refused(t, kernels.DropoutBackward(x.SliceRows(0, 1), x.SliceRows(1, 3), half, kernels.Options{}), "dx is 1 × 2", "dout")
	testkit.Refused(t, kernels.Dropout(x, x, half, kernels.Options{Threads: -1}), "Threads")
	testkit.SameBits(t, "x", x.Data, []float32{1, 2, 3, 4, 5, 6})
	testkit.NoAllocs(t, func() error { return kernels.Dropout(x, x, half, kernels.Options{}) })
}
