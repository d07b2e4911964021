package gomlx

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/dtypes/bfloat16"

	"github.com/heed/heed/internal/testing/testkit"
)

// A model is the size of an encoder like BERT, and of its one sequence.
type model struct{ layers, heads, headDim, tokens int }

func (g *graph) weights(scale float32, dims ...int) compute.Value {
	return must(g.Constant(g.normal(scale, dims...), dims...))
}

func (g *graph) number(x float32) compute.Value { return must(g.Constant([]float32{x})) }

// fused builds the layers from fused operations.
func (m model) fused(g *graph) values {
	layers, heads, headDim, tokens, width := m.layers, m.heads, m.headDim, m.tokens, m.heads*m.headDim
	weights := func(dims ...int) compute.Value { return g.weights(0.03, dims...) }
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

// unfused builds the layers from plain operations, as an imported ONNX graph has them.
func (m model) unfused(g *graph) values {
	width := m.heads * m.headDim
	dot := func(a compute.Value, aAxis int, b compute.Value, bAxis int, batch ...int) compute.Value {
		return must(g.DotGeneral(a, []int{aAxis}, batch, b, []int{bAxis}, batch, compute.DotGeneralConfig{}))
	}
	dense := func(x compute.Value, inputs, outputs int) compute.Value {
		y := dot(x, 1, g.weights(0.03, inputs, outputs), 0)
		return must(g.Add(y, g.like(y, g.weights(0.03, outputs), 1)))
	}
	mean := func(x compute.Value) compute.Value {
		return must(g.Div(must(g.ReduceSum(x, 1)), g.number(float32(width))))
	}
	addAndNorm := func(x, y compute.Value) compute.Value {
		x = must(g.Add(x, y))
		x = must(g.Sub(x, g.like(x, mean(x), 0)))
		spread := must(g.Sqrt(must(g.Add(mean(must(g.Mul(x, x))), g.number(1e-5)))))
		x = must(g.Mul(must(g.Div(x, g.like(x, spread, 0))), g.like(x, g.weights(1, width), 1)))
		return must(g.Add(x, g.like(x, g.weights(0.03, width), 1)))
	}
	gelu := func(x compute.Value) compute.Value {
		share := must(g.Add(must(g.Erf(must(g.Div(x, g.number(math.Sqrt2))))), g.number(1)))
		return must(g.Mul(must(g.Mul(x, share)), g.number(0.5)))
	}

	x := g.input(m.tokens, width)
	mask := parameter(g, append(make([]float32, m.tokens-2), -1e9, -1e9), 1, 1, m.tokens)
	for range m.layers {
		project := func() compute.Value {
			return must(g.Transpose(must(g.Reshape(dense(x, width, width), m.tokens, m.heads, m.headDim)), 1, 0, 2))
		}
		scores := must(g.Div(dot(project(), 2, project(), 2, 0), g.number(float32(math.Sqrt(float64(m.headDim))))))
		scores = must(g.Add(scores, mask))
		scores = must(g.Exp(must(g.Sub(scores, g.like(scores, must(g.ReduceMax(scores, 2)), 0, 1)))))
		scores = must(g.Div(scores, g.like(scores, must(g.ReduceSum(scores, 2)), 0, 1)))
		mixed := must(g.Reshape(must(g.Transpose(dot(scores, 2, project(), 1, 0), 1, 0, 2)), m.tokens, width))
		x = addAndNorm(x, dense(mixed, width, width))
		x = addAndNorm(x, dense(gelu(dense(x, width, 4*width)), 4*width, width))
	}
	return values{x}
}

// training builds a step of gradient descent on the squared error. It returns the loss and the new parameters.
func (m model) training(g *graph) (outputs values) {
	type backward = func(dout compute.Value) compute.Value
	width := m.heads * m.headDim
	variable := func(scale float32, dims ...int) compute.Value { return parameter(g, g.normal(scale, dims...), dims...) }
	update := func(w, gradient compute.Value) {
		outputs = append(outputs, must(g.Sub(w, must(g.Mul(gradient, g.number(0.01))))))
	}
	dense := func(x compute.Value, inputs, outputs int) (compute.Value, backward) {
		w, bias := variable(0.03, inputs, outputs), variable(0.03, outputs)
		y := must(g.FusedDense(x, w, bias, compute.DenseConfig{}))
		return y, func(dout compute.Value) compute.Value {
			dx, dw, dbias, err := g.FusedDenseVJP(x, w, bias, y, dout, compute.DenseConfig{})
			update(w, must(dw, err))
			update(bias, dbias)
			return dx
		}
	}
	// residual normalises x plus a branch of it.
	residual := func(x, branch compute.Value, branchBack backward) (compute.Value, backward) {
		sum, gamma, beta, config := must(g.Add(x, branch)), variable(1, width), variable(0.03, width), compute.FusedLayerNormConfig{Epsilon: 1e-5}
		return must(g.FusedLayerNorm(sum, gamma, beta, config)), func(dout compute.Value) compute.Value {
			dsum, dgamma, dbeta, err := g.FusedLayerNormVJP(sum, dout, gamma, beta, config)
			update(gamma, must(dgamma, err))
			update(beta, dbeta)
			return must(g.Add(dsum, branchBack(dsum)))
		}
	}
	split := func(x compute.Value) compute.Value { return must(g.Reshape(x, 1, m.tokens, m.heads, m.headDim)) }
	join := func(x compute.Value) compute.Value { return must(g.Reshape(x, m.tokens, width)) }
	attention := func(x compute.Value) (compute.Value, backward) {
		q, qBack := dense(x, width, width)
		k, kBack := dense(x, width, width)
		v, vBack := dense(x, width, width)
		mixed, mixedBack := attend(g.Function, split(q), split(k), split(v), compute.AttentionAxesLayoutBSHD, nil)
		y, yBack := dense(join(mixed), width, width)
		return residual(x, y, func(dout compute.Value) compute.Value {
			d := mixedBack(split(yBack(dout)))
			return must(g.Add(must(g.Add(qBack(join(d[0])), kBack(join(d[1])))), vBack(join(d[2]))))
		})
	}
	feedForward := func(x compute.Value) (compute.Value, backward) {
		gelu := compute.ActivationConfig{Type: compute.ActivationGelu}
		wide, wideBack := dense(x, width, 4*width)
		active := must(g.FusedActivation(wide, gelu))
		y, yBack := dense(active, 4*width, width)
		return residual(x, y, func(dout compute.Value) compute.Value {
			return wideBack(must(g.FusedActivationVJP(active, wide, yBack(dout), gelu)))
		})
	}

	x, tape := g.input(m.tokens, width), []backward{}
	for _, block := range slices.Repeat([]func(compute.Value) (compute.Value, backward){attention, feedForward}, m.layers) {
		y, back := block(x)
		x, tape = y, append(tape, back)
	}
	miss := must(g.Sub(x, g.input(m.tokens, width)))
	gradient := must(g.Div(miss, g.number(float32(m.tokens))))
	outputs = values{must(g.ReduceSum(must(g.Mul(miss, gradient))))}
	for _, back := range slices.Backward(tape) {
		gradient = back(gradient)
	}
	return outputs
}

// bfloat16Dense builds the two dense layers of a feed-forward block.
func (m model) bfloat16Dense(g *graph) values {
	width := m.heads * m.headDim
	weights := func(dims ...int) compute.Value {
		flat := make([]bfloat16.BFloat16, product(dims))
		for i, w := range g.normal(0.03, dims...) {
			flat[i] = bfloat16.FromFloat32(w)
		}
		return must(g.Constant(flat, dims...))
	}
	x := must(g.ConvertDType(g.input(m.tokens, width), dtypes.BFloat16))
	x = must(g.FusedDense(x, weights(width, 4*width), weights(4*width), compute.DenseConfig{}))
	x = must(g.FusedDense(x, weights(4*width, width), weights(width), compute.DenseConfig{}))
	return values{must(g.ConvertDType(x, dtypes.Float32))}
}

// int8Dense is bfloat16Dense with quantised weights.
func (m model) int8Dense(mayRound bool) func(*graph) values {
	return func(g *graph) values {
		width := m.heads * m.headDim
		return values{int8Layer(g, int8Layer(g, g.input(m.tokens, width), 4*width, mayRound), width, mayRound)}
	}
}

type modelGraph struct {
	name      string
	build     func(*graph) values
	tolerance float64 // wider where the backends round to 16 or 8 bits on the way
}

func (m model) graphs() []modelGraph {
	return []modelGraph{
		{"fused", m.fused, 1e-4},
		{"unfused", m.unfused, 1e-4},
		{"training", m.training, 1e-4},
		{"bfloat16", m.bfloat16Dense, 0.02},
		{"int8", m.int8Dense(false), 1e-4},
		{"int8-rounded", m.int8Dense(true), 0.25},
	}
}

func TestModelsAreNotCut(t *testing.T) {
	for _, graph := range (model{layers: 2, heads: 2, headDim: 32, tokens: 20}).graphs() {
		t.Run(graph.name, func(t *testing.T) {
			ran := compareWithin(t, 1, graph.build, graph.tolerance, graph.tolerance)
			if graph.name == "bfloat16" && stockKeepsBFloat16 || graph.name == "int8-rounded" && stockHasSIMD {
				wantSteps(t, ran, pieceLabel)
			} else if slices.Contains(ran, pieceLabel) {
				t.Errorf("a part ran on the stock backend: %v", ran)
			}
		})
	}
}

// BenchmarkMiniLM times graphs of MiniLM's size.
func BenchmarkMiniLM(b *testing.B) {
	for _, graph := range (model{layers: 2, heads: 12, headDim: 32, tokens: 128}).graphs() {
		b.Run("graph="+graph.name, graph.timeBoth)
	}
}

// BenchmarkEncoder times RoBERTa-base's 12 layers at 128 tokens. The stock backend takes seconds.
func BenchmarkEncoder(b *testing.B) {
	modelGraph{build: model{layers: 12, heads: 12, headDim: 64, tokens: 128}.fused, tolerance: 1e-4}.timeBoth(b)
}

// BenchmarkConvolution times Whisper's first layer, ViT's patches and three layers of ResNet, all with their channels first.
func BenchmarkConvolution(b *testing.B) {
	for _, c := range []struct {
		name            string
		x, weights      []int
		stride, padding int
	}{
		{"whisper", []int{1, 80, 3000}, []int{384, 80, 3}, 1, 1},
		{"vit", []int{1, 3, 224, 224}, []int{768, 3, 16, 16}, 16, 0},
		{"resnet-7x7", []int{1, 3, 224, 224}, []int{64, 3, 7, 7}, 2, 3},
		{"resnet-3x3", []int{1, 64, 56, 56}, []int{64, 64, 3, 3}, 1, 1},
		{"resnet-1x1", []int{1, 256, 56, 56}, []int{64, 256, 1, 1}, 1, 0},
	} {
		spatial := otherAxes([]int{0, 1}, len(c.x))
		axes := compute.ConvolveAxesConfig{
			InputChannels: 1, KernelInputChannels: 1, OutputChannels: 1, InputSpatial: spatial, KernelSpatial: spatial, OutputSpatial: spatial,
		}
		strides, paddings := slices.Repeat([]int{c.stride}, len(spatial)), slices.Repeat([][2]int{{c.padding, c.padding}}, len(spatial))
		b.Run("graph="+c.name, modelGraph{tolerance: 1e-4, build: func(g *graph) values {
			return values{must(g.ConvGeneral(g.input(c.x...), g.weights(0.03, c.weights...), axes, strides, paddings, nil, nil, 1, 1))}
		}}.timeBoth)
	}
}

// timeBoth also compares the backends' outputs.
func (m modelGraph) timeBoth(b *testing.B) {
	var first []float32
	for _, backend := range []string{"heed", "go"} {
		b.Run("backend="+backend, func(b *testing.B) {
			g := newGraph(open(b, backend), 1)
			e := g.compile(b, m.build(g)...)
			var all []float32
			for _, output := range must(e.Execute(g.inputs, nil, 0)) { // the stock backend packs its weights here
				all = append(all, floats(output)...)
			}
			if first == nil {
				first = all
			} else {
				testkit.Close(b, "the outputs", all, first, m.tolerance, m.tolerance)
			}
			best := time.Duration(math.MaxInt64)
			for b.Loop() {
				start := time.Now()
				must(e.Execute(g.inputs, nil, 0))
				best = min(best, time.Since(start))
			}
			b.ReportMetric(best.Seconds()*1000, "best-ms")
		})
	}
}
