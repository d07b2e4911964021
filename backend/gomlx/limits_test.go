package gomlx

import (
	"slices"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"

	"github.com/heed/heed/internal/testing/testkit"
)

func selfAttention(g *graph, scale float64, dims ...int) compute.Value {
	x, config := g.input(dims...), &compute.ScaledDotProductAttentionConfig{Scale: scale}
	out, _, err := g.FusedScaledDotProductAttention(x, x, x, compute.AttentionAxesLayoutBHSD, config)
	return must(out, err)
}

func TestWhatHeedCannotDoStaysWithTheStockBackend(t *testing.T) {
	for name, build := range map[string]func(*graph) compute.Value{
		"a scale that rounds to zero": func(g *graph) compute.Value { return selfAttention(g, 1e-60, 1, 1, 4, 8) },
		"an epsilon beyond float32": func(g *graph) compute.Value {
			return must(g.FusedLayerNorm(g.input(2, 8), nil, nil, compute.FusedLayerNormConfig{Epsilon: 1e60}))
		},
		"sums in float64": func(g *graph) compute.Value {
			config := compute.DotGeneralConfig{AccumulatorDType: dtypes.Float64, OutputDType: dtypes.Float32}
			return must(g.DotGeneral(g.input(2, 8), []int{1}, nil, g.input(8, 3), []int{0}, nil, config))
		},
		"too many pairs to rotate": func(g *graph) compute.Value {
			const pairs = 32769
			return must(g.FusedRoPE(g.input(1, 2*pairs), g.input(1, pairs), g.input(1, pairs), compute.FusedRoPEConfig{}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			if ran := compare(t, 0, func(g *graph) values { return values{build(g)} }); !slices.Equal(ran, []string{pieceLabel}) {
				t.Errorf("the steps are %v", ran)
			}
		})
	}
}

func TestKernelsKeepToTheThreadLimit(t *testing.T) {
	for kernel, build := range map[string]func(*graph) compute.Value{
		"Scores": func(g *graph) compute.Value { return selfAttention(g, 0, 1, 4, 256, 64) },
		"MultiplyPanels": func(g *graph) compute.Value {
			return must(g.FusedDense(g.input(128, 256), g.operand(256, 256), nil, compute.DenseConfig{}))
		},
		"RowExp": func(g *graph) compute.Value { return must(g.FusedSoftmax(g.input(64, 4096), 1)) },
		"Moments": func(g *graph) compute.Value {
			return must(g.FusedLayerNorm(g.input(512, 512), nil, nil, compute.FusedLayerNormConfig{Epsilon: 1e-3}))
		},
	} {
		t.Run(kernel, func(t *testing.T) {
			g := newGraph(open(t, "heed:parallelism=0"), 1)
			e := g.compile(t, build(g))
			testkit.OneThread(t, kernel, func() { must(e.Execute(g.inputs, nil, 0)) })
		})
	}
}
