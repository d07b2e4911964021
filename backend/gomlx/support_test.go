package gomlx

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/dtypes/gotype"
	"github.com/gomlx/compute/shapes"

	"github.com/heed/heed/internal/testing/testkit"
)

// must panics, as the graphs of a test would otherwise be mostly error checks.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func open(t testing.TB, config string) compute.Backend {
	b := must(compute.NewWithConfig(config))
	t.Cleanup(b.Finalize)
	return b
}

// A graph is a main function with random inputs, which its seed fixes.
type graph struct {
	compute.Function
	*rand.Rand
	backend compute.Backend
	inputs  []compute.Buffer
	half    dtypes.DType // if set, given rounds floats to it
}

type values = []compute.Value

func newGraph(b compute.Backend, seed int) *graph {
	return &graph{Function: b.Builder("test").Main(), Rand: rand.New(rand.NewPCG(uint64(seed), 7)), backend: b}
}

func (g *graph) normal(scale float32, dims ...int) []float32 {
	flat := make([]float32, product(dims))
	for i := range flat {
		flat[i] = scale * float32(g.NormFloat64())
	}
	return flat
}

// feed adds a parameter, whose dynamic axes have the given sizes in this execution.
func feed[T gotype.Supported](g *graph, flat []T, shape shapes.Shape, sizes shapes.AxisBindings) compute.Value {
	g.inputs = append(g.inputs, must(g.backend.BufferFromFlatData(0, flat, must(shape.Resolve(sizes)))))
	return must(g.Parameter(fmt.Sprint("p", len(g.inputs)), shape, nil))
}

func parameter[T gotype.Supported](g *graph, flat []T, dims ...int) compute.Value {
	return feed(g, flat, shapes.Make(dtypes.FromGenericsType[T](), dims...), nil)
}

// given makes flat a parameter or a constant.
func given[T gotype.Supported](g *graph, flat []T, dims ...int) compute.Value {
	var v compute.Value
	if g.coin() {
		v = must(g.Constant(flat, dims...))
	} else {
		v = parameter(g, flat, dims...)
	}
	if _, ok := any(flat).([]float32); !ok || g.half == dtypes.InvalidDType {
		return v
	}
	v = must(g.ConvertDType(v, g.half))
	if _, ours := g.backend.(*backend); !ours {
		v = must(g.ConvertDType(v, dtypes.Float32)) // so that the expected result is rounded only once
	}
	return v
}

func (g *graph) shape(x compute.Value) shapes.Shape { return must(g.Shape(x)) }

// like broadcasts x, whose axes are the given ones, to the shape of model.
func (g *graph) like(model, x compute.Value, axes ...int) compute.Value {
	return must(g.BroadcastInDim(x, g.shape(model), axes))
}

func present(outputs ...compute.Value) values {
	return slices.DeleteFunc(outputs, func(v compute.Value) bool { return v == nil })
}

func (g *graph) input(dims ...int) compute.Value   { return parameter(g, g.normal(1, dims...), dims...) }
func (g *graph) operand(dims ...int) compute.Value { return given(g, g.normal(1, dims...), dims...) }
func (g *graph) coin() bool                        { return g.IntN(2) == 0 }
func (g *graph) size(most int) int                 { return 1 + g.IntN(most) }

func (g *graph) optional(dims ...int) compute.Value {
	if g.coin() {
		return nil
	}
	return g.operand(dims...)
}

func (g *graph) dims(rank, most int) []int {
	dims := make([]int, rank)
	for i := range dims {
		dims[i] = g.size(most)
	}
	return dims
}

// orOnes turns some of dims to 1.
func (g *graph) orOnes(dims ...int) []int {
	dims = slices.Clone(dims)
	for i := range dims {
		if g.IntN(3) == 0 {
			dims[i] = 1
		}
	}
	return dims
}

func (g *graph) compile(t testing.TB, outputs ...compute.Value) compute.Executable {
	testkit.Must(t, g.Return(outputs, nil))
	return must(g.Builder().Compile())
}

func floats(b compute.Buffer) []float32 { return must(b.Data()).([]float32) }

// steps names the steps of one of our executables.
func steps(e compute.Executable) (names []string) {
	for _, s := range e.(*executable).steps {
		names = append(names, s.meta.Label)
	}
	return names
}

// compare runs a graph on both backends, and returns heed's steps.
func compare(t *testing.T, seed int, build func(*graph) values) []string {
	t.Helper()
	return compareWithin(t, seed, build, 1e-4, 1e-4)
}

func compareWithin(t *testing.T, seed int, build func(*graph) values, absolute, relative float64) []string {
	t.Helper()
	stock, ours := newGraph(open(t, "go"), seed), newGraph(open(t, "heed"), seed)
	want := must(stock.compile(t, build(stock)...).Execute(stock.inputs, nil, 0))
	e := ours.compile(t, build(ours)...)
	// The second execution finds used scratch memory, and is given the inputs to keep.
	for _, donate := range []bool{false, true} {
		got := must(e.Execute(ours.inputs, slices.Repeat([]bool{donate}, len(ours.inputs)), 0))
		for i := range want {
			what := fmt.Sprintf("seed %d, output %d", seed, i)
			if got, want := must(got[i].Shape()), must(want[i].Shape()); !got.EqualDimensions(want) {
				t.Fatalf("%s has shape %s, want %s", what, got, want)
			}
			testkit.Close(t, what, floats(got[i]), floats(want[i]), absolute, relative)
		}
	}
	return steps(e)
}
