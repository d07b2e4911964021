package peers

import (
	"fmt"
	"math"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/dtypes/float16"
	"github.com/gomlx/compute/gobackend"
	"github.com/gomlx/compute/shapes"

	"github.com/heed/heed/bench/workload"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/tensor"
)

func gomlx(t testing.TB, p *workload.Problem) *formulation {
	backend := must(gobackend.New(""))
	t.Cleanup(backend.Finalize)
	g := &graph{Function: backend.Builder("workload").Main(), backend: backend}
	testkit.Must(t, g.Return([]compute.Value{g.build(p.Operands)}, nil))
	executable := must(g.Builder().Compile())
	var outputs []compute.Buffer
	return &formulation{
		call:    func() { outputs = must(executable.Execute(g.inputs, nil, 0)) },
		collect: func() { testkit.Must(t, outputs[0].ToFlatData(p.Out)) },
	}
}

// A graph is a main function and its inputs. Weights and masks are constants, which the backend may pack.
type graph struct {
	compute.Function
	backend compute.Backend
	inputs  []compute.Buffer
}

func (g *graph) input(data []float32, dims ...int) compute.Value {
	return g.parameter(data, shapes.Make(dtypes.Float32, dims...))
}

func (g *graph) halfInput(data []float32, dims ...int) compute.Value {
	half := make([]float16.Float16, len(data))
	for i, v := range data {
		half[i] = float16.From(v)
	}
	return g.parameter(half, shapes.Make(dtypes.Float16, dims...))
}

func (g *graph) parameter(flat any, shape shapes.Shape) compute.Value {
	g.inputs = append(g.inputs, must(g.backend.BufferFromFlatData(0, flat, shape)))
	return must(g.Parameter(fmt.Sprint("input", len(g.inputs)), shape, nil))
}

func (g *graph) matrix(m matrix) compute.Value { return g.input(m.Data, m.Rows, m.Cols) }
func (g *graph) vector(weights []float32) compute.Value {
	return must(g.Constant(weights, len(weights)))
}

func (g *graph) build(operands any) compute.Value {
	switch in := operands.(type) {
	case workload.Attention:
		return g.attention(in)
	case workload.Softmax:
		return must(g.FusedSoftmax(g.matrix(in.X), 1))
	case workload.GELU:
		return must(g.FusedActivation(g.matrix(in.X), compute.ActivationConfig{Type: compute.ActivationGelu}))
	case workload.LayerNorm:
		config := compute.FusedLayerNormConfig{Epsilon: float64(in.Epsilon)}
		return must(g.FusedLayerNorm(g.matrix(in.X), g.vector(in.Weight), g.vector(in.Bias), config))
	case workload.Linear:
		weights := must(g.Constant(transposed(in.W).Data, in.W.Cols, in.W.Rows))
		return must(g.FusedDense(g.matrix(in.X), weights, g.vector(in.Bias), compute.DenseConfig{}))
	case workload.Rotary:
		tokens, pairs := in.X.Tokens, in.X.Dim/2
		var sin, cos []float32
		for token := range tokens {
			sin, cos = append(sin, in.SinCos.Row(token)[:pairs]...), append(cos, in.SinCos.Row(token)[pairs:]...)
		}
		x := g.input(in.X.Data, tokens, in.X.Heads, in.X.Dim)
		return must(g.FusedRoPE(x, g.input(cos, tokens, pairs), g.input(sin, tokens, pairs), compute.FusedRoPEConfig{}))
	case workload.LocalMax:
		padding := [][2]int{{in.Window / 2, in.Window / 2}, {0, 0}}
		return must(g.ReduceWindow(g.matrix(in.X), compute.ReduceOpMax, []int{in.Window, 1}, []int{1, 1}, nil, nil, padding))
	case workload.SegmentMax:
		x := g.input(in.X.Data, in.X.Rows/in.Length, in.Length, in.X.Cols)
		return must(g.BroadcastInDim(must(g.ReduceMax(x, 1)), must(g.Shape(x)), []int{0, 2}))
	}
	panic(fmt.Sprintf("no graph for %T", operands))
}

func (g *graph) attention(a workload.Attention) compute.Value {
	input := g.input
	if a.Float16 { // the fused operation wants the queries in the same type
		input = g.halfInput
	}
	start, firstEnd := a.Visible(0)
	lastStart, end := a.Visible(a.Q.Tokens - 1)
	keys := func(v tensor.View[float32]) compute.Value { // without those that no query sees
		return input(testkit.Flat(v.SliceTokens(start, end)), 1, v.Heads, end-start, v.Dim)
	}

	var config compute.ScaledDotProductAttentionConfig
	switch {
	case lastStart == start && firstEnd == end:
	case lastStart == start && firstEnd == start+1: // its causal mask starts at the top left
		config.Causal = true
	default:
		mask := make([]bool, 0, a.Q.Tokens*(end-start))
		for query := range a.Q.Tokens {
			from, to := a.Visible(query)
			for key := start; key < end; key++ {
				mask = append(mask, from <= key && key < to)
			}
		}
		config.Mask = must(g.Constant(mask, a.Q.Tokens, end-start))
	}

	q := input(a.Q.Data, 1, a.Q.Heads, a.Q.Tokens, a.Q.Dim)
	if a.Relative.Distances.Data != nil {
		config.Bias = g.positionScores(q, a)
		q = must(g.Add(q, must(g.Constant(a.Relative.ContentBias, 1, a.Q.Heads, 1, a.Q.Dim))))
	}
	out, _, err := g.FusedScaledDotProductAttention(q, keys(a.K), keys(a.V), compute.AttentionAxesLayoutBHSD, &config)
	return must(g.ConvertDType(must(out, err), dtypes.Float32))
}

// positionScores returns Transformer-XL's (q + v)·r, scaled, and shifted from distances to keys.
func (g *graph) positionScores(q compute.Value, a workload.Attention) compute.Value {
	heads, queries, keys, dim := a.Q.Heads, a.Q.Tokens, a.K.Tokens, a.Q.Dim
	q = must(g.Add(q, must(g.Constant(a.Relative.PositionBias, 1, heads, 1, dim))))
	q = must(g.Mul(q, must(g.Constant([]float32{float32(1 / math.Sqrt(float64(dim)))}))))
	distances := g.input(a.Relative.Distances.Data, 1, heads, keys, dim)
	scores := must(g.DotGeneral(q, []int{3}, []int{0, 1}, distances, []int{3}, []int{0, 1}, compute.DotGeneralConfig{}))

	// Rows that are one longer, read at the old length, each move one place further.
	scores = must(g.Concatenate(3, scores, must(g.Constant(make([]float32, heads*queries), 1, heads, queries, 1))))
	scores = must(g.Reshape(scores, heads, queries*(keys+1)))
	scores = must(g.Slice(scores, []int{0, queries - 1}, []int{heads, queries - 1 + queries*keys}, []int{1, 1}))
	return must(g.Reshape(scores, 1, heads, queries, keys))
}
