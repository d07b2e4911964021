package kernels_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/tensor"
)

type floats = tensor.Matrix[float32]

// A layerCase is a backward call, and the float64 function that it claims to differentiate.
type layerCase struct {
	inputs   []floats // that have gradients: first the activations, whose are set, then parameters
	set      int      // how many are activations
	loss     func(inputs [][]float64) float64
	backward func(gradients []floats, threads int) error
}

// gradients runs the case on guarded memory that holds noise, and returns what was there before and after.
func (c layerCase) gradients(t *testing.T, s testkit.Source, threads int) (before, after [][]float32) {
	var outs []floats
	for i, in := range c.inputs {
		out := testkit.Matrix[float32](s, in.Rows, in.Cols)
		outs, before = append(outs, out), append(before, elementsOf(out))
		if i < c.set {
			clear(before[i])
		}
	}
	call := func() error { return c.backward(outs, threads) }
	for _, out := range outs {
		inner := call
		call = func() error { testkit.OnlyWrites(t, out.SplitHeads(1), inner); return nil }
	}
	testkit.Must(t, call())
	for _, out := range outs {
		after = append(after, elementsOf(out))
	}
	return before, after
}

// A probe is a direction in one input, and the loss's slope along it.
type probe struct {
	input     int
	direction []float64
	slope     float64
}

// probes moves all of each input at once by random signs, which shows any one wrong element, and then its two ends alone.
func (c layerCase) probes(s testkit.Source) (probes []probe) {
	var point [][]float64
	for _, in := range c.inputs {
		point = append(point, reference.Widen(elementsOf(in)))
	}
	for i, x := range point {
		if len(x) == 0 {
			continue
		}
		signs, first, last := make([]float64, len(x)), make([]float64, len(x)), make([]float64, len(x))
		for k := range signs {
			signs[k] = testkit.Pick(s, -1.0, 1)
		}
		first[0], last[len(x)-1] = 1, 1
		for _, direction := range [][]float64{signs, first, last} {
			probes = append(probes, probe{i, direction, reference.SlopeAlong(direction, x, func(moved []float64) float64 {
				return c.loss(slices.Replace(slices.Clone(point), i, i+1, moved))
			})})
		}
	}
	return probes
}

// check holds the case to finite differences on every instruction set, and to the same bits on any threads.
func (c layerCase) check(t *testing.T, s testkit.Source) {
	testkit.Procs(t, 4)
	probes, seed := c.probes(s), s.IntN(1000)
	testkit.EachBaseISA(t, func(t *testing.T) {
		before, after := c.gradients(t, testkit.Seed(t, seed), 1)
		for _, p := range probes {
			var slope, squares, moved float64
			for k, step := range p.direction {
				g := float64(after[p.input][k]) - float64(before[p.input][k])
				slope, squares, moved = slope+g*step, squares+g*g, moved+step*step
			}
			// Rounding errors add up like a random walk. The 1 is for the noise that gradients are added to.
			if bound := 5e-6 * (1 + math.Sqrt(squares/float64(len(p.direction)))) * math.Sqrt(moved); !(math.Abs(slope-p.slope) <= bound) {
				t.Fatalf("moving %v of input %d's elements gives slope %g, want %g within %g", moved, p.input, slope, p.slope, bound)
			}
		}
		_, again := c.gradients(t, testkit.Seed(t, seed), s.Between(2, 4))
		for i := range after {
			testkit.SameBits(t, fmt.Sprint("on threads, gradient ", i), again[i], after[i])
		}
	})
}

// layerCases draws a case of each backward kernel.
var layerCases = []struct {
	name string
	draw func(*testing.T, testkit.Source) layerCase
}{
	{"linear", linearCase}, {"embed", embedCase}, {"activate", activateCase}, {"gated", gatedCase},
	{"norm", normBackwardCase}, {"cross-entropy", entropyCase},
}

func FuzzLayerGradients(f *testing.F) {
	for seed := range testkit.Rounds(60) * len(layerCases) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		s, kind := testkit.Seed(t, seed), layerCases[uint(seed)%uint(len(layerCases))]
		t.Run(kind.name, func(t *testing.T) { kind.draw(t, s).check(t, s) })
	})
}

func TestLayerGradientDigests(t *testing.T) {
	testkit.Digests(t, "layer-gradients", func(t *testing.T, record func(string, []float32)) {
		for _, kind := range layerCases {
			var all []float32
			for seed := range 24 {
				s := testkit.Seed(t, seed)
				_, after := kind.draw(t, s).gradients(t, s, 0)
				all = append(all, slices.Concat(after...)...)
			}
			record(kind.name, all)
		}
	})
}

func TestLayerGradientsAllocateNothing(t *testing.T) {
	for _, kind := range layerCases {
		for seed := range testkit.Rounds(10) {
			s := testkit.Seed(t, seed)
			c := kind.draw(t, s)
			var outs []floats
			for _, in := range c.inputs {
				outs = append(outs, testkit.Matrix[float32](s, in.Rows, in.Cols))
			}
			testkit.NoAllocs(t, func() error { return c.backward(outs, 0) })
		}
	}
}

// sizesNear returns a size near one of each list's edges, such that their product is within the budget.
func sizesNear(s testkit.Source, budget int, edges ...[]int) []int {
	for {
		sizes, product := make([]int, len(edges)), 1
		for i := range sizes {
			sizes[i] = max(testkit.Pick(s, edges[i]...)+testkit.Pick(s, 0, 0, -1, 1, s.Between(-4, 9)), 0)
			product *= sizes[i] + 2
		}
		if product <= budget {
			return sizes
		}
	}
}

// rowOf returns row r of a flat matrix.
func rowOf(flat []float64, r, cols int) []float64 { return flat[r*cols:][:cols] }

// weighted returns Σ out·dout, the loss whose gradient with respect to out is dout.
func weighted(out []float64, dout []float32) float64 {
	sum, _ := reference.SumOfProducts(out, reference.Widen(dout))
	return sum
}

func zeroMatrix(rows, cols int) floats {
	return tensor.RowMajor(make([]float32, rows*cols), rows, cols)
}

func cloned(m floats) floats { return tensor.RowMajor(elementsOf(m), m.Rows, m.Cols) }

// shrunk divides m by a power of two near √n, so that sums of n of its products stay near 1.
func shrunk(m floats, n int) floats {
	for ; n > 2; n /= 4 {
		testkit.EachRow(m.SplitHeads(1), func(row []float32, _, _, _ int) {
			for i := range row {
				row[i] /= 2
			}
		})
	}
	return m
}

// unchanged checks, when the test ends, that the matrices still hold what they do now.
func unchanged(t *testing.T, matrices ...floats) {
	for _, m := range matrices {
		before := elementsOf(m)
		t.Cleanup(func() { testkit.SameBits(t, "after the refusals", elementsOf(m), before) })
	}
}
