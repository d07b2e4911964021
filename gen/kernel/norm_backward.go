package kernel

import (
	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

var normBackwardFamily = Family{"normbackward", []Kernel{
	{Slot: "NormTrends", Body: normTrends},
	{Slot: "NormBackward", Body: normBackward},
}}

// normRows is what both backward passes of a norm walk.
type normRows struct {
	dout, x, weight cursor
	stats, trends   rowStats
}

func newNormRows(e Emitter) normRows {
	return normRows{
		strided(e, "DOut", vec.F32), strided(e, "X", vec.F32), strided(e, "Weight", vec.F32),
		newRowStats[micro.RowStats](e, "Stats"), newRowStats[micro.RowTrend](e, "Trends"),
	}
}

// each runs body for each row, with the function that normalises a step of it.
func (n normRows) each(e Emitter, body func(normalized func(Step) []Vec), outputs ...cursor) {
	eachRow(e, func() {
		deviation, standard := n.stats.affine(e, "Factor", "Offset"), n.stats.affine(e, "Scale", "Shift")
		body(func(s Step) []Vec { return vec.Map(vec.Map(s.Load(n.x.Ptr), deviation), standard) })
	}, append(outputs, n.dout, n.x, n.weight, n.stats.cursor, n.trends.cursor)...)
}

func normTrends(e Emitter) {
	n := newNormRows(e)
	dweight, dbias := cursor{e.Ptr("DWeight"), n.weight.step}, cursor{e.Ptr("DBias"), n.weight.step}
	n.each(e, func(normalized func(Step) []Vec) {
		levels, slopes := zeros(e, e.Group()), zeros(e, e.Group())
		sweepGroups(e, e.Int("Cols"), 1, func(s Step, _, _ int) {
			incoming := s.Load(n.dout.Ptr)
			s.Store(dbias.Ptr, vec.Zip(e.Add, s.Load(dbias.Ptr), incoming))
			along := vec.Zip(e.Mul, incoming, s.Pad(normalized(s), 0))
			s.Store(dweight.Ptr, vec.Zip(e.Add, s.Load(dweight.Ptr), along))
			weights := s.Load(n.weight.Ptr)
			addProducts(e, levels, incoming, weights)
			addProducts(e, slopes, along, weights)
		})
		e.StoreFirst(n.trends.field("Level"), e.Reduce(e.Add, levels))
		e.StoreFirst(n.trends.field("Slope"), e.Reduce(e.Add, slopes))
	}, dweight, dbias)
}

func normBackward(e Emitter) {
	n, dx := newNormRows(e), strided(e, "DX", vec.F32)
	n.each(e, func(normalized func(Step) []Vec) {
		trend := func(name string) Vec { return e.Broadcast(n.trends.field(name)) }
		minusLevel, slope, gain := e.Sub(e.Zero(), trend("Level")), trend("Slope"), trend("Gain")
		next := vec.Make(2, func(i int) Ptr {
			row := []cursor{n.dout, n.x}[i]
			return e.Pointer(row.Plus(e.MulInt(e.Int("Ahead"), row.step()), 1))
		})
		e.Sweep(e.Int("Cols"), e.Registers/8, func(s Step) {
			for at := 0; at < s.Vectors*e.Lanes; at += lineBytes / 4 {
				for _, row := range next {
					e.Prefetch(row.Plus(s.Start, 1).At(at))
				}
			}
			rests := vec.Zip(func(dout, weight Vec) Vec { return e.MulAdd(dout, weight, minusLevel) }, s.Load(n.dout.Ptr), s.Load(n.weight.Ptr))
			s.Store(dx.Ptr, vec.Zip(func(z, rest Vec) Vec { return e.Mul(e.NegMulAdd(z, slope, rest), gain) }, normalized(s), rests))
		})
	}, dx)
}
