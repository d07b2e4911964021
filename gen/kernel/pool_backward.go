package kernel

import (
	"slices"

	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

var poolGradientsFamily = Family{"poolgradients", []Kernel{
	{Slot: "PoolClaim", Body: poolClaim},
	{Slot: "PoolCompare", Body: poolCompare},
	{Slot: "PoolCollect", Body: poolCollect},
	{Slot: "PoolAttend", Body: poolAttend},
}}

// ifWins returns yes where x is the maximum or NaN, and no elsewhere.
func ifWins(e Emitter, x, maximum, yes, no Vec) Vec {
	return e.Select(e.Equal(x, x), e.Select(e.Equal(x, maximum), yes, no), yes)
}

func poolClaim(e Emitter) {
	out, x, maximum, gradient := strided(e, "Out", vec.F32), strided(e, "A", vec.F32), e.Ptr("B"), e.Ptr("C")
	next := strided(e, "Next", vec.F32)
	eachRow(e, func() {
		e.Sweep(e.Int("Cols"), 1, func(s Step) {
			e.PrefetchFar(next.Plus(s.Start, 1))
			left := s.Load(gradient)[0]
			share := ifWins(e, s.Load(x.Ptr)[0], s.Load(maximum)[0], left, e.Zero())
			s.Store(out.Ptr, []Vec{share})
			s.Store(gradient, []Vec{e.Xor(left, share)})
		})
	}, out, x, next)
}

// eachWindow runs body for each vector of each window, with a function that loads the window's rows.
func eachWindow(e Emitter, body func(s Step, out, x, winners cursor, window func(cursor) []Vec), fetched ...string) {
	e.Switch(e.Int("Count"), micro.PoolInputs, func(count int) {
		out, x, winners := strided(e, "Out", vec.F32), strided(e, "X", vec.F32), strided(e, "Winners", vec.F32)
		ahead := vec.Make(len(fetched), func(i int) cursor { return strided(e, fetched[i], vec.F32) })
		steps := map[Ptr]Int{x.Ptr: e.MulInt(e.Int("Step"), x.step()), winners.Ptr: e.MulInt(e.Int("Step"), winners.step())}
		eachRow(e, func() {
			e.Sweep(e.Int("Cols"), 1, func(s Step) {
				for _, c := range ahead {
					e.PrefetchFar(c.Plus(s.Start, 1))
				}
				body(s, out, x, winners, func(c cursor) []Vec {
					return vec.Make(count, func(i int) Vec { return s.Load(e.Pointer(c.Plus(steps[c.Ptr], i)))[0] })
				})
			})
		}, append(ahead, out, x, winners)...)
	})
}

func poolCompare(e Emitter) {
	eachWindow(e, func(s Step, out, x, winners cursor, window func(cursor) []Vec) {
		xs := window(x)
		last := len(xs) - 1
		maximum, winner := xs[last], e.Const(float32(last))
		for _, other := range xs[:last] {
			maximum = e.ExactMax(maximum, other)
		}
		for i, other := range slices.Backward(xs[:last]) {
			winner = ifWins(e, other, maximum, e.Const(float32(i)), winner)
		}
		s.Store(out.Ptr, []Vec{maximum})
		s.Store(winners.Ptr, []Vec{winner})
	}, "Next", "Later")
}

func poolCollect(e Emitter) {
	eachWindow(e, func(s Step, out, x, winners cursor, window func(cursor) []Vec) {
		gradients, sum := window(x), e.Zero()
		for i, winner := range window(winners) {
			sum = e.Add(sum, e.Select(e.Equal(winner, e.Const(float32(len(gradients)-1-i))), gradients[i], e.Zero()))
		}
		s.Store(out.Ptr, []Vec{sum})
	})
}

// poolAttend goes through the heads twice, so that all their weights are found together in between.
func poolAttend(e Emitter) {
	eachHead := func(body func(key, query, gradient, weight, slope Ptr), more ...cursor) {
		key, query, gradient, weight, slope := perHead(e, "Key"), perHead(e, "Query"), perHead(e, "Gradient"), perRow(e, "Weight"), perRow(e, "Slope")
		eachRow(e, func() { body(key.Ptr, query.Ptr, gradient.Ptr, weight.Ptr, slope.Ptr) }, append(more, key, query, gradient, weight, slope)...)
	}
	eachHead(func(key, query, gradient, weight, slope Ptr) {
		scores, gradients := zeros(e, e.Group()), zeros(e, e.Group())
		sweepGroups(e, e.Int("Cols"), 1, func(s Step, _, _ int) {
			keys := s.Load(key)
			addProducts(e, scores, keys, s.Load(query))
			addProducts(e, gradients, keys, s.Load(gradient))
		})
		e.StoreFirst(weight, e.Reduce(e.Add, scores))
		e.StoreFirst(slope, e.Reduce(e.Add, gradients))
	})

	e.Sweep(e.Int("Rows"), 1, func(s Step) {
		load := func(name string) Vec { return s.Load(e.Ptr(name))[0] }
		weights := weightsAgain(e, exponentsBelow(e, load("LogSumExp"))(load("Weight")))
		s.Store(e.Ptr("Weight"), weights)
		s.Store(e.Ptr("Slope"), vec.MapWith(e.Mul, weights, e.Sub(load("Slope"), load("Mean"))))
	})

	out, sum := perHead(e, "Out"), perHead(e, "Sum")
	eachHead(func(key, query, gradient, weight, slope Ptr) {
		w, ds := e.Broadcast(weight), e.Broadcast(slope)
		e.Sweep(e.Int("Cols"), 1, func(s Step) {
			s.Store(out.Ptr, []Vec{e.MulAdd(ds, s.Load(query)[0], e.Mul(w, s.Load(gradient)[0]))})
			s.Store(sum.Ptr, []Vec{e.MulAdd(ds, s.Load(key)[0], s.Load(sum.Ptr)[0])})
		})
	}, out, sum)
}

// perHead returns an argument whose rows have no gaps between them.
func perHead(e Emitter, name string) cursor {
	return cursor{e.Ptr(name), func() Int { return e.Int("Cols") }}
}
