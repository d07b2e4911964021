package kernels_test

import (
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func widened[T tensor.Float](t *testing.T, xs []T) []float32 {
	out := make([]float32, len(xs))
	testkit.Must(t, kernels.Widen(tensor.RowMajor(out, 1, len(xs)), tensor.RowMajor(xs, 1, len(xs)), kernels.Options{}))
	return out
}

func narrowed[T tensor.Float](t *testing.T, xs []float32) []T {
	out := make([]T, len(xs))
	testkit.Must(t, kernels.Narrow(tensor.RowMajor(out, 1, len(xs)), tensor.RowMajor(xs, 1, len(xs)), kernels.Options{}))
	return out
}

func TestConvertEveryValue(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		t.Run("float16", func(t *testing.T) { convertEveryValue[tensor.Float16](t, 0x7C00) })
		t.Run("bfloat16", func(t *testing.T) { convertEveryValue[tensor.BFloat16](t, 0x7F80) })
	})
}

// convertEveryValue widens all 65536 values, and narrows each with the ties and near ties above it.
func convertEveryValue[T tensor.Float16 | tensor.BFloat16](t *testing.T, infinity int) {
	all := make([]T, 1<<16)
	for i := range all {
		all[i] = T(i)
	}
	values := widened(t, all)
	testkit.Close(t, "widened", values, reference.Widen(all), 0, 0)

	var xs []float32
	var want []T
	for _, sign := range []int{0, 0x8000} {
		for i := sign; i < sign+infinity; i++ {
			step := values[i+1] - values[i]
			if i+1 == sign+infinity {
				step = values[i] - values[i-1]
			}
			tie := values[i] + step/2
			xs = append(xs, values[i], math.Nextafter32(tie, 0), tie, math.Nextafter32(tie, 2*tie))
			want = append(want, T(i), T(i), T(i+i%2), T(i+1))
		}
	}
	for i, got := range narrowed[T](t, xs) {
		if got != want[i] || testkit.Round[T](xs[i]) != want[i] {
			t.Fatalf("%g narrows to %#x, and alone to %#x; want %#x", xs[i], got, testkit.Round[T](xs[i]), want[i])
		}
	}
	special := []float32{testkit.Inf, -testkit.Inf, math.Float32frombits(0x7F800001), math.Float32frombits(0xFFFFFFFF)}
	testkit.SameBits(t, "special values", widened(t, narrowed[T](t, special)), special)
}

func FuzzConvert(f *testing.F) {
	for seed := range testkit.Rounds(60) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.EachBaseISA(t, func(t *testing.T) {
			s := testkit.Seed(t, seed)
			convertStrided[float32](t, s)
			convertStrided[tensor.Float16](t, s)
			convertStrided[tensor.BFloat16](t, s)
		})
	})
}

func convertStrided[T tensor.Float](t *testing.T, s testkit.Source) {
	rows, cols := s.Between(0, 5), s.Between(0, 90)
	x, narrow, wide := testkit.Matrix[float32](s, rows, cols), testkit.Matrix[T](s, rows, cols), testkit.Matrix[float32](s, rows, cols)
	for i, value := range x.Data {
		if value != 0 { // no ties, which Bochs rounds wrongly: TestConvertEveryValue has them all
			x.Data[i] = math.Float32frombits(math.Float32bits(value) | 1)
		}
	}
	testkit.OnlyWrites(t, narrow.SplitHeads(1), func() error { return kernels.Narrow(narrow, x, kernels.Options{}) })
	testkit.OnlyWrites(t, wide.SplitHeads(1), func() error { return kernels.Widen(wide, narrow, kernels.Options{}) })
	var want []T
	for _, value := range testkit.Flat(x.SplitHeads(1)) {
		want = append(want, testkit.Round[T](value))
	}
	if got := testkit.Flat(narrow.SplitHeads(1)); !slices.Equal(got, want) {
		t.Fatalf("narrowed to %v, want %v", got, want)
	}
	testkit.Close(t, "widened", testkit.Flat(wide.SplitHeads(1)), reference.Widen(want), 0, 0)
}

func TestConvertContract(t *testing.T) {
	x, out := tensor.RowMajor(make([]float32, 1<<19), 2, 1<<18), tensor.RowMajor(make([]tensor.Float16, 1<<19), 2, 1<<18)
	testkit.Refused(t, kernels.Narrow(out.SliceRows(0, 1), x, kernels.Options{}), "narrow: out is 1 × 262144")
	testkit.Refused(t, kernels.Widen(x, x, kernels.Options{}), "widen: out overlaps x")
	testkit.NoAllocs(t, func() error { return kernels.Narrow(out, x, kernels.Options{Threads: 4}) })
}
