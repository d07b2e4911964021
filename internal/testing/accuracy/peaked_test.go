package accuracy

import (
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/pool"
	"github.com/heed/heed/softmax"
	"github.com/heed/heed/tensor"
)

// peaked returns a row of one peak among equal values.
func peaked(n, at int, peak, rest float32) floats {
	row := slices.Repeat([]float32{rest}, n)
	row[at] = peak
	return tensor.RowMajor(row, 1, n)
}

func within(t *testing.T, what string, bound float64, got []float32, want ...float64) {
	t.Helper()
	if off := worst(func(int) []float32 { return got }, [][]float64{want}); !(off <= bound) {
		t.Errorf("%s is off by %.2e, want at most %.1e", what, off, bound)
	}
}

// The peaks are such that one, or a few, of the other weights are just too small to change a sum that holds the peak.
func TestSoftmaxOfPeakedRows(t *testing.T) {
	s := testkit.Seed(t, 1)
	rows := []floats{peaked(32000, 0, 16.7, 0), shifted(s, 1, 32000, 0, 5)}
	for range testkit.Rounds(40) {
		n := testkit.Pick(s, 63, 500, 4096, 32000)
		rows = append(rows, peaked(n, s.IntN(n/8), 10+14*s.Float32(), 0))
	}
	testkit.EachBaseISA(t, func(t *testing.T) {
		for _, x := range rows {
			out := zeros(1, x.Cols)
			logs, logTotal := reference.LogSoftmax(wide(x, 0), 1)
			testkit.Must(t, softmax.Rows(out, x, softmax.Options{}))
			within(t, "softmax", 1e-6, out.Data, reference.Softmax(wide(x, 0), 1)...)
			testkit.Must(t, softmax.LogRows(out, x, softmax.Options{}))
			testkit.Close(t, "log-softmax", out.Data, logs, 1e-6, 2e-7)
			testkit.Must(t, softmax.LogSumExp(out.Data[:1], x, softmax.Options{}))
			within(t, "log-sum-exp", 2e-7, out.Data[:1], logTotal)
		}
	})
}

// Each term after the first is just under half a unit in the last place of it, which is the worst case.
// The bounds are those of docs/numerics.md.
func TestOneLargeTermAmongSmallOnes(t *testing.T) {
	const n, small = 32768, 0x1p-24 * 0.99
	ones, terms, roots := peaked(n, 0, 1, 1), peaked(n, 0, 1, small), peaked(n, 0, 1, float32(math.Sqrt(small)))
	const total = 1 + (n-1)*small
	testkit.EachBaseISA(t, func(t *testing.T) {
		out := zeros(1, n)
		testkit.Must(t, kernels.RMSNorm(out, roots, ones.Data, 0, kernels.NormOptions{}))
		within(t, "RMSNorm", 1e-6, out.Data, reference.RMSNorm(wide(roots, 0), wide(ones, 0), 0)...)
		testkit.Must(t, kernels.LayerNorm(out, roots, ones.Data, nil, 0, kernels.NormOptions{}))
		within(t, "LayerNorm", 1e-6, out.Data, reference.LayerNorm(wide(roots, 0), wide(ones, 0), make([]float64, n), 0)...)

		dot, err := kernels.Dot(terms.Data, ones.Data, kernels.Options{})
		testkit.Must(t, err)
		within(t, "Dot", 1.2e-6, []float32{dot}, total)

		one := zeros(1, 1)
		testkit.Must(t, pool.Mean(one.Data, tensor.RowMajor(terms.Data, n, 1), pool.Options{}))
		within(t, "Mean", 3*64*6e-8, one.Data, total/n)
		testkit.Must(t, kernels.MatMul(one, terms, ones, kernels.MatMulOptions{TransposeB: true}))
		within(t, "MatMul", (256+n/256)*6e-8, one.Data, total)
	})
}

func TestAttentionOnPeakedRows(t *testing.T) {
	const n = 8192
	column := func(m floats) tensor.View[float32] { return tensor.HeadMajor(m.Data, 1, 1, m.Cols, 1) }
	testkit.EachBaseISA(t, func(t *testing.T) {
		for _, peak := range []float32{16.7, 18.8, 21.5} {
			scores, out := peaked(n, 0, peak, 0), zeros(1, n)
			k, want := column(scores), reference.Softmax(wide(scores, 0), 1)
			testkit.Must(t, kernels.AttentionWeights(out.SplitHeads(1), column(peaked(1, 0, 1, 1)), k, nil, kernels.AttentionOptions{}))
			within(t, "AttentionWeights", 1e-6, out.Data, want...)
			for _, queries := range []int{1, 64} {
				out := column(zeros(1, queries))
				testkit.Must(t, kernels.Attention(out, column(peaked(queries, 0, 1, 1)), k, column(peaked(n, 0, 1, 0)), kernels.AttentionOptions{}))
				within(t, "Attention", (128+n/128)*6e-8, out.Data[:1], want[0])
			}
		}
	})
}
