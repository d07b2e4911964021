package kernels_test

import (
	"fmt"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func TestConv1DIsLinearOnItsWindows(t *testing.T) {
	testkit.Procs(t, 4)
	for seed := range testkit.Rounds(80) {
		s := testkit.Seed(t, seed)
		steps, channels, size, outputs := testkit.Pick(s, 0, 1, 9, 1100), s.Between(1, 20), s.Between(1, 4), s.IntN(20)
		opts := kernels.ConvOptions{Stride: s.IntN(6), Padding: s.IntN(5), Bias: testkit.Slice[float32](s, outputs), Activation: kernels.GELU}
		x, w := testkit.Matrix[float32](s, steps, channels), packed(t, testkit.Matrix[float32](s, outputs, size*channels))
		if s.Chance(2) {
			w, _ = randomWeights(t, s, kernels.INT8, outputs, size*channels)
		}
		var windows []float32
		for first := -opts.Padding; first+size <= steps+opts.Padding; first += max(opts.Stride, 1) {
			for r := first; r < first+size; r++ {
				if windows = append(windows, make([]float32, channels)...); r >= 0 && r < steps {
					copy(windows[len(windows)-channels:], x.Row(r))
				}
			}
		}
		want := applied(t, tensor.RowMajor(windows, len(windows)/w.Cols(), w.Cols()), w, kernels.LinearOptions{Bias: opts.Bias, Activation: opts.Activation})
		out := testkit.Matrix[float32](s, want.Rows, outputs)
		testkit.OnlyWrites(t, out.SplitHeads(1), func() error { return kernels.Conv1D(out, x, w, opts) })
		testkit.SameBits(t, fmt.Sprint("seed ", seed), elementsOf(out), want.Data)
	}
}

func TestConv1DRefusesAndAllocatesNothing(t *testing.T) {
	s := testkit.Seed(t, 1)
	out, x, w := testkit.Matrix[float32](s, 3, 4), testkit.Matrix[float32](s, 5, 2), packed(t, testkit.Matrix[float32](s, 4, 6))
	testkit.NoAllocs(t, func() error { return kernels.Conv1D(out, x, w, kernels.ConvOptions{}) })
	testkit.Refused(t, kernels.Conv1D(out, x, w, kernels.ConvOptions{Padding: 1}), "must be 5 × 4")
	testkit.Refused(t, kernels.Conv1D(out, x, w, kernels.ConvOptions{Stride: -1}), "Stride")
	testkit.Refused(t, kernels.Conv1D(out, x, w, kernels.ConvOptions{Bias: []float32{1}}), "Bias has 1")
	testkit.Refused(t, kernels.Conv1D(out, testkit.Matrix[float32](s, 5, 4), w, kernels.ConvOptions{}), "6 inputs", "4 channels")
	testkit.Refused(t, kernels.Conv1D(out, x, nil, kernels.ConvOptions{}), "w is nil")
}
