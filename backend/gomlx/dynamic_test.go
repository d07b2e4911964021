package gomlx

import (
	"slices"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/heed/heed/internal/testing/testkit"
)

type axisSpec = compute.DynamicDimensionSpec

// dynamicRows is fromKernel, with a first axis that is dynamic.
func (g *graph) dynamicRows(rows, cols int) compute.Value {
	shape := shapes.MakeDynamic(dtypes.Float32, []int{shapes.DynamicDim, cols}, []string{"rows", ""})
	return must(g.FusedActivation(feed(g, g.normal(1, rows, cols), shape, shapes.AxisBindings{"rows": rows}), compute.ActivationConfig{}))
}

// withAfter has x read again, or not, which decides whether its memory can be taken over.
func (g *graph) withAfter(y, x compute.Value) values {
	if y = must(g.Tanh(y)); g.coin() {
		return values{y, must(g.Neg(x))}
	}
	return values{y}
}

func randomDynamicReshape(g *graph) values {
	parts, width := g.size(4), g.size(9)
	x := g.dynamicRows(g.size(6), parts*width)
	specs := []axisSpec{{Name: "first"}, {Name: "parts", Value: parameter(g, []int64{int64(parts)})}, {Static: width}}
	switch g.IntN(3) {
	case 0:
		specs[0].Value = must(g.DynamicDimensionSize(x, 0))
	case 1:
		specs[0].Value = must(g.Reshape(must(g.Slice(must(g.DynamicShape(x)), []int{0}, []int{1}, []int{1}))))
	}
	return g.withAfter(must(g.DynamicReshape(x, specs...)), x)
}

func TestDynamicReshapes(t *testing.T) {
	for seed := range testkit.Rounds(300) {
		if ran := compare(t, seed, randomDynamicReshape); slices.Contains(ran, "DynamicReshape") == stockHasSIMD {
			t.Fatalf("seed %d runs %v", seed, ran)
		}
	}
}

func randomDynamicBroadcast(g *graph) values {
	cols := g.size(9)
	x := g.dynamicRows(g.size(3), g.orOnes(cols)[0])
	specs := []axisSpec{{Name: "rows", Value: must(g.DynamicDimensionSize(x, 0))}, {Name: "copies", Value: parameter(g, []int64{int64(g.size(3))})}, {Static: cols}}
	return g.withAfter(must(g.DynamicBroadcastInDim(x, []int{0, 2}, specs...)), x)
}

func TestDynamicAxesThatDoNotFit(t *testing.T) {
	for phrase, build := range map[string]func(g *graph, x, size compute.Value) (compute.Value, error){
		"DynamicReshape": func(g *graph, x, size compute.Value) (compute.Value, error) {
			return g.DynamicReshape(x, axisSpec{Name: "given", Value: size}, axisSpec{Name: "rest"})
		},
		"DynamicBroadcastInDim": func(g *graph, x, size compute.Value) (compute.Value, error) {
			return g.DynamicBroadcastInDim(x, []int{0, 1}, axisSpec{Name: "rows", Value: size}, axisSpec{Static: 4})
		},
	} {
		for _, size := range []int64{5, -1} {
			g := newGraph(open(t, "heed"), 0)
			_, err := g.compile(t, must(build(g, g.dynamicRows(3, 4), parameter(g, []int64{size})))).Execute(g.inputs, nil, 0)
			testkit.Refused(t, err, phrase)
		}
	}
}
