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

// randomCodes returns INT8 weights that were packed in bands, and what they stand for.
func randomCodes(t *testing.T, s testkit.Source, rows, cols int) (w *kernels.Weights, values []float64) {
	codes, scales := testkit.Guarded[int8](t, rows*cols, true), testkit.Slice[float32](s, rows)
	for i := range codes {
		codes[i] = int8(s.IntN(256))
		values = append(values, float64(codes[i])*float64(scales[i/cols]))
	}
	w = newQuantized(t, kernels.INT8, rows, cols)
	inBands(t, s, rows, func(first, n int) error {
		return kernels.PackCodes(w, first, codes[first*cols:][:n*cols], scales[first:][:n])
	})
	return w, values
}

func integerProduct(t *testing.T, x tensor.Matrix[float32], input kernels.Affine, w *kernels.Weights) []float32 {
	out := tensor.RowMajor(make([]float32, x.Rows*w.Rows()), x.Rows, w.Rows())
	testkit.Must(t, kernels.IntegerLinear(out, x, input, w, kernels.LinearOptions{}))
	return out.Data
}

func FuzzQuantizedIntegerLinear(f *testing.F) {
	for seed := range testkit.Rounds(60) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.Procs(t, 4)
		s := testkit.Seed(t, seed)
		rows, cols, depth := productShape(s)
		w, weights := randomCodes(t, s, cols, depth)
		testkit.Close(t, "weights", readBack(t, w), weights, 0, 1e-7)

		input := kernels.Affine{Scale: testkit.Pick[float32](s, 0.003, 0.02, -0.01), ZeroPoint: testkit.Pick(s, 0, -128, 127, int8(s.IntN(256)))}
		x, bias, zero := testkit.Matrix[float32](s, rows, depth), testkit.Slice[float32](s, cols), float64(input.ZeroPoint)
		var want, magnitudes []float64
		for r := range rows {
			var rounded []float64
			for _, v := range x.Row(r) {
				rounded = append(rounded, float64(input.Scale)*(min(max(math.RoundToEven(float64(v/input.Scale))+zero, -128), 127)-zero))
			}
			for c := range cols {
				sum, magnitude := reference.SumOfProducts(rounded, weights[c*depth:])
				_, ofZeroPoint := reference.SumOfProducts(slices.Repeat([]float64{zero * float64(input.Scale)}, depth), weights[c*depth:])
				want, magnitudes = append(want, sum+float64(bias[c])), append(magnitudes, magnitude+ofZeroPoint+math.Abs(float64(bias[c])))
			}
		}
		out := testkit.Matrix[float32](s, rows, cols)
		testkit.EachISA(t, func(t *testing.T) {
			opts := kernels.LinearOptions{Bias: bias, Threads: s.IntN(5)}
			testkit.OnlyWrites(t, out.SplitHeads(1), func() error { return kernels.IntegerLinear(out, x, input, w, opts) })
			for i := range want {
				closeToSum(t, out, i/cols, i%cols, want[i], magnitudes[i])
			}
		})
	})
}

func TestQuantizedInputsRoundAsInONNX(t *testing.T) {
	inf := float32(math.Inf(1))
	x := tensor.RowMajor([]float32{0.25, 0.75, 1.25, -0.25, -0.75, 62, 62.5, -65.5, -66, 3e38, -3e38, inf, testkit.NaN}, 13, 1)
	want := []float32{0, 1, 1, 0, -1, 62, 62, -65.5, -65.5, 62, -65.5, testkit.NaN, testkit.NaN}
	testkit.EachISA(t, func(t *testing.T) {
		w := newQuantized(t, kernels.INT8, 1, 1)
		testkit.Must(t, kernels.PackCodes(w, 0, []int8{1}, []float32{1}))
		testkit.Close(t, "inputs", integerProduct(t, x, kernels.Affine{Scale: 0.5, ZeroPoint: 3}, w), want, 0, 0)
	})
}

