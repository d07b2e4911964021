package gomlx

import (
	"math"
	"slices"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"

	"github.com/heed/heed/internal/testing/testkit"
)

var negativeInfinity = float32(math.Inf(-1))

// TestOperations holds random uses of each operation to the stock result, and checks that heed took them all.
func TestOperations(t *testing.T) {
	for operation, build := range map[string]func(*graph) values{
		"FusedScaledDotProductAttention": randomAttention,
		"FusedDense":                     randomDense,
		"FusedAttentionQKVProjection":    randomProjection,
		"DotGeneral":                     randomDot,
		"FusedSoftmax":                   randomSoftmax,
		"FusedLayerNorm":                 randomNorm,
		"FusedActivation":                randomActivation,
		"FusedRoPE":                      randomRoPE,
		"FusedActivationVJP":             randomActivationGradient,
		"FusedLayerNormVJP":              randomNormGradient,
		"attentionVJP":                   randomAttentionGradient,
		"Add":                            randomBinary(compute.Function.Add),
		"Sub":                            randomBinary(compute.Function.Sub),
		"Mul":                            randomBinary(compute.Function.Mul),
		"Div":                            randomBinary(compute.Function.Div),
		"Max":                            randomBinary(compute.Function.Max),
		"Min":                            randomBinary(compute.Function.Min),
		"DynamicBroadcastInDim":          randomDynamicBroadcast,
		"Neg":                            randomUnary(compute.Function.Neg),
		"Sqrt":                           randomUnary(compute.Function.Sqrt),
		"Rsqrt":                          randomUnary(compute.Function.Rsqrt),
		"Erf":                            randomUnary(compute.Function.Erf),
		"Exp":                            randomUnary(compute.Function.Exp),
		"Tanh":                           randomUnary(compute.Function.Tanh),
		"Logistic":                       randomUnary(compute.Function.Logistic),
		"ReduceSum":                      randomReduction(compute.Function.ReduceSum),
		"ReduceMax":                      randomReduction(compute.Function.ReduceMax),
		"Transpose":                      randomTranspose,
		"BroadcastInDim":                 randomBroadcast,
		"Slice":                          randomSlice,
		"Concatenate":                    randomConcatenation,
	} {
		t.Run(operation, func(t *testing.T) {
			for seed := range testkit.Rounds(300) {
				if ran := compare(t, seed, build); !slices.Contains(ran, operation) {
					t.Fatalf("seed %d: heed did not take it; the steps are %v", seed, ran)
				}
			}
		})
	}
}

// Test16Bits holds each result to the stock one in float32, but for one rounding.
func Test16Bits(t *testing.T) {
	for operation, build := range map[string]func(*graph) values{
		"FusedScaledDotProductAttention": randomAttention,
		"FusedDense":                     denseWith(compute.ActivationNone, compute.ActivationRelu, compute.ActivationGelu),
		"FusedAttentionQKVProjection":    randomProjection,
		"DotGeneral":                     randomDot,
		"FusedSoftmax":                   randomSoftmax,
		"FusedLayerNorm":                 randomNorm,
		"FusedActivation":                randomActivation,
		"FusedRoPE":                      randomRoPE,
	} {
		t.Run(operation, func(t *testing.T) {
			for seed := range testkit.Rounds(100) {
				half, rounding := dtypes.Float16, 0x1p-11
				if seed%2 == 0 && runs(dtypes.BFloat16) {
					half, rounding = dtypes.BFloat16, 0x1p-8
				}
				if ran := compareWithin(t, seed, inHalf(half, build), 1e-4, rounding); !slices.Contains(ran, operation) {
					t.Fatalf("seed %d: heed did not take it; the steps are %v", seed, ran)
				}
			}
		})
	}
}

func inHalf(half dtypes.DType, build func(*graph) values) func(*graph) values {
	return func(g *graph) (widened values) {
		g.half = half
		for _, output := range build(g) {
			widened = append(widened, must(g.ConvertDType(output, dtypes.Float32)))
		}
		return widened
	}
}

