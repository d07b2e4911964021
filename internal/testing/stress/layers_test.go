package stress

import (
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/softmax"
	"github.com/heed/heed/tensor"
)

func FuzzSoftmax(f *testing.F) { fuzz(f, trySoftmax, tryLogSumExp) }
func FuzzNorms(f *testing.F)   { fuzz(f, tryNorm) }
func FuzzVectors(f *testing.F) { fuzz(f, tryAxpy, tryDot, tryArgmax) }

func FuzzElementwise(f *testing.F) { fuzz(f, tryElementwise) }

func FuzzConversions(f *testing.F) {
	fuzz(f, tryWiden[float32], tryWiden[tensor.Float16], tryWiden[tensor.BFloat16],
		tryNarrow[float32], tryNarrow[tensor.Float16], tryNarrow[tensor.BFloat16])
}

func (t *trial) shape() (rows, cols int) { return t.between(0, 20), t.between(0, 150) }

func (t *trial) options() kernels.Options { return kernels.Options{Threads: t.threads()} }

func (t *trial) activation() kernels.Activation {
	return kernels.Activation(t.between(0, len(reference.Activations)-1))
}

func (t *trial) softmaxOptions() (opts softmax.Options, scale float64) {
	opts = softmax.Options{Scale: t.float32(pick[float32](t, 0, 0.5, -3)), Threads: t.threads()}
	if opts.Scale == 0 {
		return opts, 1
	}
	return opts, float64(opts.Scale)
}

func trySoftmax(t *trial) {
	rows, cols := t.shape()
	x, out := matrix[float32](t, rows, cols), matrix[float32](t, rows, cols)
	opts, scale := t.softmaxOptions()
	if t.chance(2) {
		t.judge(func() error { return softmax.Rows(out, x, opts) }, func() {
			t.expectRows(out, 1e-6, func(r int) []float64 { return reference.Softmax(row(x, r), scale) })
		})
		return
	}
	t.judge(func() error { return softmax.LogRows(out, x, opts) }, func() {
		t.expectRows(out, 1e-5, func(r int) []float64 {
			logs, _ := reference.LogSoftmax(row(x, r), scale)
			return logs
		})
	})
}

func tryLogSumExp(t *trial) {
	rows, cols := t.shape()
	x, out := matrix[float32](t, rows, cols), slice[float32](t, rows)
	opts, scale := t.softmaxOptions()
	t.judge(func() error { return softmax.LogSumExp(out, x, opts) }, func() {
		t.expect(out, each(x.Rows, func(r int) float64 {
			_, total := reference.LogSoftmax(row(x, r), scale)
			return total
		}), 1e-5)
	})
}

func tryNorm(t *trial) {
	rows, heads, dim := t.between(0, 20), t.between(1, 3), t.between(0, 70)
	x, out := matrix[float32](t, rows, heads*dim), matrix[float32](t, rows, heads*dim)
	weight := slice[float32](t, pick(t, dim, heads*dim))
	bias, epsilon, centred := optional[float32](t, len(weight)), t.float32(1e-5), t.chance(2)
	opts := kernels.NormOptions{Heads: t.int(heads), Threads: t.threads()}
	t.judge(func() error {
		if centred {
			return kernels.LayerNorm(out, x, weight, bias, epsilon, opts)
		}
		return kernels.RMSNorm(out, x, weight, epsilon, opts)
	}, func() {
		t.expectRows(out, 1e-5, func(r int) (want []float64) {
			if len(weight) == 0 {
				weight = slices.Repeat([]float32{1}, x.Cols)
			}
			for head := range slices.Chunk(row(x, r), x.Cols/max(opts.Heads, 1)) {
				part := func(s []float32) []float64 { return reference.Widen(s[len(want)%len(s):][:len(head)]) }
				switch {
				case !centred:
					want = append(want, reference.RMSNorm(head, part(weight), float64(epsilon))...)
				case len(bias) == 0:
					want = append(want, reference.LayerNorm(head, part(weight), nil, float64(epsilon))...)
				default:
					want = append(want, reference.LayerNorm(head, part(weight), part(bias), float64(epsilon))...)
				}
			}
			return want
		})
	})
}

