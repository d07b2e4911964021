package gomlx

import (
	"math"
	"slices"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
)

func TestLayersTakeOverWhatFollows(t *testing.T) {
	gelu := func(g *graph, x compute.Value) compute.Value {
		return must(g.FusedActivation(x, compute.ActivationConfig{Type: compute.ActivationGelu}))
	}
	bias := func(g *graph, x compute.Value) compute.Value { return must(g.Add(x, g.like(x, g.operand(6), 1))) }
	residual := func(g *graph, x compute.Value) compute.Value { return must(g.Add(g.input(6, 6), x)) }
	for name, test := range map[string]struct {
		after func(g *graph, y compute.Value) values
		left  []string
	}{
		"all three":         {func(g *graph, y compute.Value) values { return values{residual(g, gelu(g, bias(g, y)))} }, nil},
		"two activations":   {func(g *graph, y compute.Value) values { return values{gelu(g, gelu(g, y))} }, []string{"FusedActivation"}},
		"two residuals":     {func(g *graph, y compute.Value) values { return values{residual(g, residual(g, y))} }, []string{"Add"}},
		"two biases":        {func(g *graph, y compute.Value) values { return values{bias(g, bias(g, y))} }, []string{"Add"}},
		"a late bias":       {func(g *graph, y compute.Value) values { return values{bias(g, gelu(g, y))} }, []string{"Add"}},
		"an early sum":      {func(g *graph, y compute.Value) values { return values{gelu(g, residual(g, y))} }, []string{"FusedActivation"}},
		"a column":          {func(g *graph, y compute.Value) values { return values{must(g.Add(y, g.input(6, 1)))} }, []string{"Add"}},
		"a difference":      {func(g *graph, y compute.Value) values { return values{must(g.Sub(y, g.input(6, 6)))} }, []string{"Sub"}},
		"a second reader":   {func(g *graph, y compute.Value) values { return values{gelu(g, y), y} }, []string{"FusedActivation"}},
		"a sum with itself": {func(g *graph, y compute.Value) values { return values{must(g.Add(y, y))} }, []string{"Add"}},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range 6 {
				wantSteps(t, compare(t, seed, func(g *graph) values {
					return test.after(g, must(g.FusedDense(g.input(6, 5), g.operand(5, 6), nil, compute.DenseConfig{})))
				}), append([]string{"FusedDense"}, test.left...)...)
			}
		})
	}
}

// spellAttention builds attention from plain operations, in the ways that exporters do. It also returns the weights.
func spellAttention(g *graph, hidden float32) (out, weights compute.Value) {
	batch, heads, tokens, dim := g.size(3), 1+g.size(3), 1+g.size(20), 1+g.size(20)
	width, joined, merged := heads*dim, g.coin(), g.IntN(3) == 0
	all := g.fromKernel(batch, tokens, 3*width)
	part := func(i int, order ...int) compute.Value {
		x := must(g.Slice(all, []int{0, 0, i * width}, []int{batch, tokens, (i + 1) * width}, []int{1, 1, 1}))
		if !joined {
			x = g.fromKernel(batch, tokens, width)
		}
		if x = must(g.Transpose(must(g.Reshape(x, batch, tokens, heads, dim)), order...)); merged {
			return must(g.Reshape(x, append([]int{batch * heads}, g.shape(x).Dimensions[2:]...)...))
		}
		return x
	}
	q, k, v := part(0, 0, 2, 1, 3), part(1, 0, 2, 1, 3), part(2, 0, 2, 1, 3)
	last := g.shape(q).Rank() - 1
	leading, summed := otherAxes(nil, last-1), last
	if g.coin() {
		k, summed = must(g.Transpose(k, append(slices.Clone(leading), last, last-1)...)), last-1
	}
	scores := must(g.DotGeneral(q, []int{last}, leading, k, []int{summed}, leading, compute.DotGeneralConfig{}))
	dims := g.shape(scores).Dimensions
	switch g.IntN(3) {
	case 0:
		scores = must(g.Div(scores, g.number(3)))
	case 1:
		scores = must(g.Mul(scores, g.like(scores, must(g.Sqrt(g.number(0.1))))))
	}
	if biasDims := append(g.orOnes(dims[:last]...), tokens); g.coin() {
		bias := g.normal(1, biasDims...)
		for i := range bias {
			if i < tokens || g.IntN(4) == 0 { // so that the first query sees no key
				bias[i] = hidden
			}
		}
		scores = must(g.Add(scores, given(g, bias, biasDims...)))
	}
	weights = must(g.Reshape(must(g.FusedSoftmax(must(g.Reshape(scores, product(dims[:last]), tokens)), 1)), dims...))
	out = must(g.DotGeneral(weights, []int{last}, leading, v, []int{last - 1}, leading, compute.DotGeneralConfig{}))
	return must(g.Transpose(must(g.Reshape(out, batch, heads, tokens, dim)), [][]int{{0, 2, 1, 3}, {2, 0, 1, 3}, {0, 1, 3, 2}}[g.IntN(3)]...)), weights
}

func TestSpelledAttentionIsFused(t *testing.T) {
	inPlace := 0
	for seed := range testkit.Rounds(200) {
		hidden := []float32{-30, -math.MaxFloat32, float32(math.Inf(-1))}[seed%3]
		ran := compare(t, seed, func(g *graph) values { out, _ := spellAttention(g, hidden); return values{out} })
		if !slices.Contains(ran, "FusedScaledDotProductAttention") || slices.Contains(ran, "DotGeneral") {
			t.Fatalf("seed %d runs %v", seed, ran)
		}
		if !slices.Contains(ran, "Transpose") && !slices.Contains(ran, "Slice") {
			inPlace++
		}
	}
	if inPlace < testkit.Rounds(200)/4 {
		t.Errorf("only %d graphs ran without a copy", inPlace)
	}
}

func TestAttentionWhoseWeightsAreReadIsNotFused(t *testing.T) {
	for seed := range 20 {
		ran := compare(t, seed, func(g *graph) values { out, weights := spellAttention(g, -30); return values{out, weights} })
		if slices.Contains(ran, "FusedScaledDotProductAttention") {
			t.Fatalf("seed %d runs %v", seed, ran)
		}
	}
}

func TestBFloat16LayersMultiplyInThatFormat(t *testing.T) {
	for weight, want := range map[float32]kernels.Format{1: kernels.BF16, float32(math.Inf(1)): 0} {
		g := newGraph(open(t, "heed"), 0)
		half := func(v compute.Value) compute.Value { return must(g.ConvertDType(v, dtypes.BFloat16)) }
		y := must(g.FusedDense(half(parameter(g, []float32{2, 3}, 1, 2)), half(must(g.Constant([]float32{weight, 4}, 2, 1))), nil, compute.DenseConfig{}))
		e := g.compile(t, must(g.ConvertDType(y, dtypes.Float32))).(*executable)
		testkit.Close(t, "the product", floats(must(e.Execute(g.inputs, nil, 0))[0]), []float32{2*weight + 12}, 0, 0)
		at := slices.IndexFunc(e.start, func(a array) bool { return a.packed != nil })
		if !stockKeepsBFloat16 && e.start[at].packed.bands[0].Format() != want {
			t.Errorf("a weight of %v is packed as %v", weight, e.start[at].packed.bands[0].Format())
		}
	}
}
