package gomlx

import (
	"encoding/binary"
	"maps"
	"slices"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/tensor"
)

func randomCodes[T int8 | uint8](g *graph, n, levels int) []T {
	codes := make([]T, n)
	for i := range codes {
		codes[i] = T(g.IntN(levels))
	}
	return codes
}

// ggmlWeights returns random blocks with small scales.
func ggmlWeights(g *graph, format compute.GGMLQuantType, outputs, inputs int) compute.Value {
	rowBytes := inputs / format.ValuesPerBlock() * format.BytesPerBlock()
	blocks := randomCodes[uint8](g, outputs*rowBytes, 256)
	for block := range slices.Chunk(blocks, format.BytesPerBlock()) {
		scales := block[:4]
		if format == compute.GGMLQ6_K {
			scales = block[len(block)-4:]
		}
		for scale := range slices.Chunk(scales, 2) {
			binary.LittleEndian.PutUint16(scale, uint16(tensor.ToFloat16(g.Float32()/float32(16*format.ValuesPerBlock()))))
		}
	}
	return must(g.Constant(blocks, outputs, rowBytes))
}

// quantizedOperands returns a layer with a random scheme. Rounding x to 8 bits changes nothing.
func quantizedOperands(g *graph) (x, weight, bias compute.Value, config compute.FusedQuantizedDenseConfig) {
	rows, inputs, outputs := g.size(9), []int{32, 96, g.size(70)}[g.IntN(3)], g.size(40)
	q := &compute.Quantization{Scheme: compute.QuantLinear}
	config = compute.FusedQuantizedDenseConfig{WeightQuantization: q, WeightLayout: compute.DenseLayout(g.IntN(2))}
	config.Activation.Type = []compute.ActivationType{compute.ActivationNone, compute.ActivationRelu, compute.ActivationLeakyRelu}[g.IntN(3)]
	_, ours := g.backend.(*backend)
	config.QuantizedMatmul = g.coin() && ours && !stockHasSIMD

	if g.IntN(3) == 0 {
		known := append(slices.Sorted(maps.Keys(formats)), compute.GGMLIQ4NL)
		q.Scheme, q.GGMLType, config.WeightLayout = compute.QuantGGML, known[g.IntN(len(known))], compute.DenseLayoutOutputsInput
		inputs = q.GGMLType.ValuesPerBlock() * g.size(2)
		weight = ggmlWeights(g, q.GGMLType, outputs, inputs)
	} else {
		dims := []int{inputs, outputs}
		if config.WeightLayout == compute.DenseLayoutOutputsInput {
			slices.Reverse(dims)
		}
		scales := [][]int{nil, {1}, {outputs}, slices.Clone(dims)}[g.IntN(4)]
		if len(scales) == 2 {
			q.BlockAxis = g.IntN(2)
			q.BlockSize = []int{g.size(dims[q.BlockAxis]), dims[q.BlockAxis]}[g.IntN(2)]
			scales[q.BlockAxis] = (dims[q.BlockAxis] + q.BlockSize - 1) / q.BlockSize
		}
		q.Scale = must(g.Constant(g.normal(0.01, scales...), scales...))
		switch kind := g.IntN(7); {
		case kind == 0:
			q.Scheme, weight = compute.QuantNF4, must(g.Constant(randomCodes[uint8](g, inputs*outputs, 16), dims...))
		case kind == 1:
			weight = must(g.Constant(randomCodes[uint8](g, inputs*outputs, 256), dims...))
			q.ZeroPoint = must(g.Constant(randomCodes[uint8](g, product(scales), 256), scales...))
		case kind == 2 && dims[1]%2 == 0:
			nibbles := must(g.Constant(randomCodes[uint8](g, inputs*outputs/2, 256), dims[0], dims[1]/2))
			weight = must(g.Reshape(must(g.Bitcast(nibbles, dtypes.Int4)), dims...))
		case kind == 3 && !stockHasSIMD:
			rows += fewestRows
			weight = parameter(g, randomCodes[int8](g, inputs*outputs, 256), dims...)
		default:
			weight = must(g.Constant(randomCodes[int8](g, inputs*outputs, 256), dims...))
		}
	}

	flat := make([]float32, rows*inputs)
	for i := range flat {
		if flat[i] = float32(g.IntN(255)-127) / 128; i%inputs%32 == 0 {
			flat[i] = 127.0 / 128
		}
	}
	return given(g, flat, rows, inputs), weight, g.optional(outputs), config
}

