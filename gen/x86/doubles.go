package x86

import (
	"github.com/mmcloughlin/avo/reg"

	"github.com/heed/heed/gen/vec"
)

// doubles implements [vec.DoubleOps]. It moves each number as two of float32.
type doubles struct{ *machine }

func (m *machine) Doubles() vec.DoubleOps { return doubles{m} }

func (d doubles) FloatArg(f vec.Field) vec.Vec {
	return d.constant(argument(f), func(dst reg.Physical) { d.avo.VBROADCASTSD(argument(f), dst) })
}

func (d doubles) Load(p vec.Ptr) vec.Vec     { return d.machine.Load(p.As(vec.F32)) }
func (d doubles) Store(p vec.Ptr, v vec.Vec) { d.machine.Store(p.As(vec.F32), v) }

func (d doubles) LoadPart(p vec.Ptr, part vec.Part) vec.Vec {
	return d.machine.LoadPart(p.As(vec.F32), part)
}

func (d doubles) StorePart(p vec.Ptr, v vec.Vec, part vec.Part) {
	d.machine.StorePart(p.As(vec.F32), v, part)
}

func (d doubles) Broadcast(p vec.Ptr) vec.Vec {
	p = d.addressable(p)
	return d.vector(func(r named, dst int) { d.avo.VBROADCASTSD(r.memory(p), r.vector(dst)) }, p.ID, p.Index.ID)
}

func (d doubles) Scalars(p vec.Ptr, _ int) func(int) vec.Vec {
	return func(i int) vec.Vec { return d.Broadcast(p.At(i)) }
}

func (d doubles) Mul(a, b vec.Vec) vec.Vec { return d.binary(d.avo.VMULPD, a, b) }

func (d doubles) MulAdd(a, b, c vec.Vec) vec.Vec {
	return d.fused(d.avo.VFMADD231PD, d.avo.VFMADD213PD, a, b, c)
}

func (d doubles) Unzip(a, b vec.Vec, span int) (even, odd vec.Vec) {
	if span == 1 {
		return d.binary(d.avo.VUNPCKLPD, a, b), d.binary(d.avo.VUNPCKHPD, a, b)
	}
	return d.machine.Unzip(a, b, 2*span)
}
