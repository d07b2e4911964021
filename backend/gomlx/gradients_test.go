package gomlx

import (
	"cmp"
	"errors"
	"slices"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/heed/heed/internal/testing/testkit"
)

func (g *graph) gradientOf(y compute.Value) compute.Value { return g.operand(g.shape(y).Dimensions...) }

func TestDenseGradients(t *testing.T) {
	allowed := slices.DeleteFunc(slices.Clone(compute.ActivationTypeValues()), compute.ActivationType.VJPRequiresInput)
	for seed := range testkit.Rounds(300) {
		ran := compare(t, seed, func(g *graph) values {
			x, weight, bias, config := denseOperands(g, allowed)
			y := must(g.FusedDense(x, weight, bias, config))
			dx, dweight, dbias, err := g.FusedDenseVJP(x, weight, bias, y, g.gradientOf(y), config)
			return must(present(dx, dweight, dbias), err)
		})
		if !slices.Contains(ran, "DotGeneral") {
			t.Fatalf("seed %d: heed did not take it; the steps are %v", seed, ran)
		}
	}
}

func randomActivationGradient(g *graph) values {
	x, config := activationOperands(g)
	y := must(g.FusedActivation(x, config))
	dout := g.gradientOf(y)
	if g.coin() && !config.Type.VJPRequiresInput() {
		x = nil
	}
	return values{must(g.FusedActivationVJP(y, x, dout, config))}
}

func randomNormGradient(g *graph) values {
	x, gamma, beta, config := normOperands(g)
	dx, dgamma, dbeta, err := g.FusedLayerNormVJP(x, g.gradientOf(x), gamma, beta, config)
	return must(present(dx, dgamma, dbeta), err)
}

// attend returns attention's output, and a function that gives its gradients. The stock backend lacks those, and gets the formula.
func attend(f compute.Function, q, k, v compute.Value, layout compute.AttentionAxesLayout, config *compute.ScaledDotProductAttentionConfig) (compute.Value, func(dout compute.Value) values) {
	out, states, err := f.FusedScaledDotProductAttention(q, k, v, layout, config)
	return must(out, err), func(dout compute.Value) values {
		dq, dk, dv, err := f.FusedScaledDotProductAttentionVJP(q, k, v, layout, config, out, states, dout)
		if _, ours := f.(*function); !ours {
			dq, dk, dv, err = attentionVJP(f, q, k, v, dout, layout, cmp.Or(config, new(compute.ScaledDotProductAttentionConfig)))
		}
		return must(values{dq, dk, dv}, err)
	}
}

func randomAttentionGradient(g *graph) values {
	q, k, v, layout, config := attentionOperands(g)
	out, backward := attend(g.Function, q, k, v, layout, config)
	return append(backward(g.gradientOf(out)), out)[g.IntN(3):]
}

// Where the kernel cannot run, the formula gives its results.
func TestAttentionGradientsWithoutTheKernel(t *testing.T) {
	run := func(dtype dtypes.DType, inClosure bool) (results []float32, ran []string) {
		g := newGraph(open(t, "heed"), 1)
		input := func(heads int) compute.Value { return must(g.ConvertDType(g.input(2, 9, heads, 8), dtype)) }
		q, k, v, dout := input(4), input(2), input(2), input(4)
		gradients := func(f compute.Function) (rounded values) {
			_, backward := attend(f, q, k, v, compute.AttentionAxesLayoutBSHD, &compute.ScaledDotProductAttentionConfig{Causal: true})
			for _, gradient := range backward(dout) {
				rounded = append(rounded, must(f.ConvertDType(gradient, dtypes.Float32)))
			}
			return rounded
		}
		outputs := gradients(g.Function)
		if inClosure {
			branch := must(g.Closure())
			testkit.Must(t, branch.Return(gradients(branch), nil))
			outputs = must(g.If(parameter(g, []bool{true}), branch, branch))
		}
		e := g.compile(t, append(outputs, tanh(g, g.input(1)))...)
		for _, output := range must(e.Execute(g.inputs, nil, 0))[:3] {
			results = append(results, floats(output)...)
		}
		return results, steps(e)
	}
	want, ran := run(dtypes.Float32, false)
	wantSteps(t, ran, "FusedScaledDotProductAttention", "attentionVJP", "FusedActivation")
	got, ran := run(dtypes.Float64, false)
	wantSteps(t, ran, pieceLabel, "FusedActivation")
	testkit.Close(t, "in float64", got, want, 1e-5, 1e-5)
	got, ran = run(dtypes.Float32, true)
	wantSteps(t, ran, pieceLabel, "FusedActivation")
	testkit.Close(t, "in a closure", got, want, 1e-5, 1e-5)
	got, _ = run(dtypes.Float16, false)
	testkit.Close(t, "in float16", got, want, 5e-3, 5e-3)
}