func TestQuantizedLowestCodesDoNotOverflow(t *testing.T) {
	const depth = 256
	w := newQuantized(t, kernels.INT8, 1, depth)
	testkit.Must(t, kernels.PackCodes(w, 0, slices.Repeat([]int8{-128}, depth), []float32{1}))
	testkit.EachISA(t, func(t *testing.T) {
		for _, rows := range []int{1, 30} {
			got := integerProduct(t, tensor.RepeatRow(slices.Repeat([]float32{-128}, depth), rows), kernels.Affine{Scale: 1}, w)
			testkit.Close(t, "sums", got, slices.Repeat([]float32{128 * 128 * depth}, rows), 0, 0)
		}
	})
}

func TestIntegerLinearSeesNewWeights(t *testing.T) {
	w, x, input := newQuantized(t, kernels.INT8, 1, 2), tensor.RowMajor([]float32{1, 2}, 1, 2), kernels.Affine{Scale: 1, ZeroPoint: 9}
	testkit.Close(t, "zeros", integerProduct(t, x, input, w), []float32{0}, 0, 0)
	testkit.Must(t, kernels.PackCodes(w, 0, []int8{3, 4}, []float32{2}))
	testkit.Close(t, "codes", integerProduct(t, x, input, w), []float32{22}, 0, 0)
	testkit.Must(t, kernels.PackRows(w, 0, tensor.RowMajor([]float32{127, 1}, 1, 2)))
	testkit.Close(t, "floats", integerProduct(t, x, input, w), []float32{129}, 0, 0)
	out := tensor.RowMajor(make([]float32, 1), 1, 1)
	testkit.NoAllocs(t, func() error { return kernels.IntegerLinear(out, x, input, w, kernels.LinearOptions{}) })
}

func TestQuantizedIntegerDigests(t *testing.T) {
	testkit.Digests(t, "quantized-integer", func(t *testing.T, record func(string, []float32)) {
		s := testkit.Seed(t, 1)
		for _, depth := range []int{5, 576, 301} {
			w, _ := randomCodes(t, s, 83, depth)
			record(fmt.Sprint(depth), integerProduct(t, testkit.Matrix[float32](s, 23, depth), kernels.Affine{Scale: 0.013, ZeroPoint: -77}, w))
		}
	})
}

func TestIntegerLinearBadArguments(t *testing.T) {
	w, other := newQuantized(t, kernels.INT8, 2, 32), newQuantized(t, kernels.Q8_0, 2, 32)
	out, x, unit := tensor.RowMajor(make([]float32, 2), 1, 2), tensor.RowMajor(make([]float32, 32), 1, 32), kernels.Affine{Scale: 1}
	testkit.Refused(t, kernels.IntegerLinear(out, x, unit, other, kernels.LinearOptions{}), "not INT8")
	testkit.Refused(t, kernels.IntegerLinear(out, x, unit, nil, kernels.LinearOptions{}), "w is nil")
	testkit.Refused(t, kernels.IntegerLinear(out, x.SliceCols(0, 3), unit, w, kernels.LinearOptions{}), "3 columns")
	for _, scale := range []float32{0, 1e-40, 3e38, testkit.NaN} {
		testkit.Refused(t, kernels.IntegerLinear(out, x, kernels.Affine{Scale: scale}, w, kernels.LinearOptions{}), "Scale")
	}
	testkit.Refused(t, kernels.PackCodes(other, 0, make([]int8, 32), []float32{1}), "not INT8")
	testkit.Refused(t, kernels.PackCodes(nil, 0, nil, nil), "w is nil")
	testkit.Refused(t, kernels.PackCodes(w, 0, make([]int8, 33), []float32{1}), "33 codes")
	testkit.Refused(t, kernels.PackCodes(w, 2, make([]int8, 32), []float32{1}), "rows")
}

func TestTheLargestINT8WeightsDoNotOverflow(t *testing.T) {
	const depth = 128
	w, same := newQuantized(t, kernels.INT8, 1, depth), func(x float32) tensor.Matrix[float32] {
		return tensor.RowMajor(slices.Repeat([]float32{x}, depth), 1, depth)
	}
	testkit.Refused(t, kernels.PackRows(w, 0, same(0x1.01p114)), "within")
	testkit.Must(t, kernels.PackRows(w, 0, same(0x1p114)))
	testkit.Close(t, "the sum", applied(t, same(0x1p-20), w, kernels.LinearOptions{}).Data, []float32{depth * 0x1p94}, 0, 1e-6)
}
