package kernel

import (
	"math"

	"github.com/heed/heed/gen/vec"
)

var reduceFamily = Family{"reduce", []Kernel{
	{Slot: "Dot", Body: dotProduct},
	{Slot: "Largest", Body: func(e Emitter) { extremeValue(e, e.Max, float32(math.Inf(-1))) }},
	{Slot: "Smallest", Body: func(e Emitter) { extremeValue(e, e.Min, float32(math.Inf(1))) }},
	{Slot: "Find", Body: findValue},
}}

// sweepGroups covers a row of n elements in groups of 16, for sums that hide their latency by
// running in several groups of lanes. The groups take turns while a whole round remains, and the
// first takes the rest, so the order is the same for every vector width. Body finds its elements
// by giving s the row's address moved on by at, and its accumulators from index first.
func sweepGroups(e Emitter, n Int, groups int, body func(s Step, at, first int)) {
	e.SweepBy(n, groups*e.Group(), e.Group(), func(s Step) {
		vectors := s.Vectors
		s.Vectors = e.Group()
		for first := 0; first < vectors; first += e.Group() {
			body(s, first*e.Lanes, first)
		}
	})
}

// addProducts adds each x·y to its own total.
func addProducts(e Emitter, totals, xs, ys []Vec) {
	for i := range xs {
		e.Set(totals[i], e.MulAdd(xs[i], ys[i], totals[i]))
	}
}

func dotProduct(e Emitter) {
	groups := min(4, 2*e.Lanes) // portable code has too few registers for more than two
	x, y, sums := e.Ptr("X"), e.Ptr("Y"), zeros(e, groups*e.Group())
	sweepGroups(e, e.Int("N"), groups, func(s Step, at, first int) {
		addProducts(e, sums[first:], s.Load(x.At(at)), s.Load(y.At(at)))
	})
	e.StoreFirst(e.Ptr("Result"), e.Reduce(e.Add, sums))
}

// extremeValue reduces with pick, which prefers any number to the neutral one.
func extremeValue(e Emitter, pick func(a, b Vec) Vec, neutral float32) {
	x, best := e.Ptr("X"), vec.Make(4, func(int) Vec { return e.Var(e.Const(neutral)) })
	sizes := zeros(e, len(best)) // a sum of sizes is NaN only if one of them is
	e.Sweep(e.Int("N"), len(best), func(s Step) {
		xs := s.Pad(s.Load(x), neutral)
		e.Accumulate(pick, best, xs)
		e.Accumulate(e.Add, sizes, vec.Map(xs, e.Abs))
	})
	size := e.Reduce(e.Add, sizes)
	e.StoreFirst(e.Ptr("Result"), e.Select(e.Equal(size, size), e.Reduce(pick, best), size))
}

// findValue needs no padding: a lane past the end has a higher index than the one it looks for.
func findValue(e Emitter) {
	none := func() Vec { return e.Const(math.MaxFloat32) }
	x, first, index := e.Ptr("X"), e.Var(none()), e.Var(e.Iota())
	e.Sweep(e.Int("N"), 1, func(s Step) {
		v := s.Load(x)[0]
		found := e.Select(e.Equal(v, v), e.Select(e.Equal(v, e.Float("Target")), index, none()), index)
		e.Set(first, e.Min(first, found))
		e.Set(index, e.Add(index, e.Const(float32(e.Lanes))))
	})
	e.StoreFirst(e.Ptr("Result"), e.Reduce(e.Min, []Vec{first}))
}
