package kernel

import (
	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

var dropoutFamily = Family{"dropout", []Kernel{
	{Slot: "DropRows", Body: dropRows},
	{Slot: "DropLanes", Body: dropLanes},
}}

// A dropStream is the state of dropout in each lane, held as the bits of floats.
type dropStream struct{ counter, salt Vec }

// next returns 0 or Scale in each lane, and moves the counters on by the given number of elements.
//
// The hash is two rounds of shift and multiply, with MurmurHash3's constants. The salt enters
// between them, so two streams whose counters overlap still have nothing in common.
func (s dropStream) next(e Emitter, elements int) Vec {
	w := e.Words()
	x := w.Bits(s.counter)
	x = w.Mul(w.Xor(x, w.ShiftRight(x, 16)), w.Const(0x85EBCA6B))
	x = w.Xor(x, w.Bits(s.salt))
	x = w.Mul(w.Xor(x, w.ShiftRight(x, 13)), w.Const(0xC2B2AE35))
	e.Set(s.counter, e.AddBits(s.counter, e.ConstBits(uint32(elements)*micro.DropStep)))
	return e.Select(e.Less(w.Floats(x), e.Float("Threshold")), e.Zero(), e.Float("Scale"))
}

// streamArguments returns the counters and the salts.
func streamArguments(e Emitter) (counters, salts Ptr) {
	return e.Ptr("Counters").As(vec.F32), e.Ptr("Salts").As(vec.F32)
}

func dropRows(e Emitter) {
	out, x, w := strided(e, "Out", vec.F32), strided(e, "X", vec.F32), e.Words()
	counters, salts := streamArguments(e)
	one := func() Int { return vec.N(1) }
	eachRow(e, func() {
		lanes := w.AsFloats(w.Mul(w.Truncate(e.Iota()), w.Const(micro.DropStep)))
		stream := dropStream{e.Var(e.AddBits(e.Broadcast(counters), lanes)), e.Broadcast(salts)}
		e.Sweep(e.Int("Cols"), 4, func(s Step) {
			s.Store(out.Ptr, vec.Map(s.Load(x.Ptr), func(x Vec) Vec { return e.Mul(x, stream.next(e, e.Lanes)) }))
		})
	}, out, x, cursor{counters, one}, cursor{salts, one})
}

func dropLanes(e Emitter) {
	out, width := e.Ptr("Out"), e.Int("Cols")
	counters, salts := streamArguments(e)
	eachColumn(e, width, func() {
		stream := dropStream{e.Var(e.Load(counters)), e.Load(salts)}
		downColumn(e, out, width, e.Int("Rows"), []int{4, 1}, func(at []Ptr) {
			for _, p := range at {
				e.Store(p, e.Mul(e.Load(p), stream.next(e, 1)))
			}
		})
	}, out, counters, salts)
}
