package kernel

import (
	"reflect"

	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

var normFamily = Family{"norm", []Kernel{
	{Slot: "Moments", Body: moments},
	{Slot: "Normalize", Body: func(e Emitter) { normalizeRows(e, false) }},
	{Slot: "NormalizeBiased", Body: func(e Emitter) { normalizeRows(e, true) }},
}}

// rowStats walks an argument that holds a struct of floats for each row.
type rowStats struct {
	cursor
	fields reflect.Type
}

func newRowStats[T any](e Emitter, name string) rowStats {
	return rowStats{spaced(e, name, reflect.TypeFor[T]().NumField()), reflect.TypeFor[T]()}
}

// field returns the address of one of the current row's statistics.
func (s rowStats) field(name string) Ptr {
	f, _ := s.fields.FieldByName(name)
	return s.At(f.Index[0])
}

// affine returns the function x·times + plus, with two of the current row's statistics.
func (s rowStats) affine(e Emitter, times, plus string) func(x Vec) Vec {
	a, b := e.Broadcast(s.field(times)), e.Broadcast(s.field(plus))
	return func(x Vec) Vec { return e.MulAdd(x, a, b) }
}

func moments(e Emitter) {
	const groups = 2
	x, stats := strided(e, "X", vec.F32), newRowStats[micro.RowStats](e, "Stats")
	eachRow(e, func() {
		deviation := stats.affine(e, "Factor", "Offset")
		sums, squares := zeros(e, groups*e.Group()), zeros(e, groups*e.Group())
		sweepGroups(e, e.Int("Cols"), groups, func(s Step, at, first int) {
			ds := s.Pad(vec.Map(s.Load(x.At(at)), deviation), 0)
			e.Accumulate(e.Add, sums[first:], ds)
			addProducts(e, squares[first:], ds, ds)
		})
		e.StoreFirst(stats.field("Sum"), e.Reduce(e.Add, sums))
		e.StoreFirst(stats.field("Squares"), e.Reduce(e.Add, squares))
	}, x, stats.cursor)
}

// normalizeRows fetches the next rows while it writes these, so that moments finds them in cache.
func normalizeRows(e Emitter, biased bool) {
	const line = 16 // elements in a cache line
	out, x, stats := strided(e, "Out", vec.F32), strided(e, "X", vec.F32), newRowStats[micro.RowStats](e, "Stats")
	weights := strided(e, "Weight", vec.F32)
	bias := cursor{e.Ptr("Bias"), weights.step}
	ahead := cursor{e.Pointer(x.Plus(e.Int("Ahead"), 1)), x.step}
	eachRow(e, func() {
		deviation, standard := stats.affine(e, "Factor", "Offset"), stats.affine(e, "Scale", "Shift")
		e.Sweep(e.Int("Cols"), 4, func(s Step) {
			for at := 0; at < s.Vectors*e.Lanes; at += line {
				e.Prefetch(ahead.Plus(s.Start, 1).At(at))
			}
			zs, ws := vec.Map(vec.Map(s.Load(x.Ptr), deviation), standard), s.Load(weights.Ptr)
			if !biased {
				s.Store(out.Ptr, vec.Zip(e.Mul, zs, ws))
				return
			}
			bs := s.Load(bias.Ptr)
			s.Store(out.Ptr, vec.Make(len(zs), func(i int) Vec { return e.MulAdd(zs[i], ws[i], bs[i]) }))
		})
	}, out, x, ahead, weights, bias, stats.cursor)
}
