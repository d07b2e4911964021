package gomlx

import (
	"math"
	"slices"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"

	"github.com/heed/heed/internal/testing/testkit"
)

func (g *graph) onCodes(x, weights, scale, zeroPoint compute.Value) compute.Value {
	outputs := g.shape(weights).Dim(1)
	return must(g.FusedQuantizedDense(x, weights, g.optional(outputs), compute.FusedQuantizedDenseConfig{
		WeightQuantization: &compute.Quantization{Scheme: compute.QuantLinear, Scale: g.weights(0.002, [][]int{nil, {outputs}}[g.IntN(2)]...)},
		XQuantization:      &compute.Quantization{Scheme: compute.QuantLinear, Scale: scale, ZeroPoint: zeroPoint},
		Activation:         compute.ActivationConfig{Type: []compute.ActivationType{compute.ActivationNone, compute.ActivationLeakyRelu}[g.IntN(2)]},
	}))
}

func (g *graph) codeWeights(inputs, outputs int) compute.Value {
	return must(g.Constant(randomCodes[int8](g, inputs*outputs, 256), inputs, outputs))
}

func codesLayer[T int8 | uint8](g *graph, constant bool, scale float32) values {
	rows, inputs, outputs, one := fewestRows+g.size(9), g.size(200), g.size(40), slices.Repeat([]int{1}, g.IntN(2))
	weights, zeroPoint := g.codeWeights(inputs, outputs), compute.Value(nil)
	if !constant {
		weights = parameter(g, randomCodes[int8](g, inputs*outputs, 256), inputs, outputs)
	}
	if g.coin() {
		zeroPoint = given(g, randomCodes[T](g, 1, 256), one...)
	}
	return values{g.onCodes(parameter(g, randomCodes[T](g, rows*inputs, 256), rows, inputs), weights, given(g, []float32{scale}, one...), zeroPoint)}
}

func TestQuantizedInputs(t *testing.T) {
	for seed := range testkit.Rounds(120) {
		constant, scale := seed%3 > 0, []float32{0.02, 0.007, -0.01, 0, 1e-40}[seed%5]
		ran := compare(t, seed, func(g *graph) values {
			if g.coin() {
				return codesLayer[int8](g, constant, scale)
			}
			return codesLayer[uint8](g, constant, scale)
		})
		if slices.Contains(ran, "FusedQuantizedDense") != (constant || !stockHasSIMD) {
			t.Fatalf("seed %d runs %v", seed, ran)
		}
	}
}

func TestAHugeScaleIsRefused(t *testing.T) {
	g := newGraph(open(t, "heed"), 0)
	_, err := g.compile(t, codesLayer[int8](g, true, 0x1p121)...).Execute(g.inputs, nil, 0)
	testkit.Refused(t, err, "the Scale is")
}

func TestQuantizedInputsTakeAHalfBias(t *testing.T) {
	for seed := range 16 {
		compare(t, seed, func(g *graph) values {
			const inputs, outputs = 20, 3
			x, weights := parameter(g, randomCodes[uint8](g, fewestRows*inputs, 256), fewestRows, inputs), randomCodes[int8](g, inputs*outputs, 256)
			bias := must(g.ConvertDType(g.operand(outputs), []dtypes.DType{dtypes.Float16, dtypes.BFloat16}[seed%2]))
			return values{must(g.FusedQuantizedDense(x, given(g, weights, inputs, outputs), bias, compute.FusedQuantizedDenseConfig{
				WeightQuantization: &compute.Quantization{Scheme: compute.QuantLinear, Scale: g.number(0.002)},
				XQuantization:      &compute.Quantization{Scheme: compute.QuantLinear, Scale: g.number(0.02)},
			}))}
		})
	}
}

// quantized spells out ONNX's QuantizeLinear.
func (g *graph) quantized(x, scale, zeroPoint compute.Value, highest float32) compute.Value {
	shifted := must(g.Add(must(g.Round(must(g.Div(x, scale)))), zeroPoint))
	return must(g.ConvertDType(must(g.Clamp(g.number(0), shifted, g.number(highest))), dtypes.Uint8))
}

func TestInputsAreQuantizedInTheProduct(t *testing.T) {
	for name, test := range map[string]struct {
		fused bool
		build func(g *graph, x, scale compute.Value) (codes, zeroPoint compute.Value)
	}{
		"a zero point that is computed": {true, func(g *graph, x, scale compute.Value) (compute.Value, compute.Value) {
			zero := must(g.Round(must(g.Clamp(g.number(0), must(g.Neg(must(g.Div(must(g.ReduceMin(x)), scale)))), g.number(255)))))
			return g.quantized(x, scale, zero, 255), must(g.ConvertDType(zero, dtypes.Uint8))
		}},
		"one that is given": {true, func(g *graph, x, scale compute.Value) (compute.Value, compute.Value) {
			zero := parameter(g, []uint8{100})
			return g.quantized(x, scale, must(g.ConvertDType(zero, dtypes.Float32)), 255), zero
		}},
		"one that may not be whole": {false, func(g *graph, x, scale compute.Value) (compute.Value, compute.Value) {
			zero := parameter(g, []float32{100.5})
			return g.quantized(x, scale, zero, 255), must(g.ConvertDType(zero, dtypes.Uint8))
		}},
		"another zero point": {false, func(g *graph, x, scale compute.Value) (compute.Value, compute.Value) {
			return g.quantized(x, scale, must(g.ConvertDType(parameter(g, []uint8{90}), dtypes.Float32)), 255), parameter(g, []uint8{100})
		}},
		"another scale": {false, func(g *graph, x, _ compute.Value) (compute.Value, compute.Value) {
			zero := parameter(g, []uint8{100})
			return g.quantized(x, g.number(0.125), must(g.ConvertDType(zero, dtypes.Float32)), 255), zero
		}},
		"fewer codes": {false, func(g *graph, x, scale compute.Value) (compute.Value, compute.Value) {
			zero := parameter(g, []uint8{100})
			return g.quantized(x, scale, must(g.ConvertDType(zero, dtypes.Float32)), 127), zero
		}},
	} {
		t.Run(name, func(t *testing.T) {
			ran := compare(t, 1, func(g *graph) values {
				scale := parameter(g, []float32{1.0 / 64})
				codes, zeroPoint := test.build(g, g.fromKernel(3, 5, 70), scale)
				return values{g.onCodes(codes, g.codeWeights(70, 9), scale, zeroPoint)}
			})
			if !slices.Contains(ran, "FusedQuantizedDense") || slices.Contains(ran, "Mul") == test.fused { // which decodes the codes
				t.Errorf("the steps are %v", ran)
			}
		})
	}
}

func TestTheRangeOfALargeTensor(t *testing.T) {
	for _, at := range []int{0, 20000, 50000} {
		for _, extreme := range []float32{-9, 9, float32(math.Inf(1))} {
			wantSteps(t, compare(t, 0, func(g *graph) values {
				flat := g.normal(1, 50001)
				flat[at] = extreme
				x := must(g.FusedActivation(parameter(g, flat, 3, 16667), compute.ActivationConfig{}))
				return values{must(g.ReduceMin(x)), must(g.ReduceMax(x))}
			}), "FusedActivation", "ReduceMin", "ReduceMax")
		}
	}
}
