package gomlx

import (
	"slices"
	"testing"

	"github.com/gomlx/compute"

	"github.com/heed/heed/internal/testing/testkit"
)

// encoder builds RoBERTa's layers, with heads of 64, over one padded sequence.
func encoder(g *graph, layers, heads, tokens int) values {
	const headDim = 64
	width := heads * headDim
	weights := func(dims ...int) compute.Value { return must(g.Constant(g.normal(0.03, dims...), dims...)) }
	dense := func(x compute.Value, inputs, outputs int, activation compute.ActivationType) compute.Value {
		config := compute.DenseConfig{Activation: compute.ActivationConfig{Type: activation}}
		return must(g.FusedDense(x, weights(inputs, outputs), weights(outputs), config))
	}
	addAndNorm := func(x, y compute.Value) compute.Value {
		gamma := must(g.Constant(g.normal(1, width), width))
		return must(g.FusedLayerNorm(must(g.Add(x, y)), gamma, weights(width), compute.FusedLayerNormConfig{Epsilon: 1e-5}))
	}
	split := func(x compute.Value) compute.Value { return must(g.Reshape(x, 1, tokens, heads, headDim)) }

	x := g.input(tokens, width)
	mask := parameter(g, append(slices.Repeat([]bool{true}, tokens-2), false, false), 1, tokens)
	for range layers {
		q, k, v, err := g.FusedAttentionQKVProjection(x, weights(width, 3*width), weights(width), weights(width), weights(width), width, width)
		mixed, _, err := g.FusedScaledDotProductAttention(split(must(q, err)), split(k), split(v),
			compute.AttentionAxesLayoutBSHD, &compute.ScaledDotProductAttentionConfig{Mask: mask})
		mixed = must(g.Reshape(must(mixed, err), tokens, width))
		x = addAndNorm(x, dense(mixed, width, width, compute.ActivationNone))
		x = addAndNorm(x, dense(dense(x, width, 4*width, compute.ActivationGelu), 4*width, width, compute.ActivationNone))
	}
	return values{x}
}

func TestEncoder(t *testing.T) {
	ran := compare(t, 1, func(g *graph) values { return encoder(g, 2, 2, 20) })
	if slices.Contains(ran, pieceLabel) {
		t.Errorf("a part of the encoder ran on the stock backend: %v", ran)
	}
}

// BenchmarkEncoder times RoBERTa-base's 12 layers at 128 tokens. The stock backend takes seconds.
func BenchmarkEncoder(b *testing.B) {
	var first []float32
	for _, backend := range []string{"heed", "go"} {
		b.Run("backend="+backend, func(b *testing.B) {
			g := newGraph(open(b, backend), 1)
			e := g.compile(b, encoder(g, 12, 12, 128)...)
			out := floats(must(e.Execute(g.inputs, nil, 0))[0]) // the stock backend packs its weights here
			if first == nil {
				first = out
			} else {
				testkit.Close(b, "the output", out, first, 1e-4, 1e-4)
			}
			for b.Loop() {
				must(e.Execute(g.inputs, nil, 0))
			}
		})
	}
}
