package kernels_test

import (
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func layerShape(s testkit.Source) (rows, inputs, outputs int) {
	sizes := sizesNear(s, 1<<18, []int{1, 2, 6, 48, 256, 512, 1030}, []int{1, 16, 64, 128, 272}, []int{1, 16, 48, 256, 576})
	return sizes[0], sizes[1], sizes[2]
}

// linearCase leaves out ReLU, whose corner a finite difference may cross.
func linearCase(t *testing.T, s testkit.Source) layerCase {
	rows, inputs, outputs := layerShape(s)
	x, weights, bias := testkit.Matrix[float32](s, rows, inputs), shrunk(testkit.Matrix[float32](s, outputs, inputs), inputs), testkit.Slice[float32](s, outputs)
	w, dout := packed(t, weights), testkit.Matrix[float32](s, rows, outputs)
	opts := kernels.LinearOptions{Bias: bias, Activation: testkit.Pick(s, kernels.Identity, kernels.GELU, kernels.SiLU, kernels.Tanh)}
	if s.Chance(2) {
		opts.PreActivation = testkit.Matrix[float32](s, rows, outputs)
		applied(t, x, w, opts)
	}
	return layerCase{
		inputs: []floats{x, weights, asRow(bias)}, set: 1,
		loss: func(in [][]float64) (loss float64) {
			for r := range rows {
				loss += weighted(reference.Activate(opts.Activation.String(), reference.Affine(rowOf(in[0], r, inputs), in[1], in[2])), dout.Row(r))
			}
			return loss
		},
		backward: func(d []floats, threads int) error {
			opts.Threads = threads
			return kernels.LinearBackward(d[0], d[1], d[2].Row(0), dout, x, w, opts)
		},
	}
}

func FuzzLinearBackwardIsItsParts(f *testing.F) {
	for seed := range testkit.Rounds(60) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.EachBaseISA(t, func(t *testing.T) {
			s := testkit.Seed(t, seed)
			testkit.Pick(s, linearByParts[float32], linearByParts[tensor.Float16], linearByParts[tensor.BFloat16])(t, s)
		})
	})
}

// linearByParts wants each gradient, asked for alone, to have the bits that the other kernels give.
func linearByParts[T tensor.Float](t *testing.T, s testkit.Source) {
	rows, inputs, outputs := layerShape(s)
	x, w, dout := testkit.Matrix[float32](s, rows, inputs), packed(t, testkit.Matrix[T](s, outputs, inputs)), spoil(s, testkit.Matrix[float32](s, rows, outputs))
	opts := kernels.LinearOptions{Bias: testkit.Slice[float32](s, outputs)}
	d := applied(t, x, w, opts)
	opts.Activation = testkit.Pick(s, kernels.Identity, kernels.ReLU, kernels.GELUTanh)
	testkit.Must(t, kernels.ActivateBackward(d, dout, d, opts.Activation, kernels.Options{}))

	dx, want := testkit.Matrix[float32](s, rows, inputs), zeroMatrix(rows, inputs)
	testkit.Must(t, kernels.LinearBackward(dx, floats{}, nil, dout, x, w, opts))
	testkit.Must(t, kernels.MatMul(want, d, tensor.RowMajor(readBack(t, w), outputs, inputs), kernels.MatMulOptions{}))
	testkit.SameBits(t, "dx", elementsOf(dx), want.Data)

	dw, dbias := testkit.Matrix[float32](s, outputs, inputs), testkit.Slice[float32](s, outputs)
	want, wantBias := cloned(dw), slices.Clone(dbias)
	testkit.Must(t, kernels.LinearBackward(floats{}, dw, nil, dout, x, w, opts))
	testkit.Must(t, kernels.LinearBackward(floats{}, floats{}, dbias, dout, x, w, opts))
	adding := kernels.MatMulOptions{TransposeA: true, Blend: kernels.AlphaBeta(1, 1)}
	testkit.Must(t, kernels.MatMul(want, d, x, adding))
	testkit.Must(t, kernels.MatMul(tensor.RowMajor(wantBias, outputs, 1), d, tensor.RepeatRow([]float32{1}, rows), adding))
	testkit.Close(t, "dw", elementsOf(dw), want.Data, 0, 0)
	testkit.Close(t, "dbias", dbias, wantBias, 0, 0)
}

