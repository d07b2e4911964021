package stress

import (
	"math"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func FuzzMatMul(f *testing.F) { fuzz(f, tryMatMul) }

func FuzzLinear(f *testing.F) {
	fuzz(f, tryWeights[float32], tryWeights[tensor.Float16], tryWeights[tensor.BFloat16])
}

// mostElements is the documented limit of packed weights and of caches on a 64-bit machine.
const mostElements = 1 << 32

// skipIfLarge leaves out memory that heed would rightly try to allocate.
func (t *trial) skipIfLarge(elements float64) {
	if affordable < elements && elements <= mostElements {
		t.Skip("too much memory for a trial")
	}
}

// sumTolerance bounds the rounding of a sum of products of the arena's values.
func sumTolerance(terms int) float64 { return 1e-5 + 1e-6*float64(terms) }

// An operand is a matrix, or its transpose.
type operand struct {
	tensor.Matrix[float32]
	transposed bool
}

func (t *trial) operand(rows, cols int) operand {
	if t.chance(2) {
		return operand{matrix[float32](t, cols, rows), true}
	}
	return operand{matrix[float32](t, rows, cols), false}
}

// line returns a row or a column of the operand.
func (o operand) line(i int, column bool) []float64 {
	if column == o.transposed {
		return row(o.Matrix, i)
	}
	return each(o.Rows, func(r int) float64 { return float64(o.Row(r)[i]) })
}

func tryMatMul(t *trial) {
	rows, terms, cols := t.between(0, 30), t.between(0, 70)*pick(t, 1, 1, 5), t.between(0, 50)
	a, b, out := t.operand(rows, terms), t.operand(terms, cols), matrix[float32](t, rows, cols)
	alpha, beta := float32(1), float32(0)
	opts := kernels.MatMulOptions{TransposeA: a.transposed, TransposeB: b.transposed, Threads: t.threads()}
	if t.chance(2) {
		alpha, beta = t.float32(pick[float32](t, 0, 1, -0.5)), t.float32(pick[float32](t, 0, 1, 2))
		opts.Blend = kernels.AlphaBeta(alpha, beta)
	}
	if terms = a.Cols; a.transposed {
		terms = a.Rows
	}
	if product(out.Rows, terms, out.Cols) > affordable && out.Err() == nil {
		t.Skip("too much work for a trial")
	}
	tolerance := sumTolerance(terms) * max(1, math.Abs(float64(alpha)), math.Abs(float64(beta)))
	if !(tolerance < 1e25) || alpha != 0 && math.Abs(float64(alpha)) < 1e-30 {
		tolerance = unknowable // a term may overflow, or vanish beside an infinity
	}
	t.judge(func() error { return kernels.MatMul(out, a.Matrix, b.Matrix, opts) }, func() {
		t.expectRows(out, tolerance, func(r int) []float64 {
			return each(out.Cols, func(c int) (want float64) {
				if alpha != 0 && terms > 0 {
					sum, _ := reference.SumOfProducts(a.line(r, false), b.line(c, true))
					want = float64(alpha) * sum
				}
				if beta != 0 {
					want += float64(beta) * float64(out.Row(r)[c])
				}
				return want
			})
		})
	})
}

// tryWeights packs a matrix whole or a band of it, and then uses it.
func tryWeights[T tensor.Float](t *trial) {
	source := matrix[T](t, t.between(0, 50), t.between(0, 70)*pick(t, 1, 1, 5))
	rows, cols, first, whole := source.Rows, source.Cols, 0, t.chance(2)
	if !whole {
		first = t.between(0, 20)
		rows, cols = t.int(first+rows+t.next()%3), t.int(cols)
	}
	if cols > 0 {
		t.skipIfLarge(math.Ceil(float64(rows)/16) * 16 * float64(cols))
	}
	var w *kernels.Weights
	packed := false
	t.judge(func() (err error) {
		if whole {
			w, err = kernels.PackWeights(source)
		} else if w, err = kernels.NewWeights[T](rows, cols); err == nil {
			err = kernels.PackRows(w, first, source)
		}
		return err
	}, func() { packed = true })
	if !packed {
		return
	}
	band := make(map[int][]float64) // copied, since later arguments may spoil the source
	for r := 0; r < source.Rows && cols > 0; r++ {
		band[first+r] = row(source, r)
	}
	weightRow := func(r int) []float64 {
		if band[r] == nil {
			return make([]float64, cols)
		}
		return band[r]
	}
	pick(t, tryLinear, tryLinear, tryEmbed)(t, w, weightRow)
}

func tryLinear(t *trial, w *kernels.Weights, weightRow func(int) []float64) {
	rows := t.between(0, 30)
	x := matrix[float32](t, rows, w.Cols())
	opts := kernels.LinearOptions{Bias: optional[float32](t, w.Rows()), Activation: t.activation(), Threads: t.threads()}
	if t.chance(2) {
		opts.Residual = matrix[float32](t, rows, w.Rows())
	}
	out := matrix[float32](t, rows, w.Rows())
	t.judge(func() error { return kernels.Linear(out, x, w, opts) }, func() {
		t.expectRows(out, sumTolerance(w.Cols()), func(r int) []float64 {
			inputs := row(x, r)
			return each(out.Cols, func(c int) float64 {
				want, _ := reference.SumOfProducts(inputs, weightRow(c))
				if opts.Bias != nil {
					want += float64(opts.Bias[c])
				}
				if want = reference.Activations[opts.Activation.String()](want); math.Abs(want) > math.MaxFloat32 {
					want = float64(float32(want))
				}
				if opts.Residual.Rows > 0 {
					want += float64(opts.Residual.Row(r)[c])
				}
				return want
			})
		})
	})
}

func tryEmbed(t *trial, w *kernels.Weights, weightRow func(int) []float64) {
	ids := t.ints(min(t.next()%9, w.Rows()), func(int) int { return t.next() % max(w.Rows(), 1) })
	out, opts := matrix[float32](t, len(ids), w.Cols()), t.options()
	t.judge(func() error { return kernels.Embed(out, w, ids, opts) }, func() {
		t.expectRows(out, 0, func(r int) []float64 { return weightRow(ids[r]) })
	})
}
