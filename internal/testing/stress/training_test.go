package stress

import (
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func FuzzLayerGradients(f *testing.F) {
	fuzz(f, tryLinearBackward, tryCrossEntropy, tryEmbedBackward, tryActivateBackward, tryGatedBackward, tryNormBackward, tryUpdate)
}

type matrices = []tensor.Matrix[float32]

// likeTidy wants a call to give the results that it gives on tidy copies of its arguments, of which
// the first are outputs. Package kernels holds such calls to the reference.
func (t *trial) likeTidy(outputs int, args matrices, call func(m matrices) error) {
	for _, m := range args {
		if m.Err() == nil && product(m.Rows, m.Cols) > affordable {
			t.Skip("too much work for a trial")
		}
	}
	t.judge(func() error { return call(args) }, func() {
		tidy := make(matrices, len(args))
		for i, m := range args {
			if tidy[i] = m; m.Rows > 0 && m.Cols > 0 {
				tidy[i] = tensor.RowMajor(testkit.Flat(m.SplitHeads(1)), m.Rows, m.Cols)
			}
		}
		testkit.Must(t, call(tidy))
		for i, out := range args[:outputs] {
			t.expectRows(out, 0, func(r int) []float64 { return row(tidy[i], r) })
		}
	})
}

func (t *trial) matrices(n, rows, cols int) (list matrices) {
	for range n {
		list = append(list, matrix[float32](t, rows, cols))
	}
	return list
}

// wanted returns a matrix, or now and then the zero Matrix.
func (t *trial) wanted(rows, cols int) tensor.Matrix[float32] {
	if t.chance(4) {
		return tensor.Matrix[float32]{}
	}
	return matrix[float32](t, rows, cols)
}

func asRow(s []float32) tensor.Matrix[float32] { return tensor.RowMajor(s, 1, len(s)) }

// layer returns some weights, and dx, dw, dbias, x and a bias for them.
func (t *trial) layer(rows, outputs int) (*kernels.Weights, matrices) {
	inputs := t.next() % 40
	w, err := kernels.PackWeights(testkit.Matrix[float32](testkit.Seed(t, 1), outputs, inputs))
	testkit.Must(t, err)
	return w, matrices{
		t.wanted(rows, inputs), t.wanted(outputs, inputs), asRow(optional[float32](t, outputs)),
		matrix[float32](t, rows, inputs), asRow(optional[float32](t, outputs)),
	}
}

func tryLinearBackward(t *trial) {
	rows, outputs := t.between(0, 20), t.next()%40
	w, args := t.layer(rows, outputs)
	opts := kernels.LinearOptions{Activation: t.activation(), Threads: t.threads()}
	t.likeTidy(3, append(args, matrix[float32](t, rows, outputs), t.wanted(rows, outputs)), func(m matrices) error {
		opts.Bias, opts.PreActivation = m[4].Data, m[6]
		return kernels.LinearBackward(m[0], m[1], m[2].Data, m[5], m[3], w, opts)
	})
}

func tryCrossEntropy(t *trial) {
	rows, classes := t.between(0, 20), 1+t.next()%40
	w, args := t.layer(rows, classes)
	labels := t.ints(rows, func(int) int { return pick(t, t.next()%classes, 0, kernels.IgnoredLabel) })
	dloss, opts := t.float32(1), kernels.CrossEntropyOptions{Smoothing: t.float32(0.1), Threads: t.threads()}
	t.likeTidy(3, args, func(m matrices) error {
		opts.Bias = m[4].Data
		_, err := kernels.CrossEntropyBackward(m[0], m[1], m[2].Data, dloss, m[3], w, labels, opts)
		return err
	})
}

func tryEmbedBackward(t *trial) {
	rows, cols := t.shape()
	ids, opts := t.ints(rows, func(int) int { return t.next() % 3 }), t.options()
	t.likeTidy(1, matrices{matrix[float32](t, 3, cols), matrix[float32](t, rows, cols)}, func(m matrices) error {
		return kernels.EmbedBackward(m[0], m[1], ids, opts)
	})
}

func tryActivateBackward(t *trial) {
	rows, cols := t.shape()
	f, opts := t.activation(), t.options()
	t.likeTidy(1, t.matrices(3, rows, cols), func(m matrices) error { return kernels.ActivateBackward(m[0], m[1], m[2], f, opts) })
}

func tryGatedBackward(t *trial) {
	rows, cols := t.shape()
	f, opts := t.activation(), t.options()
	t.likeTidy(2, t.matrices(5, rows, cols), func(m matrices) error { return kernels.GatedBackward(m[0], m[1], m[2], m[3], m[4], f, opts) })
}

func tryNormBackward(t *trial) {
	rows, heads, dim := t.between(0, 20), t.between(1, 3), t.between(0, 40)
	weight := slice[float32](t, pick(t, dim, heads*dim))
	args := append(matrices{asRow(optional[float32](t, len(weight))), asRow(optional[float32](t, len(weight)))}, t.matrices(3, rows, heads*dim)...)
	epsilon, opts := t.float32(1e-5), kernels.NormOptions{Heads: t.int(heads), Threads: t.threads()}
	t.likeTidy(3, args, func(m matrices) error {
		return kernels.LayerNormBackward(m[2], m[0].Data, m[1].Data, m[3], m[4], weight, epsilon, opts)
	})
}

func tryUpdate(t *trial) {
	n := t.between(0, 200)
	args := matrices{asRow(slice[float32](t, n)), asRow(slice[float32](t, n)), asRow(slice[float32](t, n)), asRow(slice[float32](t, n))}
	if t.chance(2) {
		limit, opts := t.float64(1), t.options()
		t.likeTidy(2, args, func(m matrices) error {
			_, err := kernels.ClipNorm([][]float32{m[0].Data, m[1].Data}, limit, opts)
			return err
		})
		return
	}
	step, rate := t.between(1, 100), t.float64(0.1)
	opts := kernels.AdamWOptions{
		WeightDecay: t.float64(0.1), Betas: kernels.NewBetas(t.float64(0.9), t.float64(0.99)), Epsilon: t.float64(0), Threads: t.threads(),
	}
	t.likeTidy(3, args, func(m matrices) error {
		return kernels.AdamW(m[0].Data, m[1].Data, m[2].Data, m[3].Data, step, rate, opts)
	})
}
