package gomlx

import (
	"slices"
	"sync"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/gobackend"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/compute/support/backendtest"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func TestHostSuite(t *testing.T) {
	backendtest.RunAll(t, open(t, "heed"), nil)
	backendtest.TestFinalize(t, func() (compute.Backend, error) { return compute.NewWithConfig("heed") })
}

func wantSteps(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("the steps are %v, want %v", got, want)
	}
}

// The two backends round differently, so the bits tell whose arithmetic ran.
func TestHeedRuns(t *testing.T) {
	const heads, tokens, dim = 2, 48, 32
	for config, wantSame := range map[string]bool{"heed": true, "go": false} {
		g := newGraph(open(t, config), 1)
		x := g.input(1, heads, tokens, dim)
		out, _, err := g.FusedScaledDotProductAttention(x, x, x, compute.AttentionAxesLayoutBHSD, nil)
		got := must(g.compile(t, must(out, err)).Execute(g.inputs, nil, 0))

		in := tensor.HeadMajor(floats(g.inputs[0]), 1, heads, tokens, dim)
		direct := tensor.HeadMajor(make([]float32, len(in.Data)), 1, heads, tokens, dim)
		testkit.Must(t, kernels.Attention(direct, in, in, in, kernels.AttentionOptions{}))
		if same := slices.Equal(floats(got[0]), direct.Data); same != wantSame {
			t.Errorf("backend %s has the bits of kernels.Attention: %v, want %v", config, same, wantSame)
		}
	}
}

func TestGraphs(t *testing.T) {
	const stock, kernel = pieceLabel, "FusedActivation"
	for name, test := range map[string]struct {
		build func(*graph) values
		steps []string
	}{
		"nothing to take": {func(g *graph) values {
			x := g.input(4)
			sum := must(g.Add(x, x))
			return values{sum, x, sum}
		}, []string{stock}},
		"float64": {func(g *graph) values {
			x := must(g.ConvertDType(g.input(4), dtypes.Float64))
			return values{must(g.ConvertDType(tanh(g, x), dtypes.Float32))}
		}, []string{stock}},
		"inputs, constants and repeats as outputs": {func(g *graph) values {
			x, c := g.input(2, 3), must(g.Constant([]float32{1, 2}, 2))
			y := tanh(g, x)
			return values{y, x, y, c, must(g.Neg(c)), must(g.Reshape(y, 6)), tanh(g, x), x}
		}, []string{kernel, stock}},
		"parallel branches share pieces": {func(g *graph) values {
			branch := func() compute.Value { return must(g.Sin(tanh(g, must(g.Cos(g.input(5)))))) }
			tanh(g, g.input(5)) // unused
			return values{branch(), branch()}
		}, []string{stock, kernel, kernel, stock}},
		"a value outlives a piece": {func(g *graph) values {
			x := must(g.Cos(g.input(5)))
			return values{must(g.Atan2(tanh(g, must(g.Sin(tanh(g, x)))), x))}
		}, []string{stock, kernel, stock, kernel, stock}},
		"glue on both sides of a kernel, but not between stock operations": {func(g *graph) values {
			x := must(g.Sin(must(g.Neg(g.input(3, 1)))))
			y := must(g.Exp(tanh(g, must(g.Add(x, g.input(1, 4))))))
			return values{must(g.Neg(must(g.Sin(y))))}
		}, []string{stock, "Add", kernel, "Exp", stock}},
		"a broadcast is not written out": {func(g *graph) values {
			x := tanh(g, g.input(3, 4))
			return values{must(g.Div(x, g.like(x, must(g.ReduceMax(x, 1)), 0)))}
		}, []string{kernel, "ReduceMax", "Div"}},
		"buffers are used again": {func(g *graph) values {
			x, kept := g.input(3, 4), values{}
			for range 3 {
				x = must(g.Sin(tanh(g, x)))
				kept = append(kept, must(g.Cos(must(g.Reshape(x, 12)))), must(g.Reshape(tanh(g, x), 12)))
			}
			return kept
		}, []string{kernel, stock, kernel, stock, kernel, stock, kernel, stock}},
		"control flow": {controlFlow, []string{kernel, stock, kernel, stock}},
		"dynamic axes": {dynamicAxesGraph, []string{"FusedDense", stock, "FusedSoftmax", "Add", "FusedLayerNorm", stock, kernel, "ReduceSum", "Neg", stock}},
		"an axis that depends on the data": {func(g *graph) values {
			indices := must(g.NonZero(tanh(g, g.input(6)), compute.NonZeroConfig{CountAxisName: "count"}))
			return values{tanh(g, must(g.ConvertDType(indices, dtypes.Float32)))}
		}, []string{kernel, stock, kernel}},
		"an axis known by name alone": {func(g *graph) values {
			indices := must(g.NonZero(tanh(g, g.input(6)), compute.NonZeroConfig{CountAxisName: "count"}))
			counted := must(g.DynamicIota(dtypes.Float32, 0, compute.DynamicDimensionSpec{Name: "count"}))
			return values{counted, must(g.ConvertDType(indices, dtypes.Float32))}
		}, []string{stock}},
	} {
		t.Run(name, func(t *testing.T) {
			wantSteps(t, compare(t, 0, test.build), test.steps...)
			for seed := 1; seed < 8; seed++ {
				compare(t, seed, test.build)
			}
		})
	}
}