func TestQuantizedDense(t *testing.T) {
	for seed := range testkit.Rounds(600) {
		ran := compare(t, seed, func(g *graph) values { return values{must(g.FusedQuantizedDense(quantizedOperands(g)))} })
		if !slices.Contains(ran, "FusedQuantizedDense") {
			t.Fatalf("seed %d: heed did not take it; the steps are %v", seed, ran)
		}
	}
}

func TestQuantizedDenseGradients(t *testing.T) {
	for seed := range testkit.Rounds(300) {
		ran := compare(t, seed, func(g *graph) values {
			x, weight, bias, config := quantizedOperands(g)
			y := g.input(g.shape(must(g.FusedQuantizedDense(x, weight, bias, config))).Dimensions...)
			dx, dbias, err := g.FusedQuantizedDenseVJP(nil, weight, bias, y, g.gradientOf(y), config)
			return must(present(dx, dbias), err)
		})
		if !slices.Contains(ran, "DotGeneral") {
			t.Fatalf("seed %d: heed did not take it; the steps are %v", seed, ran)
		}
	}
}

// int8Layer has constant weights and a scale for each output.
func int8Layer(g *graph, x compute.Value, outputs int, mayRound bool) compute.Value {
	inputs := g.shape(x).Dim(-1)
	weights, scale := must(g.Constant(randomCodes[int8](g, inputs*outputs, 256), inputs, outputs)), g.weights(0.0005, outputs)
	return must(g.FusedQuantizedDense(x, weights, g.weights(0.03, outputs), compute.FusedQuantizedDenseConfig{
		WeightQuantization: &compute.Quantization{Scheme: compute.QuantLinear, Scale: scale}, QuantizedMatmul: mayRound,
	}))
}

func TestInputsAreRoundedOnlyOnRequest(t *testing.T) {
	results := map[bool][]float32{}
	for _, mayRound := range []bool{false, true} {
		g := newGraph(open(t, "heed"), 1)
		results[mayRound] = floats(must(g.compile(t, int8Layer(g, g.input(4, 64), 8, mayRound)).Execute(g.inputs, nil, 0))[0])
	}
	if testkit.Close(t, "with rounding", results[true], results[false], 0.02, 0); slices.Equal(results[true], results[false]) {
		t.Error("QuantizedMatmul changed nothing")
	}
	compareWithin(t, 1, func(g *graph) values { return values{int8Layer(g, g.input(4, 64), 8, false)} }, 1e-6, 1e-6)
}

func TestQuantizedLayersThatStayWithTheStockBackend(t *testing.T) {
	for name, build := range map[string]func(*graph) compute.Value{
		"too large to expand": func(g *graph) compute.Value { return int8Layer(g, g.input(1, 2048), mostExpanded/2048+1, false) },
		"few rows, and weights that change": func(g *graph) compute.Value {
			q := &compute.Quantization{Scheme: compute.QuantLinear, Scale: g.number(0.01)}
			weights := parameter(g, randomCodes[int8](g, 64, 256), 8, 8)
			return must(g.FusedQuantizedDense(g.input(1, 8), weights, nil, compute.FusedQuantizedDenseConfig{WeightQuantization: q}))
		},
		"inputs with a scale for each": func(g *graph) compute.Value {
			q := &compute.Quantization{Scheme: compute.QuantLinear, Scale: g.number(0.01)}
			x, weights := must(g.ConvertDType(g.input(1, 8), dtypes.Int8)), must(g.Constant(randomCodes[int8](g, 64, 256), 8, 8))
			each := &compute.Quantization{Scheme: compute.QuantLinear, Scale: must(g.Constant(slices.Repeat([]float32{0.01}, 8), 8))}
			return must(g.FusedQuantizedDense(x, weights, nil, compute.FusedQuantizedDenseConfig{WeightQuantization: q, XQuantization: each}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantSteps(t, compare(t, 0, func(g *graph) values { return values{build(g)} }), pieceLabel)
		})
	}
}
