package x86

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/heed/heed/gen/regalloc"
	"github.com/heed/heed/gen/vec"
)

const roundToNearestEven = operand.U8(0)

func (m *machine) vector(emit func(r named, dst int), uses ...int) vec.Vec {
	return vec.Vec{ID: m.define(regalloc.Vector, emit, uses...)}
}

func (m *machine) FloatArg(f vec.Field) vec.Vec {
	return m.constant(argument(f), func(dst reg.Physical) { m.avo.VBROADCASTSS(argument(f), dst) })
}

func (m *machine) constant(key any, emit func(dst reg.Physical)) vec.Vec {
	dst := m.Value(regalloc.Vector)
	in := m.instr(func(r named) { emit(r.vector(dst)) })
	in.Def, in.Constant = dst, key
	m.Append(in)
	return vec.Vec{ID: dst}
}

func (m *machine) ConstBits(bits uint32) vec.Vec {
	return m.constant(bits, func(dst reg.Physical) {
		if bits == 0 {
			m.avo.VXORPS(dst, dst, dst)
		} else {
			m.avo.VBROADCASTSS(m.pool.address(bits), dst)
		}
	})
}

func (m *machine) Iota() vec.Vec {
	return m.constant("iota", func(dst reg.Physical) { m.avo.VMOVUPS(m.pool.address(0), dst) })
}

func (m *machine) Splat(n vec.Int) vec.Vec {
	n = m.variable(n)
	return m.unary(m.avo.VCVTDQ2PS, m.vector(func(r named, dst int) {
		if m.is512() {
			m.avo.VPBROADCASTD(r.lookup(reg.GeneralPurpose, n.ID, reg.S32), r.vector(dst))
			return
		}
		m.avo.VMOVQ(r.general(n.ID), r.xmm(dst))
		m.avo.VPBROADCASTD(r.xmm(dst), r.vector(dst))
	}, n.ID))
}

// widen moves elements of type t from memory or a register into 32-bit lanes.
func (m *machine) widen(t vec.Elem, src, dst operand.Op) {
	switch t {
	case vec.F32, vec.Word:
		m.avo.VMOVUPS(src, dst)
	case vec.Int8:
		m.avo.VPMOVSXBD(src, dst)
	case vec.F16:
		m.avo.VCVTPH2PS(src, dst)
	case vec.BF16:
		m.avo.VPMOVZXWD(src, dst)
		m.avo.VPSLLD(operand.U8(16), dst, dst)
	default:
		m.avo.VPMOVZXBD(src, dst)
	}
}

// narrow packs 16-bit elements into the low half of a register.
func (m *machine) narrow(t vec.Elem, v vec.Vec) vec.Vec {
	if t == vec.F16 {
		return m.vector(func(r named, dst int) { m.avo.VCVTPS2PH(roundToNearestEven, r.vector(v.ID), r.sized(dst, 2)) }, v.ID)
	}
	v = m.unary(m.avo.VPSRLD, v, operand.U8(16))
	return m.vector(func(r named, dst int) {
		if m.is512() {
			m.avo.VPMOVDW(r.vector(v.ID), r.sized(dst, 2))
			return
		}
		m.avo.VPACKUSDW(r.vector(v.ID), r.vector(v.ID), r.vector(dst))
		m.avo.VPERMQ(operand.U8(0b1000), r.vector(dst), r.vector(dst))
	}, v.ID)
}

func (m *machine) Load(p vec.Ptr) vec.Vec {
	p = m.addressable(p)
	return m.vector(func(r named, dst int) { m.widen(p.Elem, r.memory(p), r.vector(dst)) }, p.ID, p.Index.ID)
}

func (m *machine) Store(p vec.Ptr, v vec.Vec) {
	if p = m.addressable(p); p.Elem != vec.F32 {
		v = m.narrow(p.Elem, v)
	}
	m.Append(m.instr(func(r named) { m.avo.VMOVUPS(r.sized(v.ID, p.Elem.Size()), r.memory(p)) }, p.ID, p.Index.ID, v.ID))
}

