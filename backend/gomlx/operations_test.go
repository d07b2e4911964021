package gomlx

import (
	"math"
	"slices"
	"testing"

	"github.com/gomlx/compute"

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
		"Add":                            randomGlue(compute.Function.Add, 1),
		"Mul":                            randomGlue(compute.Function.Mul, 0),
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

func randomAttention(g *graph) values {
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
	out, _, err := g.FusedScaledDotProductAttention(g.operand(inLayout(batch, heads, queries, dim)...), g.operand(kv...), g.operand(kv...), layout, config)
	return values{must(out, err)}
}

func randomDense(g *graph) values {
	inputs, outputs := g.size(50), g.dims(g.size(2), 20)
	config := compute.DenseConfig{WeightLayout: compute.DenseLayout(g.IntN(2))}
	if config.Activation.Type = compute.ActivationType(g.IntN(13)); config.Activation.Type == compute.ActivationSwiGLU {
		config.Activation.Type = compute.ActivationNone
	}
	weights := append([]int{inputs}, outputs...)
	if config.WeightLayout == compute.DenseLayoutOutputsInput {
		weights = append(weights[1:], inputs)
	}
	x := g.operand(append(g.dims(g.IntN(3), 7), inputs)...)
	return values{must(g.FusedDense(x, g.operand(weights...), g.optional(outputs...), config))}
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

func randomNorm(g *graph) values {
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
	var beta compute.Value
	if !config.RMSNorm {
		beta = g.optional(normed...)
	}
	return values{must(g.FusedLayerNorm(g.operand(dims...), g.optional(normed...), beta, config))}
}

func randomActivation(g *graph) values {
	types := []compute.ActivationType{
		compute.ActivationNone, compute.ActivationRelu, compute.ActivationSigmoid, compute.ActivationSilu,
		compute.ActivationTanh, compute.ActivationGelu, compute.ActivationGeluApproximate, compute.ActivationSwiGLU,
	}
	dims := append(g.dims(g.IntN(3), 9), 2*g.size(30))
	x := given(g, g.normal(4, dims...), dims...)
	return values{must(g.FusedActivation(x, compute.ActivationConfig{Type: types[g.IntN(len(types))]}))}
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

// randomGlue feeds a kernel with op of a tensor and another whose last axes, at least so many, are whole.
func randomGlue(op func(compute.Function, compute.Value, compute.Value) (compute.Value, error), whole int) func(*graph) values {
	return func(g *graph) values {
		dims := append(g.dims(g.IntN(3), 6), 1+g.size(30))
		repeated := g.IntN(len(dims) + 1 - whole)
		other := append(slices.Repeat([]int{1}, repeated), dims[repeated:]...)
		if repeated == len(dims) {
			other = nil
		}
		x, y := g.input(dims...), g.operand(other...)
		if g.coin() {
			x, y = y, x
		}
		return values{tanh(g, must(op(g.Function, x, y)))}
	}
}

// tanh is a kernel that takes any shape.
func tanh(f compute.Function, x compute.Value) compute.Value {
	return must(f.FusedActivation(x, compute.ActivationConfig{Type: compute.ActivationTanh}))
}
