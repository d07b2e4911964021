package neon

import (
	"github.com/heed/heed/gen/regalloc"
	"github.com/heed/heed/gen/vec"
)

// doubles implements [vec.DoubleOps]. It moves each number as two of float32.
type doubles struct{ *machine }

func (m *machine) Doubles() vec.DoubleOps { return doubles{m} }

func (d doubles) FloatArg(f vec.Field) vec.Vec {
	return d.newVec(regalloc.Instr{Constant: argument(f)}, func(_ named, dst vector) {
		d.line("FMOVD %s, F%d", argument(f), dst)
		d.line("VDUP %s.D[0], %[1]s.D2", dst)
	})
}

func (d doubles) Load(p vec.Ptr) vec.Vec     { return d.machine.Load(p.As(vec.F32)) }
func (d doubles) Store(p vec.Ptr, v vec.Vec) { d.machine.Store(p.As(vec.F32), v) }

func (d doubles) halves(part vec.Part) vec.Part {
	return vec.Part{Count: d.AddInt(part.Count, part.Count)}
}

func (d doubles) LoadPart(p vec.Ptr, part vec.Part) vec.Vec {
	return d.machine.LoadPart(p.As(vec.F32), d.halves(part))
}

func (d doubles) StorePart(p vec.Ptr, v vec.Vec, part vec.Part) {
	d.machine.StorePart(p.As(vec.F32), v, d.halves(part))
}

func (d doubles) Broadcast(p vec.Ptr) vec.Vec {
	p = d.Pointer(p)
	return d.newVec(plain, func(r named, dst vector) { d.line("VLD1R (%s), [%s.D2]", r.general(p.ID), dst) }, p.ID)
}

func (d doubles) Scalars(p vec.Ptr, n int) func(int) vec.Vec {
	pairs := vec.Make((n+1)/2, func(i int) vec.Vec { return d.loadFirst(p.At(2*i).As(vec.F32), min(2*n, lanes)) })
	return func(i int) vec.Vec { return vec.Vec{ID: pairs[i/2].ID, ByLane: true, Lane: i % 2} }
}

func (d doubles) Mul(a, b vec.Vec) vec.Vec {
	return d.newVec(plain, func(r named, dst vector) { d.word(fmul.ofDoubles(dst, r.vector(a.ID), r.vector(b.ID))) }, whole(a), whole(b))
}

func (d doubles) MulAdd(a, b, c vec.Vec) vec.Vec {
	if !a.ByLane {
		return d.accumulate(fmla.ofDoubles, a.ID, b, c)
	}
	return d.accumulate(func(dst, x, y vector) word { return fmlaByDouble(dst, y, x, a.Lane) }, a.ID, b, c)
}

func (d doubles) Unzip(a, b vec.Vec, _ int) (even, odd vec.Vec) {
	return d.known("VUZP1", "D2", a, b), d.known("VUZP2", "D2", a, b)
}