func TestGradientsWithDynamicAxes(t *testing.T) {
	for seed := range 10 {
		ran := compare(t, seed, func(g *graph) values {
			sizes := shapes.AxisBindings{"batch": g.size(3), "tokens": g.size(20)}
			input := func(heads int) compute.Value {
				shape := shapes.MakeDynamic(dtypes.Float32, []int{shapes.DynamicDim, shapes.DynamicDim, heads, 8}, []string{"batch", "tokens", "", ""})
				return feed(g, g.normal(1, sizes["batch"], sizes["tokens"], heads, 8), shape, sizes)
			}
			lengths := feed(g, []int32{7, 20, 3}[:sizes["batch"]], shapes.MakeDynamic(dtypes.Int32, []int{shapes.DynamicDim}, []string{"batch"}), sizes)
			config := &compute.ScaledDotProductAttentionConfig{Causal: true, QuerySeqLen: lengths, KeyValueSeqLen: lengths}
			_, backward := attend(g.Function, input(4), input(2), input(2), compute.AttentionAxesLayoutBSHD, config)
			return backward(input(4))
		})
		wantSteps(t, ran, "FusedScaledDotProductAttention", "attentionVJP")

		ran = compare(t, seed, func(g *graph) values { return dynamicLayerGradients(g, 1+seed) })
		wantSteps(t, ran, "FusedDense", "FusedLayerNormVJP", "DotGeneral", "DotGeneral", "ReduceSum")
	}
}

func dynamicLayerGradients(g *graph, rows int) values {
	shape := shapes.MakeDynamic(dtypes.Float32, []int{shapes.DynamicDim, 8}, []string{"rows", ""})
	x := feed(g, g.normal(1, rows, 8), shape, shapes.AxisBindings{"rows": rows})
	weight, bias := g.operand(8, 8), g.operand(8)
	y := must(g.FusedDense(x, weight, bias, compute.DenseConfig{}))
	dy, dgamma, dbeta, err := g.FusedLayerNormVJP(y, x, bias, bias, compute.FusedLayerNormConfig{Epsilon: 1e-3})
	dx, dweight, dbias, err := g.FusedDenseVJP(x, weight, bias, y, must(dy, err), compute.DenseConfig{})
	return must(values{dx, dweight, dbias, dgamma, dbeta}, err)
}

// The stock backend panics on these.
func TestGradientsOfNoRowsAreZero(t *testing.T) {
	g := newGraph(open(t, "heed"), 1)
	for _, output := range must(g.compile(t, dynamicLayerGradients(g, 0)...).Execute(g.inputs, nil, 0)) {
		testkit.SameBits(t, "a gradient", floats(output), make([]float32, len(floats(output))))
	}
}

func TestAttentionGradientsAreRefused(t *testing.T) {
	g := newGraph(open(t, "heed"), 1)
	x := g.input(1, 2, 4, 8)
	backward := func(bias, dout compute.Value) error {
		config := &compute.ScaledDotProductAttentionConfig{Bias: bias}
		_, _, _, err := g.FusedScaledDotProductAttentionVJP(x, x, x, compute.AttentionAxesLayoutBHSD, config, x, nil, dout)
		return err
	}
	testkit.Refused(t, backward(nil, g.input(1, 2, 4, 7)), "dOutput is")
	err := backward(must(g.Transpose(g.input(4, 4), 1, 0)), x)
	if testkit.Refused(t, err, "would get no gradient"); !errors.Is(err, compute.ErrNotImplemented) {
		t.Errorf("%v is not ErrNotImplemented", err)
	}
	testkit.Must(t, backward(must(g.ConvertDType(parameter(g, make([]int32, 16), 4, 4), dtypes.Float32)), x))
}
