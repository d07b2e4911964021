package kernels_test

import (
	"fmt"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
)

func TestQuantizedGatedLinearIsLinearAndThenGated(t *testing.T) {
	testkit.Procs(t, 4)
	for seed := range testkit.Rounds(60) {
		s := testkit.Seed(t, seed)
		rows, half, depth := testkit.Pick(s, 0, 1, 5, 30, 515), testkit.Pick(s, 0, 7, 16, 80), 32*s.IntN(11)
		format, w := testkit.Pick(s, 0, kernels.Q4_0, kernels.INT8, kernels.BF16), packed(t, testkit.Matrix[float32](s, 2*half, depth))
		if format != 0 {
			w, _ = randomWeights(t, s, format, 2*half, depth)
		}
		x, out, bias := testkit.Matrix[float32](s, rows, depth), testkit.Matrix[float32](s, rows, half), testkit.Slice[float32](s, 2*half)
		f, opts := testkit.Pick(s, kernels.SiLU, kernels.GELUTanh), kernels.GatedLinearOptions{Bias: bias, Threads: s.IntN(5)}
		testkit.EachISA(t, func(t *testing.T) {
			both := applied(t, x, w, kernels.LinearOptions{Bias: bias})
			want := both.SliceCols(0, half)
			testkit.Must(t, kernels.Gated(want, want, both.SliceCols(half, 2*half), f, kernels.Options{}))
			testkit.OnlyWrites(t, out.SplitHeads(1), func() error { return kernels.GatedLinear(out, x, w, f, opts) })
			testkit.SameBits(t, fmt.Sprint(format, rows, half, depth), elementsOf(out), elementsOf(want))
		})
	}
}

func TestGatedLinearRefusesAndAllocatesNothing(t *testing.T) {
	s, none := testkit.Seed(t, 1), kernels.GatedLinearOptions{}
	x, out, w := testkit.Matrix[float32](s, 2, 3), testkit.Matrix[float32](s, 2, 3), packed(t, testkit.Matrix[float32](s, 6, 3))
	testkit.Refused(t, kernels.GatedLinear(out, x, nil, kernels.SiLU, none), "w is nil")
	testkit.Refused(t, kernels.GatedLinear(x, x, w, kernels.SiLU, none), "out", "x")
	testkit.Refused(t, kernels.GatedLinear(out, x, packed(t, testkit.Matrix[float32](s, 7, 3)), kernels.SiLU, none), "7 outputs")
	testkit.Refused(t, kernels.GatedLinear(out.SliceCols(0, 2), x, w, kernels.SiLU, none), "must be 2 × 3")
	testkit.NoAllocs(t, func() error { return kernels.GatedLinear(out, x, w, kernels.SiLU, none) })
}