// controlFlow has a loop whose body holds a branch that captures a kernel's result, and a named function.
func controlFlow(g *graph) values {
	vector, scalar := shapes.Make(dtypes.Float32, 4), shapes.Make(dtypes.Float32)
	captured, one := tanh(g, g.input(4)), must(g.Constant([]float32{1}))
	returning := func(f compute.Function, outputs ...compute.Value) compute.Function {
		return must(f, f.Return(outputs, nil))
	}
	state := func(f compute.Function) (count, x compute.Value) {
		return must(f.Parameter("count", scalar, nil)), must(f.Parameter("x", vector, nil))
	}

	cond, body := must(g.Closure()), must(g.Closure())
	count, _ := state(cond)
	returning(cond, must(cond.LessThan(count, must(cond.Constant([]float32{4})))))
	count, x := state(body)
	early, late := must(body.Closure()), must(body.Closure())
	x = must(body.If(must(body.Equal(count, one)), returning(early, captured), returning(late, tanh(late, must(late.Add(x, captured))))))[0]
	returning(body, must(body.Add(count, one)), x)
	looped := must(g.While(cond, body, one, g.input(4)))[1]

	square := must(g.Builder().NewFunction("square"))
	x = must(square.Parameter("x", vector, nil))
	return must(g.Call(returning(square, must(square.Mul(x, x))), tanh(g, looped)))
}

func dynamicAxesGraph(g *graph) values {
	rows := g.IntN(4) * 3
	shape := shapes.MakeDynamic(dtypes.Float32, []int{shapes.DynamicDim, 8}, []string{"rows", ""})
	x := feed(g, g.normal(1, rows, 8), shape, shapes.AxisBindings{"rows": rows})
	y := must(g.FusedDense(x, g.operand(8, 8), g.operand(8), compute.DenseConfig{}))
	y = must(g.Add(must(g.FusedSoftmax(must(g.Sin(y)), 1)), x))
	y = must(g.FusedLayerNorm(y, nil, nil, compute.FusedLayerNormConfig{Epsilon: 1e-3}))
	joined := tanh(g, must(g.Concatenate(0, y, x)))
	sums := must(g.ReduceSum(joined, 0))
	return values{must(g.Neg(joined)), must(g.BroadcastInDim(sums, shape, []int{1}))}
}

// chain returns an executable with a kernel between pieces, and its two inputs.
func chain(t *testing.T) (compute.Executable, *graph) {
	g := newGraph(open(t, "heed"), 1)
	x := tanh(g, tanh(g, must(g.Atan2(g.input(64), g.input(64)))))
	return g.compile(t, must(g.Sin(x)), x, x), g
}

func TestBuffers(t *testing.T) {
	e, g := chain(t)
	kept := slices.Clone(floats(g.inputs[1]))
	outputs := must(e.Execute(g.inputs, []bool{true, false}, 0))
	if _, err := g.inputs[0].Shape(); err == nil {
		t.Error("a donated input is still valid")
	}
	testkit.SameBits(t, "the input that was not donated", floats(g.inputs[1]), kept)
	if &floats(outputs[1])[0] == &floats(outputs[2])[0] {
		t.Error("repeated outputs share memory")
	}
	if outputs[0].Backend() != g.backend || g.inputs[1].Backend() != g.backend {
		t.Error("a buffer names another backend")
	}
}

func TestBadExecutions(t *testing.T) {
	e, g := chain(t)
	fresh := func(size int) compute.Buffer {
		return must(g.backend.BufferFromFlatData(0, make([]float32, size), shapes.Make(dtypes.Float32, size)))
	}
	refused := func(phrase string, donate []bool, inputs ...compute.Buffer) {
		t.Helper()
		_, err := e.Execute(inputs, donate, 0)
		testkit.Refused(t, err, phrase)
	}
	x, twice := fresh(64), fresh(64)
	refused("expected 2 inputs", nil, x)
	refused("donate has 1 entries", []bool{false}, x, x)
	refused("#1 is nil", nil, x, nil)
	refused("expected shape", nil, x, fresh(63))
	refused("same buffer", []bool{false, true}, twice, twice)
	refused("finalized", nil, x, twice) // donated, even though the call failed
	e.Finalize()
	refused("finalized", nil, x, x)

	_, err := g.Neg(nil)
	testkit.Refused(t, err, "already been compiled")
}

func TestConcurrentExecutions(t *testing.T) {
	e, g := chain(t)
	var group sync.WaitGroup
	for range 4 {
		inputs := []compute.Buffer{g.inputs[0], must(g.backend.BufferFromFlatData(0, g.normal(1, 64), shapes.Make(dtypes.Float32, 64)))}
		want := floats(must(e.Execute(inputs, nil, 0))[0])
		group.Go(func() {
			for range 200 {
				if !slices.Equal(floats(must(e.Execute(inputs, nil, 0))[0]), want) {
					t.Error("the result changed beside other executions")
					return
				}
			}
		})
	}
	group.Wait()
}

func TestRegisterAsGo(t *testing.T) {
	t.Cleanup(func() { compute.Register(gobackend.BackendName, gobackend.New) })
	RegisterAsGo()
	g := newGraph(open(t, "go:parallelism=1"), 1)
	wantSteps(t, steps(g.compile(t, tanh(g, g.input(4)))), "FusedActivation")
}

func TestThreadLimit(t *testing.T) {
	for config, want := range map[string]int{
		"": 0, "ops_sequential": 0, "parallelism=0": 1, "parallelism=-1": 0, "intra_call_parallelism=0": 0,
		"parallelism=8,intra_call_parallelism=3": 3, "intra_call_parallelism=8,parallelism=2": 2,
	} {
		if got := threadLimit(config); got != want {
			t.Errorf("threadLimit(%q) = %d, want %d", config, got, want)
		}
	}
}
