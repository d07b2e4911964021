package softmax_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/softmax"
	"github.com/heed/heed/tensor"
)

// passes are the functions that have a backward pass.
var passes = []struct {
	name     string
	forward  func(out, x tensor.Matrix[float32], opts softmax.Options) error
	backward func(dx, dout, out tensor.Matrix[float32], opts softmax.Options) error
	want     func(x []float64, scale float64) []float64
}{
	{"softmax", softmax.Rows, softmax.RowsBackward, reference.Softmax},
	{"log-softmax", softmax.LogRows, softmax.LogRowsBackward, func(x []float64, scale float64) []float64 {
		logs, _ := reference.LogSoftmax(x, scale)
		return logs
	}},
}

// eachGradient computes each pass's gradient for a random case, in place for some seeds.
func eachGradient(t *testing.T, seed int, visit func(name string, dx []float32, slope func() testkit.Slope)) {
	s := testkit.Seed(t, seed)
	rows, cols := s.Between(0, 9), testkit.Pick(s, s.Between(0, 40), s.Between(1, 700), s.Between(4000, 9000))
	fresh := func() tensor.Matrix[float32] { return testkit.Matrix[float32](s, rows, cols) }
	opts := softmax.Options{Scale: testkit.Pick[float32](s, 1, 0.25, -3), Threads: s.Between(0, 3)}
	for _, pass := range passes {
		x, out, dout := fresh(), fresh(), fresh()
		incoming, dx := testkit.Flat(dout.SplitHeads(1)), testkit.Pick(s, fresh(), out, dout)
		testkit.Must(t, pass.forward(out, x, opts))
		testkit.OnlyWrites(t, dx.SplitHeads(1), func() error { return pass.backward(dx, dout, out, opts) })
		visit(fmt.Sprintf("%s of seed %d", pass.name, seed), testkit.Flat(dx.SplitHeads(1)), func() testkit.Slope {
			return testkit.SlopeOf(s, x.SplitHeads(1), func() (loss float64) {
				for r := range rows {
					loss += testkit.Weighted(pass.want(reference.Widen(x.Row(r)), float64(opts.Scale)), incoming[r*cols:])
				}
				return loss
			})
		})
	}
}

func TestBackward(t *testing.T) {
	testkit.Procs(t, 3)
	testkit.EachBaseISA(t, func(t *testing.T) {
		for seed := range testkit.Rounds(60) {
			eachGradient(t, seed, func(name string, dx []float32, slope func() testkit.Slope) { slope().Check(t, name, dx) })
		}
	})
}

func TestBackwardDigests(t *testing.T) {
	testkit.Digests(t, "softmax_backward", func(t *testing.T, record func(string, []float32)) {
		for seed := range 10 {
			eachGradient(t, seed, func(name string, dx []float32, _ func() testkit.Slope) { record(name, dx) })
		}
	})
}

func TestBackwardOfHiddenScores(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		for i, want := range [][]float32{{-0.5, 0, 0.5}, {-1, 0, 1}} {
			x := tensor.RowMajor([]float32{2, -testkit.Inf, 2}, 1, 3)
			testkit.Must(t, passes[i].forward(x, x, softmax.Options{}))
			testkit.Must(t, passes[i].backward(x, tensor.RowMajor([]float32{1, 0, 3}, 1, 3), x, softmax.Options{}))
			testkit.Close(t, passes[i].name, x.Data, want, 0, 1e-6)
		}
	})
}

func TestBackwardChecksAndDoesNotAllocate(t *testing.T) {
	data := testkit.Slice[float32](testkit.Seed(t, 1), 12)
	before, dx, x := slices.Clone(data), tensor.RowMajor(data, 2, 3), tensor.RowMajor(data[6:], 2, 3)
	for _, pass := range passes {
		testkit.Refused(t, pass.backward(tensor.RowMajor(data[1:], 2, 3), x, x, softmax.Options{}), pass.name+" backward: dx overlaps dout in part")
		testkit.Refused(t, pass.backward(dx, x.SliceRows(0, 1), x, softmax.Options{}), "dout is 1 × 3")
		testkit.Refused(t, pass.backward(dx.SliceCols(0, 2), x, x, softmax.Options{}), "dx is 2 × 2")
		testkit.Refused(t, pass.backward(dx, x, x, softmax.Options{Scale: testkit.NaN}), "Scale")
	}
	testkit.SameBits(t, "the arguments", data, before)
	testkit.NoAllocs(t, func() error { return softmax.RowsBackward(dx, x, x, softmax.Options{}) })
}
