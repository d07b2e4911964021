package kernel

import (
	"math"

	"github.com/heed/heed/gen/vec"
)

var softmaxGradientsFamily = Family{"softmaxgradients", []Kernel{
	{Slot: "RowDots", Body: func(e Emitter) {
		sumRows(e, func(sums []Vec, s Step, x, y Ptr) { addProducts(e, sums, s.Load(x), s.Load(y)) })
	}},
	{Slot: "RowSums", Body: func(e Emitter) {
		sumRows(e, func(sums []Vec, s Step, x, _ Ptr) { e.Accumulate(e.Add, sums, s.Load(x)) })
	}},
	{Slot: "RowSlopes", Body: func(e Emitter) {
		rowSlopes(e, func(xs, ys []Vec, sum Vec) []Vec { return vec.Zip(e.Mul, ys, vec.MapWith(e.Sub, xs, sum)) })
	}},
	{Slot: "RowLogSlopes", Body: func(e Emitter) {
		rowSlopes(e, func(xs, ys []Vec, sum Vec) []Vec {
			weights := weight(e, vec.MapWith(e.Mul, ys, e.Const(math.Log2E)))
			return vec.Zip(func(w, x Vec) Vec { return e.NegMulAdd(w, sum, x) }, weights, xs)
		})
	}},
}}

// sumRows sets each row's Sum to the total of what add puts into its accumulators.
func sumRows(e Emitter, add func(sums []Vec, s Step, x, y Ptr)) {
	const groups = 2
	x, y, sum := strided(e, "X", vec.F32), strided(e, "Y", vec.F32), perRow(e, "Sum")
	eachRow(e, func() {
		sums := zeros(e, groups*e.Group())
		sweepGroups(e, e.Int("Cols"), groups, func(s Step, at, first int) { add(sums[first:], s, x.At(at), y.At(at)) })
		e.StoreFirst(sum.Ptr, e.Reduce(e.Add, sums))
	}, x, y, sum)
}

func rowSlopes(e Emitter, slopes func(xs, ys []Vec, sum Vec) []Vec) {
	x, y, sum := strided(e, "X", vec.F32), strided(e, "Y", vec.F32), perRow(e, "Sum")
	fillRows(e, func(s Step) []Vec {
		return vec.MapWith(e.Mul, slopes(s.Load(x.Ptr), s.Load(y.Ptr), e.Broadcast(sum.Ptr)), e.Float("Scale"))
	}, x, y, sum)
}
