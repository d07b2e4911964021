package gomlx

import (
	"runtime"
	"testing"
	"time"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes/bfloat16"
	"github.com/gomlx/compute/dtypes/float16"

	"github.com/heed/heed/kernels"
)

func TestWeightsArePackedOnce(t *testing.T) {
	b := open(t, "heed")
	packedBy := func(g *graph, w compute.Value) *packedWeights {
		e := g.compile(t, must(g.FusedDense(g.input(3, 8), w, nil, compute.DenseConfig{}))).(*executable)
		wantSteps(t, steps(e), "FusedDense")
		weights := e.start[e.steps[0].in[weightsInput].slot]
		if weights.flat != nil || len(weights.packed.bands) != 1 {
			t.Fatalf("the executable holds %+v, want only packed weights", weights)
		}
		return weights.packed
	}
	first, second, derived := newGraph(b, 1), newGraph(b, 2), newGraph(b, 3)
	w := must(first.Constant(first.normal(1, 8, 8), 8, 8))
	if packedBy(first, w) != packedBy(second, w) {
		t.Error("two graphs that share a constant each packed it")
	}
	again, other := newGraph(b, 4), newGraph(b, 5)
	turned := packedBy(derived, must(derived.Transpose(w, 1, 0)))
	if turned != packedBy(again, must(again.Transpose(w, 1, 0))) {
		t.Error("two graphs that compute the same weights each packed them")
	}
	if turned == packedBy(other, w) {
		t.Error("weights that differ share a packed copy")
	}
}

func TestEqualBytesThatMeanOtherWeightsAreNotShared(t *testing.T) {
	square, codes := weightLayout{inputs: 2, widths: [3]int{2}}, weightLayout{inputs: 2, widths: [3]int{2}, format: kernels.INT8}
	pack := func(l weightLayout, flat any, scales *literal) *packedWeights {
		return must(l.packOnce(newLiteral(flat), scales))
	}
	copies := map[*packedWeights]bool{}
	for i, p := range []*packedWeights{
		pack(square, []float16.Float16{1, 2, 3, 4}, nil),
		pack(square, []bfloat16.BFloat16{1, 2, 3, 4}, nil),
		pack(weightLayout{inputs: 2, widths: [3]int{2}, inputsLast: true}, []float16.Float16{1, 2, 3, 4}, nil),
		pack(weightLayout{inputs: 4, widths: [3]int{1}}, []float16.Float16{1, 2, 3, 4}, nil),
		pack(codes, []int8{1, 2, 3, 4}, newLiteral([]float32{1})),
		pack(codes, []int8{1, 2, 3, 4}, newLiteral([]float32{2})),
	} {
		if copies[p] {
			t.Errorf("weights %d share an earlier copy", i)
		}
		copies[p] = true
	}
}

func TestPackedWeightsAreFreed(t *testing.T) {
	const inputs = 1237 // as in no other test
	held := func() (found bool) {
		for key := range packed.Range {
			found = found || key.(packKey).layout.inputs == inputs
		}
		return found
	}
	g := newGraph(open(t, "heed"), 0)
	e := g.compile(t, must(g.FusedDense(g.input(1, inputs), must(g.Constant(g.normal(1, inputs, 2), inputs, 2)), nil, compute.DenseConfig{})))
	runtime.GC()
	if !held() {
		t.Fatal("the weights of an executable in use cannot be shared")
	}
	e.Finalize()
	for deadline := time.Now().Add(10 * time.Second); held(); runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("the weights outlive their executable")
		}
	}
	runtime.KeepAlive(e)
}