func TestLinearKeepsItsPreActivation(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		for seed := range testkit.Rounds(30) {
			s := testkit.Seed(t, seed)
			rows, inputs, outputs := layerShape(s)
			w := packed(t, testkit.Matrix[float32](s, outputs, inputs))
			if seed%3 == 0 {
				w = packedBlocks(t, kernels.Q8_0, outputs, 64, randomBlocks(t, s, kernels.Q8_0, outputs*64))
			}
			x, opts := testkit.Matrix[float32](s, rows, w.Cols()), kernels.LinearOptions{Bias: testkit.Slice[float32](s, outputs)}
			sums := applied(t, x, w, opts)
			opts.Activation = testkit.Pick(s, kernels.Identity, kernels.GELU)
			opts.Residual = testkit.Pick(s, floats{}, testkit.Matrix[float32](s, rows, outputs))
			want, out := applied(t, x, w, opts), testkit.Matrix[float32](s, rows, outputs)
			opts.PreActivation = testkit.Matrix[float32](s, rows, outputs)
			testkit.OnlyWrites(t, opts.PreActivation.SplitHeads(1), func() error { return kernels.Linear(out, x, w, opts) })
			testkit.SameBits(t, "PreActivation", elementsOf(opts.PreActivation), sums.Data)
			testkit.SameBits(t, "out", elementsOf(out), want.Data)
		}
	})
}

func TestLinearBackwardRefuses(t *testing.T) {
	s := testkit.Seed(t, 1)
	matrix := func(rows, cols int) floats { return testkit.Matrix[float32](s, rows, cols) }
	dx, dw, dbias, dout, x, w := matrix(3, 32), matrix(5, 32), testkit.Slice[float32](s, 5), matrix(3, 5), matrix(3, 32), packed(t, matrix(5, 32))
	unchanged(t, dx, dw, asRow(dbias), dout, x)
	var none kernels.LinearOptions
	testkit.Refused(t, kernels.LinearBackward(dx, dw, dbias, dout, x, nil, none), "linear backward", "w is nil")
	testkit.Refused(t, kernels.LinearBackward(dx, dw, dbias, dout, x, newQuantized(t, kernels.Q4_0, 5, 32), none), "quantised to Q4_0")
	testkit.Refused(t, kernels.LinearBackward(x, dw, dbias, dout, x, w, none), "dx overlaps x")
	testkit.Refused(t, kernels.LinearBackward(dx, dw, dw.Row(1)[:5], dout, x, w, none), "dw overlaps dbias")
	testkit.Refused(t, kernels.LinearBackward(dx, dw, dbias, dout, x, w, kernels.LinearOptions{Bias: dbias}), "dbias overlaps Bias")
	testkit.Refused(t, kernels.LinearBackward(dx, tensor.RowMajor(dw.Row(0), 5, 32), dbias, dout, x, w, none), "dw", "needs 160")
	testkit.Refused(t, kernels.LinearBackward(matrix(2, 32), dw, dbias, dout, x, w, none), "dx is 2 × 32", "3 × 32")
	testkit.Refused(t, kernels.LinearBackward(dx, matrix(32, 5), dbias, dout, x, w, none), "dw is 32 × 5", "5 × 32")
	testkit.Refused(t, kernels.LinearBackward(dx, dw, dbias[:4], dout, x, w, none), "dbias has 4", "5 outputs")
	testkit.Refused(t, kernels.LinearBackward(dx, dw, dbias, matrix(3, 4), x, w, none), "dout is 3 × 4", "3 × 5")
	testkit.Refused(t, kernels.LinearBackward(dx, dw, dbias, dout, matrix(3, 31), w, none), "x has 31 columns")
	for phrase, opts := range map[string]kernels.LinearOptions{
		"PreActivation is 3 × 4": {PreActivation: matrix(3, 4)}, "activation is 99": {Activation: 99}, "Threads is -1": {Threads: -1},
	} {
		testkit.Refused(t, kernels.LinearBackward(dx, dw, dbias, dout, x, w, opts), phrase)
		testkit.Refused(t, kernels.Linear(dout, x, w, opts), phrase)
	}
	testkit.Refused(t, kernels.Linear(dout, x, w, kernels.LinearOptions{PreActivation: dout}), "PreActivation overlaps out")

	testkit.Refused(t, kernels.EmbedBackward(dw, x, []int{0, 1, 5}, kernels.Options{}), "embed backward", "ids[2] is 5", "0 to 4")
	testkit.Refused(t, kernels.EmbedBackward(dw, x, []int{0, -1, 2}, kernels.Options{}), "ids[1] is -1")
	testkit.Refused(t, kernels.EmbedBackward(dw, x, []int{0, 1}, kernels.Options{}), "dout is 3 × 32", "2 × 32")
	testkit.Refused(t, kernels.EmbedBackward(dw, dout, []int{0, 1, 2}, kernels.Options{}), "dout is 3 × 5", "3 × 32")
	testkit.Refused(t, kernels.EmbedBackward(x, x, []int{0, 1, 2}, kernels.Options{}), "dw overlaps dout")
	testkit.Refused(t, kernels.EmbedBackward(dw, x, []int{0, 1, 2}, kernels.Options{Threads: -1}), "Threads")
}

