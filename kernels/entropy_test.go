package kernels_test

import (
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// entropyCase also wants both functions to return the reference's loss. Ignored rows hold NaN.
func entropyCase(t *testing.T, s testkit.Source) layerCase {
	sizes := sizesNear(s, 1<<18, []int{1, 7, 256, 600}, []int{1, 16, 40}, []int{1, 16, 300, 4096, 9000})
	rows, width, classes := sizes[0], sizes[1], sizes[2]+1
	x, weights, bias := testkit.Matrix[float32](s, rows, width), shrunk(testkit.Matrix[float32](s, classes, width), width), testkit.Slice[float32](s, classes)
	w, labels, count, rarity := packed(t, weights), s.Indices(rows, classes), rows, testkit.Pick(s, 2, 5, 1000)
	for r := range labels {
		if s.Chance(rarity) {
			labels[r], count = kernels.IgnoredLabel, count-1
			copy(x.Row(r), slices.Repeat([]float32{testkit.NaN}, width))
		}
	}
	opts := kernels.CrossEntropyOptions{Bias: bias, Smoothing: testkit.Pick[float32](s, 0, 0.1, 0.1, 1)}
	mean := func(in [][]float64) (loss float64) {
		for r, label := range labels {
			if label >= 0 {
				loss += reference.CrossEntropy(reference.Affine(rowOf(in[0], r, width), in[1], in[2]), label, float64(opts.Smoothing)) / float64(count)
			}
		}
		return loss
	}
	want := mean([][]float64{reference.Widen(elementsOf(x)), reference.Widen(elementsOf(weights)), reference.Widen(bias)})
	dloss := float32(3 * count) // which keeps the gradients well above the noise that they are added to
	return layerCase{
		inputs: []floats{x, weights, asRow(bias)}, set: 1,
		loss: func(in [][]float64) float64 { return float64(dloss) * mean(in) },
		backward: func(d []floats, threads int) error {
			opts.Threads = threads
			loss, err := kernels.CrossEntropyBackward(d[0], d[1], d[2].Row(0), dloss, x, w, labels, opts)
			if alone, _ := kernels.CrossEntropy(x, w, labels, opts); alone != loss || !(math.Abs(loss-want) <= 1e-6*(1+want)) {
				t.Errorf("the loss is %v with gradients and %v without, want %v", loss, alone, want)
			}
			return err
		},
	}
}

func TestCrossEntropyOfExtremeLogits(t *testing.T) {
	nan, inf := testkit.NaN, testkit.Inf
	testkit.EachBaseISA(t, func(t *testing.T) {
		w := packed(t, zeroMatrix(3, 1))
		for _, c := range []struct {
			logits   []float32
			loss     float32
			gradient []float32
		}{
			{[]float32{1e30, 1e30, -1e30}, math.Ln2, []float32{-0.5, 0.5, 0}},
			{[]float32{-1000, 1000, 0}, 2000, []float32{-1, 1, 0}},
			{[]float32{5, -inf, 5}, math.Ln2, []float32{-0.5, 0, 0.5}},
			{[]float32{-inf, 0, 0}, inf, []float32{-1, 0.5, 0.5}},
			{[]float32{0, 0, nan}, nan, []float32{nan, nan, nan}},
			{[]float32{0, inf, 0}, nan, []float32{nan, nan, nan}},
			{[]float32{-inf, -inf, -inf}, nan, []float32{nan, nan, nan}},
		} {
			dbias := make([]float32, 3)
			loss, err := kernels.CrossEntropyBackward(floats{}, floats{}, dbias, 1, zeroMatrix(1, 1), w, []int{0}, kernels.CrossEntropyOptions{Bias: c.logits})
			testkit.Must(t, err)
			testkit.Close(t, "the loss and its gradient", append(dbias, float32(loss)), append(c.gradient, c.loss), 0, 1e-7)
		}
	})
}

func TestCrossEntropyHoldsFewLogits(t *testing.T) {
	const rows, classes = 1 << 13, 1 << 10
	x, dx, dw, labels := zeroMatrix(rows, 1), zeroMatrix(rows, 1), zeroMatrix(classes, 1), make([]int, rows)
	w := packed(t, dw)
	var before, after runtime.MemStats
	runtime.GC() // so that no earlier call's scratch can serve
	runtime.ReadMemStats(&before)
	loss, err := kernels.CrossEntropyBackward(dx, dw, nil, 1, x, w, labels, kernels.CrossEntropyOptions{Threads: 1})
	runtime.ReadMemStats(&after)
	testkit.Must(t, err)
	testkit.Close(t, "the loss", []float32{float32(loss)}, []float64{math.Log(classes)}, 0, 1e-7)
	if taken, all := after.TotalAlloc-before.TotalAlloc, uint64(4*rows*classes); taken > all/4 {
		t.Errorf("the call took %d bytes, where all logits are %d", taken, all)
	}
}

func TestCrossEntropyRefuses(t *testing.T) {
	s := testkit.Seed(t, 1)
	dx, dw, x, labels := testkit.Matrix[float32](s, 2, 32), testkit.Matrix[float32](s, 5, 32), testkit.Matrix[float32](s, 2, 32), []int{kernels.IgnoredLabel, 4}
	w, none := packed(t, dw), kernels.CrossEntropyOptions{}
	unchanged(t, dx, dw, x)
	both := func(x floats, w *kernels.Weights, labels []int, opts kernels.CrossEntropyOptions, phrases ...string) {
		t.Helper()
		testkit.Refused(t, errorOf(kernels.CrossEntropy(x, w, labels, opts)), append(phrases, "cross-entropy:")...)
		testkit.Refused(t, errorOf(kernels.CrossEntropyBackward(dx, dw, nil, 1, x, w, labels, opts)), append(phrases, "cross-entropy backward:")...)
	}
	both(x, nil, labels, none, "w is nil")
	both(x, newQuantized(t, kernels.Q8_0, 5, 32), labels, none, "quantised to Q8_0")
	both(zeroMatrix(2, 31), w, labels, none, "x has 31 columns")
	both(tensor.RowMajor(x.Row(0), 2, 32), w, labels, none, "x", "needs 64")
	both(x, w, labels[:1], none, "1 labels", "2 rows")
	both(x, w, []int{kernels.IgnoredLabel, 5}, none, "labels[1] is 5", "0 to 4")
	both(x, w, []int{-1, 0}, none, "labels[0] is -1", "IgnoredLabel")
	both(x, w, labels, kernels.CrossEntropyOptions{Bias: make([]float32, 4)}, "Bias has 4")
	both(x, w, labels, kernels.CrossEntropyOptions{Threads: -1}, "Threads")
	for _, smoothing := range []float32{-0.1, 1.5, testkit.NaN} {
		both(x, w, labels, kernels.CrossEntropyOptions{Smoothing: smoothing}, "Smoothing", "from 0 to 1")
	}
	testkit.Refused(t, errorOf(kernels.CrossEntropyBackward(x, dw, nil, 1, x, w, labels, none)), "dx overlaps x")
	testkit.Refused(t, errorOf(kernels.CrossEntropyBackward(dx, zeroMatrix(4, 32), nil, 1, x, w, labels, none)), "dw is 4 × 32")
}

func errorOf(_ float64, err error) error { return err }