func TestLarge16BitWeightsAreWidenedInParts(t *testing.T) {
	for seed := range 8 {
		compareWithin(t, seed, inHalf(dtypes.Float16, func(g *graph) values {
			weights := given(g, g.normal(0.05, 500, 500), 500, 500)
			return values{must(g.FusedDense(g.operand(3, 500), weights, nil, compute.DenseConfig{WeightLayout: compute.DenseLayout(seed % 2)}))}
		}), 1e-4, 0x1p-11)
	}
}

func randomAttention(g *graph) values {
	q, k, v, layout, config := attentionOperands(g)
	out, _, err := g.FusedScaledDotProductAttention(q, k, v, layout, config)
	return values{must(out, err)}
}

func attentionOperands(g *graph) (q, k, v compute.Value, _ compute.AttentionAxesLayout, _ *compute.ScaledDotProductAttentionConfig) {
	batch, kvHeads, queries, keys, dim := g.size(3), g.size(3), g.size(40), g.size(70), g.size(40)
	heads, layout := kvHeads*g.size(3), compute.AttentionAxesLayout(g.IntN(2))
	inLayout := func(d ...int) []int {
		if layout == compute.AttentionAxesLayoutBSHD {
			d[1], d[2] = d[2], d[1]
		}
		return d
	}
	scoreDims := func() []int {
		d := append(g.orOnes(batch, heads, queries), keys)
		return [][]int{d[2:], {d[0], d[2], d[3]}, inLayout(slices.Clone(d)...)}[g.IntN(3)]
	}
	// visible hides a third of the keys, and all of them in some rows.
	visible := func(dims []int) []bool {
		flat := make([]bool, product(dims))
		for row := range slices.Chunk(flat, keys) {
			for i := range len(row) * min(g.IntN(5), 1) {
				row[i] = g.IntN(3) > 0
			}
		}
		return flat
	}
	additive := func(dims []int) compute.Value {
		flat := g.normal(1, dims...)
		for i, seen := range visible(dims) {
			if !seen {
				flat[i] = negativeInfinity
			}
		}
		return given(g, flat, dims...)
	}
	lengths := func(most int) compute.Value {
		flat := make([]int32, batch)
		for i := range flat {
			flat[i] = int32(g.IntN(most+4) - 1)
		}
		return given(g, flat, batch)
	}

	config := &compute.ScaledDotProductAttentionConfig{Causal: g.coin(), Scale: []float64{0, 0.3, -0.2}[g.IntN(3)]}
	switch dims := scoreDims(); g.IntN(3) {
	case 0:
		config.Mask = given(g, visible(dims), dims...)
	case 1:
		config.Mask = additive(dims)
	}
	if g.coin() {
		config.Bias = additive(scoreDims())
	}
	if g.IntN(3) == 0 {
		config.QuerySeqLen, config.KeyValueSeqLen = lengths(queries), lengths(keys)
	}
	if g.IntN(10) == 0 {
		config = nil
	}
	kv := inLayout(batch, kvHeads, keys, dim)
	return g.operand(inLayout(batch, heads, queries, dim)...), g.operand(kv...), g.operand(kv...), layout, config
}

var randomDense = denseWith(slices.DeleteFunc(slices.Clone(compute.ActivationTypeValues()), func(a compute.ActivationType) bool { return a == compute.ActivationSwiGLU })...)

func denseWith(activations ...compute.ActivationType) func(*graph) values {
	return func(g *graph) values { return values{must(g.FusedDense(denseOperands(g, activations)))} }
}

func denseOperands(g *graph, activations []compute.ActivationType) (x, weight, bias compute.Value, config compute.DenseConfig) {
	inputs, outputs := g.size(50), g.dims(g.size(2), 20)
	config.WeightLayout, config.Activation.Type = compute.DenseLayout(g.IntN(2)), activations[g.IntN(len(activations))]
	weights := append([]int{inputs}, outputs...)
	if config.WeightLayout == compute.DenseLayoutOutputsInput {
		weights = append(weights[1:], inputs)
	}
	return g.operand(append(g.dims(g.IntN(3), 7), inputs)...), g.operand(weights...), g.optional(outputs...), config
}

func randomProjection(g *graph) values {
	inputs, query, keyValue := g.size(50), g.size(40), g.size(40)
	q, k, v, err := g.FusedAttentionQKVProjection(g.operand(g.size(20), inputs), g.operand(inputs, query+2*keyValue),
		g.optional(query), g.optional(keyValue), g.optional(keyValue), query, keyValue)
	return must(values{q, k, v}, err)[g.IntN(3):]
}