func embedCase(_ *testing.T, s testkit.Source) layerCase {
	sizes := sizesNear(s, 1<<17, []int{1, 10, 200}, []int{1, 16, 384, 7680})
	table := testkit.Matrix[float32](s, s.Between(1, 9), sizes[1])
	ids := s.Indices(sizes[0], table.Rows)
	dout := testkit.Matrix[float32](s, len(ids), table.Cols)
	return layerCase{
		inputs: []floats{table},
		loss: func(in [][]float64) (loss float64) {
			for i, id := range ids {
				loss += weighted(rowOf(in[0], id, table.Cols), dout.Row(i))
			}
			return loss
		},
		backward: func(d []floats, threads int) error {
			return kernels.EmbedBackward(d[0], dout, ids, kernels.Options{Threads: threads})
		},
	}
}

func TestQuantizedWeightsPassTheGradientAsTheirFloatsDo(t *testing.T) {
	testkit.Procs(t, 4)
	for seed, format := range allFormats {
		s := testkit.Seed(t, seed)
		rows, outputs, inputs := s.Between(1, 9), testkit.Pick(s, 0, 5, 270, 513), max(blockFormat(format).Weights, 1)
		inputs = (301 + inputs - 1) / inputs * inputs
		w, _ := randomWeights(t, s, format, outputs, inputs)
		floats := packed(t, tensor.RowMajor(readBack(t, w), outputs, inputs))
		x, dout, dx := testkit.Matrix[float32](s, rows, inputs), testkit.Matrix[float32](s, rows, outputs), testkit.Matrix[float32](s, rows, inputs)
		back := func(w *kernels.Weights, opts kernels.LinearOptions) error {
			return kernels.LinearBackward(dx, tensor.Matrix[float32]{}, nil, dout, x, w, opts)
		}
		testkit.EachISA(t, func(t *testing.T) {
			testkit.Must(t, back(floats, kernels.LinearOptions{Activation: kernels.SiLU, PreActivation: applied(t, x, w, kernels.LinearOptions{})}))
			want := elementsOf(dx)
			testkit.OnlyWrites(t, dx.SplitHeads(1), func() error { return back(w, kernels.LinearOptions{Activation: kernels.SiLU}) })
			testkit.SameBits(t, format.String(), elementsOf(dx), want)
		})
		if format == kernels.Q4_K && !testing.Short() { // under the race detector a sync.Pool forgets
			testkit.NoAllocs(t, func() error { return back(w, kernels.LinearOptions{}) })
		}
	}
}
