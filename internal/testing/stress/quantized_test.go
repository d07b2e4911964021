package stress

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func FuzzQuantizedLinear(f *testing.F) {
	fuzz(f, tryBlocks, tryBlocks, tryBlocks, tryQuantizing[float32], tryQuantizing[tensor.Float16], tryQuantizing[tensor.BFloat16])
}

// tryBlocks packs a band of GGUF's blocks, and then uses it.
func tryBlocks(t *trial) {
	usual := kernels.Q8_0 + kernels.Format(t.next()%len(reference.BlockFormats))
	layout, rows, across := reference.BlockFormats[usual.String()], t.next()%40, t.next()%3
	blocks := testkit.Guarded[byte](t, rows*across*layout.Bytes, true)
	layout.Randomize(blocks, rand.NewPCG(t.bits(), 0))
	blocks = blocks[:min(max(t.int(len(blocks)), 0), len(blocks))]
	format, cols := kernels.Format(t.int(int(usual))), t.int(across*layout.Weights)
	tryQuantized(t, format, rows, cols,
		func(w *kernels.Weights, first int) error { return kernels.PackBlocks(w, first, blocks) },
		func() []float64 {
			if format != usual {
				t.Skip("the bytes are of another format, so their scales may be anything")
			}
			return layout.Decode(blocks)
		})
}

// tryQuantizing does the same with a band of floats.
func tryQuantizing[T tensor.Float](t *trial) {
	format := kernels.Format(t.int(int(pick(t, kernels.Q8_0, kernels.Q4_0, kernels.INT8, kernels.BF16))))
	source := matrix[T](t, t.between(0, 40), 32*t.between(0, 5))
	if product(source.Rows, source.Cols) > affordable {
		t.Skip("too much work for a trial")
	}
	var weights []float32
	for r := 0; source.Err() == nil && r < source.Rows && source.Cols > 0; r++ {
		for _, weight := range row(source, r) {
			weights = append(weights, float32(weight))
			t.wild = t.wild || !(math.Abs(weight) < 1e5) // so the call may be refused
		}
	}
	tryQuantized(t, format, source.Rows, t.int(source.Cols),
		func(w *kernels.Weights, first int) error { return kernels.PackRows(w, first, source) },
		func() (all []float64) {
			for row := range slices.Chunk(weights, max(source.Cols, 1)) {
				all = append(all, reference.Quantize(format.String(), row)...)
			}
			return all
		})
}

// tryQuantized packs a band of the given rows into new weights, which must then hold what band returns.
func tryQuantized(t *trial, format kernels.Format, rows, cols int, pack func(w *kernels.Weights, first int) error, band func() []float64) {
	first := t.between(0, 20)
	rows = t.int(first + rows + t.next()%3)
	if cols > 0 {
		t.skipIfLarge(math.Ceil(float64(rows)/16) * 16 * float64(cols))
	}
	var w *kernels.Weights
	var weights []float64
	packed := false
	t.judge(func() (err error) {
		if w, err = kernels.NewQuantizedWeights(format, rows, cols); err == nil {
			err = pack(w, first)
		}
		return err
	}, func() { packed, weights = true, band() })
	if !packed {
		return
	}
	weightRow := func(r int) []float64 {
		return each(cols, func(k int) float64 {
			if r < first || r-first >= len(weights)/cols {
				return 0
			}
			return float64(float32(weights[(r-first)*cols+k]))
		})
	}
	if t.chance(3) {
		tryEmbed(t, w, weightRow)
		return
	}
	tryQuantizedLinear(t, format, w, weightRow)
}

// tryQuantizedLinear allows each output what rounding every input by half a step could do to it.
func tryQuantizedLinear(t *trial, format kernels.Format, w *kernels.Weights, weightRow func(int) []float64) {
	rows := t.between(0, 12)
	x := matrix[float32](t, rows, w.Cols())
	opts := kernels.LinearOptions{Bias: optional[float32](t, w.Rows()), Threads: t.threads()}
	if t.chance(2) {
		opts.Residual = matrix[float32](t, rows, w.Rows())
	}
	out := matrix[float32](t, rows, w.Rows())
	t.judge(func() error { return kernels.Linear(out, x, w, opts) }, func() {
		for r := 0; r < out.Rows && out.Cols > 0; r++ {
			inputs := row(x, r)
			steps := reference.RoundingSteps(inputs, reference.Span(format.String()))
			if format == kernels.BF16 {
				inputs, steps = reference.BrainFactors(inputs), make([]float64, len(inputs))
			}
			for c := range out.Cols {
				weights := weightRow(c)
				want, _ := reference.SumOfProducts(inputs, weights)
				_, worst := reference.SumOfProducts(steps, weights)
				if !(worst <= math.MaxFloat64) {
					want = math.NaN() // an infinite input makes no infinite sum
				}
				if opts.Bias != nil {
					want += float64(opts.Bias[c])
				}
				if opts.Residual.Rows > 0 {
					want += float64(opts.Residual.Row(r)[c])
				}
				testkit.Close(t, "out", arenaOf[float32](t).take(out.Row(r)[c:c+1]), []float64{want}, worst/2+sumTolerance(w.Cols()), 1e-6)
			}
		}
	})
}