func randomDot(g *graph) values {
	batch, contracting := g.dims(g.IntN(3), 3), g.dims(g.size(2), 7)
	side := func(free int) (x compute.Value, contractingAxes, batchAxes []int) {
		sizes := slices.Concat(batch, contracting, g.dims(free, 7))
		places := [][]int{g.Perm(len(sizes)), otherAxes(nil, len(sizes))}[g.IntN(2)]
		dims := make([]int, len(sizes))
		for i, place := range places {
			dims[place] = sizes[i]
		}
		return g.operand(dims...), places[len(batch):][:len(contracting)], places[:len(batch)]
	}
	free := g.IntN(3)
	a, aContracting, aBatch := side(free)
	b, bContracting, bBatch := side(max(g.IntN(3), 1-free))
	return values{must(g.DotGeneral(a, aContracting, aBatch, b, bContracting, bBatch, compute.DotGeneralConfig{}))}
}

func randomSoftmax(g *graph) values {
	dims := g.dims(g.size(3), 20)
	x := g.normal(5, dims...)
	for i := range x {
		if g.IntN(3) == 0 { // which hides all of some short rows
			x[i] = negativeInfinity
		}
	}
	return values{must(g.FusedSoftmax(given(g, x, dims...), g.IntN(len(dims))))}
}

func randomNorm(g *graph) values { return values{must(g.FusedLayerNorm(normOperands(g)))} }

func normOperands(g *graph) (x, gamma, beta compute.Value, _ compute.FusedLayerNormConfig) {
	dims := g.dims(g.size(3), 20)
	config := compute.FusedLayerNormConfig{Epsilon: []float64{1e-3, 0.5}[g.IntN(2)], RMSNorm: g.coin()}
	axes := g.Perm(len(dims))[:g.size(len(dims))]
	slices.Sort(axes)
	if config.RMSNorm {
		axes, config.GammaOffset = otherAxes(nil, len(dims))[len(dims)-len(axes):], float64(g.IntN(2))
	}
	var normed []int
	for _, axis := range axes {
		normed, config.Axes = append(normed, dims[axis]), append(config.Axes, axis-len(dims)*g.IntN(2))
	}
	if g.IntN(4) == 0 {
		normed, config.Axes = dims[len(dims)-1:], nil
	}
	if !config.RMSNorm {
		beta = g.optional(normed...)
	}
	return g.operand(dims...), g.optional(normed...), beta, config
}

func randomActivation(g *graph) values { return values{must(g.FusedActivation(activationOperands(g)))} }

func activationOperands(g *graph) (compute.Value, compute.ActivationConfig) {
	types := []compute.ActivationType{
		compute.ActivationNone, compute.ActivationRelu, compute.ActivationSigmoid, compute.ActivationSilu,
		compute.ActivationTanh, compute.ActivationGelu, compute.ActivationGeluApproximate, compute.ActivationSwiGLU,
	}
	dims := append(g.dims(g.IntN(3), 9), 2*g.size(30))
	x := given(g, g.normal(4, dims...), dims...)
	return x, compute.ActivationConfig{Type: types[g.IntN(len(types))]}
}

func randomRoPE(g *graph) values {
	rows, pairs := g.dims(g.size(4), 5), g.size(20)
	seqAxis := g.IntN(len(rows))
	config := compute.FusedRoPEConfig{
		SeqAxis: seqAxis - (len(rows)+1)*g.IntN(2), Interleaved: g.coin(), Inverse: g.coin(), DimStart: g.IntN(2) * g.IntN(6),
	}
	x := g.operand(append(rows, config.DimStart+2*pairs+g.IntN(2)*g.IntN(6))...)
	table := append(g.orOnes([][]int{{rows[seqAxis]}, rows[:seqAxis+1], rows}[g.IntN(3)]...), pairs)
	return values{must(g.FusedRoPE(x, g.operand(table...), g.operand(table...), config))}
}

// tanh is a kernel that takes any shape.
func tanh(f compute.Function, x compute.Value) compute.Value {
	return must(f.FusedActivation(x, compute.ActivationConfig{Type: compute.ActivationTanh}))
}
