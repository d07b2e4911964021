package stress

import (
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func FuzzHybrids(f *testing.F) {
	fuzz(f, tryGatedLinear, tryConv1D, tryRoute, tryMixExperts, tryCausalConv, tryDeltaRule)
}

// someWeights returns random floats, or those in a format that takes any width.
func (t *trial) someWeights(rows, cols int) *kernels.Weights {
	floats := testkit.Matrix[float32](testkit.Seed(t, 1), rows, cols)
	w, err := kernels.NewQuantizedWeights(pick(t, 0, kernels.INT8, kernels.BF16), rows, cols)
	if err != nil {
		w, err = kernels.NewWeights[float32](rows, cols)
	}
	testkit.Must(t, err)
	testkit.Must(t, kernels.PackRows(w, 0, floats))
	return w
}

func tryGatedLinear(t *trial) {
	rows, half, inputs := t.between(0, 20), pick(t, 0, 5, 16, 32), t.next()%40
	w, f, threads := t.someWeights(2*half, inputs), t.activation(), t.threads()
	t.likeTidy(1, matrices{matrix[float32](t, rows, half), matrix[float32](t, rows, inputs), asRow(optional[float32](t, 2*half))}, func(m matrices) error {
		return kernels.GatedLinear(m[0], m[1], w, f, kernels.GatedLinearOptions{Bias: m[2].Data, Threads: threads})
	})
}

func tryConv1D(t *trial) {
	steps, channels, size, stride, padding, outputs := 4+t.next()%20, 1+t.next()%9, 1+t.next()%4, 1+t.next()%5, t.next()%3, t.next()%20
	w, opts := t.someWeights(outputs, size*channels), kernels.ConvOptions{Stride: t.int(stride), Padding: t.int(padding), Threads: t.threads()}
	t.likeTidy(1, matrices{matrix[float32](t, (steps+2*padding-size)/stride+1, outputs), matrix[float32](t, steps, channels)}, func(m matrices) error {
		return kernels.Conv1D(m[0], m[1], w, opts)
	})
}

func tryRoute(t *trial) {
	rows, perRow := t.next()%20, 1+t.next()%4
	chosen, opts := make([]int, t.length(rows*perRow)), kernels.RouteOptions{AmongAll: t.chance(2), Threads: t.threads()}
	t.likeTidy(1, matrices{matrix[float32](t, rows, perRow), matrix[float32](t, rows, 4+t.next())}, func(m matrices) error {
		return kernels.Route(chosen, m[0], m[1], opts)
	})
}

func tryMixExperts(t *trial) {
	rows, perRow, width, hidden := t.next()%20, t.next()%3, t.next()%40, pick(t, 0, 5, 32)
	expert := kernels.Expert{Up: t.someWeights(2*hidden, width), Down: t.someWeights(width, hidden)}
	experts, err := kernels.NewExperts([]kernels.Expert{expert, expert, expert}, kernels.Gate{Activation: kernels.SiLU})
	testkit.Must(t, err)
	chosen, threads := t.ints(rows*perRow, func(int) int { return t.next() % 3 }), t.threads()
	t.likeTidy(1, append(t.matrices(2, rows, width), matrix[float32](t, rows, perRow), t.wanted(rows, width)), func(m matrices) error {
		return kernels.MixExperts(m[0], m[1], experts, chosen, m[2], kernels.MixOptions{Residual: m[3], Threads: threads})
	})
}

// twoSequences returns the boundaries of two sequences, and their states as rows.
func (t *trial) twoSequences(tokens, size int) ([]int, matrices) {
	usual := []int{0, t.next() % (tokens + 1), tokens}
	return t.ints(3, func(i int) int { return usual[i%3] }), matrices{asRow(slice[float32](t, size)), asRow(slice[float32](t, size))}
}

func tryCausalConv(t *trial) {
	tokens, channels, taps := t.next()%20, t.next()%40, 1+t.next()%5
	bounds, args := t.twoSequences(tokens, (taps-1)*channels)
	opts := kernels.CausalConvOptions{Bounds: bounds, Activation: t.activation(), Threads: t.threads()}
	t.likeTidy(3, append(append(args, t.matrices(2, tokens, channels)...), matrix[float32](t, taps, channels)), func(m matrices) error {
		return kernels.CausalConv(m[2], m[3], m[4], [][]float32{m[0].Data, m[1].Data}, opts)
	})
}

func tryDeltaRule(t *trial) {
	tokens, heads, dim, valueDim := t.next()%12, 1+t.next()%2, 1+t.next()%9, t.next()%70
	bounds, args := t.twoSequences(tokens, heads*dim*valueDim)
	args = append(append(append(args, t.matrices(2, tokens, heads*valueDim)...), t.matrices(2, tokens, dim)...), t.matrices(2, tokens, heads)...)
	opts := kernels.DeltaOptions{Bounds: bounds, Scale: t.float32(0), Threads: t.threads()}
	t.likeTidy(3, args, func(m matrices) error {
		split := func(x tensor.Matrix[float32]) tensor.View[float32] { return x.SplitHeads(heads) }
		return kernels.GatedDeltaRule(split(m[2]), m[4].SplitHeads(1), m[5].SplitHeads(1), split(m[3]), m[6], m[7], [][]float32{m[0].Data, m[1].Data}, opts)
	})
}