func (m *machine) LoadPart(p vec.Ptr, part vec.Part) vec.Vec {
	p = m.addressable(p)
	size := p.Elem.Size()
	switch {
	case m.is512():
		load := map[int]func(src, mask, dst operand.Op){4: m.avo.VMOVUPS_Z, 2: m.avo.VMOVDQU16_Z, 1: m.avo.VMOVDQU8_Z}[size]
		return m.vector(func(r named, dst int) {
			load(r.memory(p), r.opmask(part.Mask.ID), r.sized(dst, size))
			if p.Elem != vec.F32 {
				m.widen(p.Elem, r.sized(dst, size), r.vector(dst))
			}
		}, p.ID, p.Index.ID, part.Mask.ID)
	case p.Elem == vec.F32:
		return m.vector(func(r named, dst int) {
			m.avo.VMASKMOVPS(r.memory(p), r.vector(part.Mask.ID), r.vector(dst))
		}, p.ID, p.Index.ID, part.Mask.ID)
	}
	insert := map[int]func(lane, src, rest, dst operand.Op){2: m.avo.VPINSRW, 1: m.avo.VPINSRB}[size]
	return m.vector(func(r named, dst int) {
		m.avo.VPXOR(r.xmm(dst), r.xmm(dst), r.xmm(dst))
		m.eachLane(r, part, func(lane int) { insert(operand.U8(lane), r.memory(p.At(lane)), r.xmm(dst), r.xmm(dst)) })
		m.widen(p.Elem, r.xmm(dst), r.vector(dst))
	}, p.ID, p.Index.ID, part.Count.ID)
}

func (m *machine) StorePart(p vec.Ptr, v vec.Vec, part vec.Part) {
	if p = m.addressable(p); p.Elem != vec.F32 {
		v = m.narrow(p.Elem, v)
	}
	emit, needs := func(r named) {
		m.eachLane(r, part, func(lane int) { m.avo.VPEXTRW(operand.U8(lane), r.xmm(v.ID), r.memory(p.At(lane))) })
	}, part.Count.ID
	switch {
	case m.is512():
		store := map[int]func(...operand.Op){4: m.avo.VMOVUPS, 2: m.avo.VMOVDQU16}[p.Elem.Size()]
		emit, needs = func(r named) { store(r.sized(v.ID, p.Elem.Size()), r.opmask(part.Mask.ID), r.memory(p)) }, part.Mask.ID
	case p.Elem == vec.F32:
		emit, needs = func(r named) { m.avo.VMASKMOVPS(r.vector(v.ID), r.vector(part.Mask.ID), r.memory(p)) }, part.Mask.ID
	}
	m.Append(m.instr(emit, p.ID, p.Index.ID, v.ID, needs))
}

// eachLane serves the lanes of a part one by one, since AVX2 masks nothing smaller than 32 bits.
func (m *machine) eachLane(r named, part vec.Part, serve func(lane int)) {
	done := m.NewLabel("part")
	for lane := range m.shape.Lanes {
		m.avo.CMPQ(r.general(part.Count.ID), operand.I8(lane))
		m.avo.JLE(operand.LabelRef(done))
		serve(lane)
	}
	m.avo.Label(done)
}

func (m *machine) Broadcast(p vec.Ptr) vec.Vec {
	p = m.addressable(p)
	return m.vector(func(r named, dst int) { m.avo.VBROADCASTSS(r.memory(p), r.vector(dst)) }, p.ID, p.Index.ID)
}

func (m *machine) Scalars(p vec.Ptr, _ int) func(int) vec.Vec {
	return func(i int) vec.Vec { return m.Broadcast(p.At(i)) }
}

func (m *machine) StoreFirst(p vec.Ptr, v vec.Vec) {
	p = m.addressable(p)
	m.Append(m.instr(func(r named) { m.avo.VMOVSS(r.xmm(v.ID), r.memory(p)) }, p.ID, p.Index.ID, v.ID))
}

func (m *machine) Prefetch(p vec.Ptr)    { m.prefetch(m.avo.PREFETCHT0, p) }
func (m *machine) PrefetchFar(p vec.Ptr) { m.prefetch(m.avo.PREFETCHT1, p) }

func (m *machine) prefetch(op func(operand.Op), p vec.Ptr) {
	p = m.addressable(p)
	m.Append(m.instr(func(r named) { op(r.memory(p)) }, p.ID, p.Index.ID))
}

func (m *machine) Stream(p vec.Ptr, v vec.Vec) {
	p = m.addressable(p)
	m.Append(m.instr(func(r named) { m.avo.VMOVNTPS(r.vector(v.ID), r.memory(p)) }, p.ID, p.Index.ID, v.ID))
}

func (m *machine) Fence() { m.Append(m.instr(func(named) { m.avo.SFENCE() })) }