func tryElementwise(t *trial) {
	rows, cols := t.shape()
	x, y, out := matrix[float32](t, rows, cols), matrix[float32](t, rows, cols), matrix[float32](t, rows, cols)
	f, alpha, opts := t.activation(), t.float32(1.5), t.options()
	activate := reference.Activations[f.String()]
	type operation struct {
		call    func() error
		formula func(x, y float64) float64
		binary  bool
	}
	op := pick(t,
		operation{func() error { return kernels.Add(out, x, y, opts) }, func(x, y float64) float64 { return x + y }, true},
		operation{func() error { return kernels.Multiply(out, x, y, opts) }, func(x, y float64) float64 { return x * y }, true},
		operation{func() error { return kernels.Gated(out, x, y, f, opts) }, func(x, y float64) float64 { return activate(x) * y }, true},
		operation{func() error { return kernels.Scale(out, x, alpha, opts) }, func(x, _ float64) float64 { return float64(alpha) * x }, false},
		operation{func() error { return kernels.Activate(out, x, f, opts) }, func(x, _ float64) float64 { return activate(x) }, false},
	)
	t.judge(op.call, func() {
		if !op.binary {
			y = x
		}
		t.expectRows(out, 2e-6, func(r int) []float64 {
			xs, ys := row(x, r), row(y, r)
			return each(len(xs), func(c int) float64 { return op.formula(xs[c], ys[c]) })
		})
	})
}

func tryWiden[T tensor.Float](t *trial) {
	rows, cols := t.shape()
	x, out, opts := matrix[T](t, rows, cols), matrix[float32](t, rows, cols), t.options()
	t.judge(func() error { return kernels.Widen(out, x, opts) }, func() {
		t.expectRows(out, 0, func(r int) []float64 { return row(x, r) })
	})
}

func tryNarrow[T tensor.Float](t *trial) {
	rows, cols := t.shape()
	x, out, opts := matrix[float32](t, rows, cols), matrix[T](t, rows, cols), t.options()
	t.judge(func() error { return kernels.Narrow(out, x, opts) }, func() {
		for r := 0; r < x.Rows && x.Cols > 0; r++ {
			got, want := reference.Widen(arenaOf[T](t).take(out.Row(r))), reference.Widen(rounded[T](x.Row(r)))
			if slices.Compare(got, want) != 0 { // which takes NaNs to be equal
				t.Fatalf("row %d is %v, want %v", r, got, want)
			}
		}
	})
}

func rounded[T tensor.Float](xs []float32) []T {
	result := make([]T, len(xs))
	for i, x := range xs {
		result[i] = testkit.Round[T](x)
	}
	return result
}

func (t *trial) vectors() (x, y []float32) {
	n := t.between(0, 200) * pick(t, 1, 1, 67)
	x = slice[float32](t, n)
	if t.chance(8) {
		return x, x
	}
	return x, slice[float32](t, n)
}

func tryAxpy(t *trial) {
	x, y := t.vectors()
	alpha, opts := t.float32(-0.5), t.options()
	t.judge(func() error { return kernels.Axpy(y, x, alpha, opts) }, func() {
		t.expect(y, each(len(x), func(i int) float64 { return float64(y[i]) + float64(alpha)*float64(x[i]) }), 1e-6)
	})
}

func tryDot(t *trial) {
	x, y := t.vectors()
	var got float32
	t.judge(func() (err error) {
		got, err = kernels.Dot(x, y, t.options())
		return err
	}, func() {
		want, magnitude := reference.SumOfProducts(reference.Widen(x), reference.Widen(y))
		testkit.Close(t, "dot", []float32{got}, []float64{want}, 1e-5*magnitude, 0)
	})
}

func tryArgmax(t *trial) {
	x, _ := t.vectors()
	var got int
	t.judge(func() (err error) {
		got, err = kernels.Argmax(x, t.options())
		return err
	}, func() {
		want := slices.IndexFunc(reference.Widen(x), math.IsNaN)
		if want < 0 && len(x) > 0 {
			want = slices.Index(x, slices.Max(x))
		}
		if got != want {
			t.Fatalf("the largest is at %d, want %d", got, want)
		}
	})
}
