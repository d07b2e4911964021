package x86

import (
	"github.com/mmcloughlin/avo/operand"

	"github.com/heed/heed/gen/regalloc"
	"github.com/heed/heed/gen/vec"
)

// An opcode takes its operands in Go's order: the reverse of Intel's, with the destination last.
type opcode = func(...operand.Op)

// The predicates of VCMPPS. None of them signals.
const (
	equal     = operand.U8(0x00)
	unordered = operand.U8(0x03)
	less      = operand.U8(0x11)
)

func (m *machine) unary(op opcode, a vec.Vec, immediate ...operand.Op) vec.Vec {
	return m.vector(func(r named, dst int) { op(append(immediate, r.vector(a.ID), r.vector(dst))...) }, a.ID)
}

func (m *machine) binary(op opcode, a, b vec.Vec, immediate ...operand.Op) vec.Vec {
	return m.vector(func(r named, dst int) {
		op(append(immediate, r.vector(b.ID), r.vector(a.ID), r.vector(dst))...)
	}, a.ID, b.ID)
}

func (m *machine) Var(a vec.Vec) vec.Vec {
	dst := vec.Vec{ID: m.Value(regalloc.Vector)}
	m.Set(dst, a)
	return dst
}

func (m *machine) Set(dst, a vec.Vec) {
	m.assign(dst.ID, a.ID, func(r named) { m.avo.VMOVAPS(r.vector(a.ID), r.vector(dst.ID)) })
}

func (m *machine) Add(a, b vec.Vec) vec.Vec { return m.binary(m.avo.VADDPS, a, b) }
func (m *machine) Sub(a, b vec.Vec) vec.Vec { return m.binary(m.avo.VSUBPS, a, b) }
func (m *machine) Mul(a, b vec.Vec) vec.Vec { return m.binary(m.avo.VMULPS, a, b) }
func (m *machine) Div(a, b vec.Vec) vec.Vec { return m.binary(m.avo.VDIVPS, a, b) }
func (m *machine) Sqrt(a vec.Vec) vec.Vec   { return m.unary(m.avo.VSQRTPS, a) }
func (m *machine) Max(a, b vec.Vec) vec.Vec { return m.binary(m.avo.VMAXPS, a, b) }
func (m *machine) Min(a, b vec.Vec) vec.Vec { return m.binary(m.avo.VMINPS, a, b) }

func (m *machine) MulAdd(a, b, c vec.Vec) vec.Vec {
	return m.fused(m.avo.VFMADD231PS, m.avo.VFMADD213PS, a, b, c)
}

func (m *machine) NegMulAdd(a, b, c vec.Vec) vec.Vec {
	return m.fused(m.avo.VFNMADD231PS, m.avo.VFNMADD213PS, a, b, c)
}

// fused picks the form that overwrites whichever operand shares the result's register.
func (m *machine) fused(intoAddend, intoFactor opcode, a, b, c vec.Vec) vec.Vec {
	return m.vector(func(r named, dst int) {
		d, a, b, c := r.vector(dst), r.vector(a.ID), r.vector(b.ID), r.vector(c.ID)
		switch d {
		case c:
			intoAddend(b, a, d)
		case a:
			intoFactor(c, b, d)
		case b:
			intoFactor(c, a, d)
		default:
			m.avo.VMOVAPS(c, d)
			intoAddend(b, a, d)
		}
	}, c.ID, a.ID, b.ID)
}

// ExactMax takes the maximum both ways round, which differ only between zeros or with a NaN.
func (m *machine) ExactMax(a, b vec.Vec) vec.Vec {
	both, nan := m.binary(m.avo.VANDPS, m.Max(a, b), m.Max(b, a)), m.compare(unordered, a, b)
	if m.is512() {
		return m.Select(nan, m.ConstBits(1<<32-1), both)
	}
	return m.binary(m.avo.VORPS, both, vec.Vec{ID: nan.ID})
}

func (m *machine) Less(a, b vec.Vec) vec.Mask  { return m.compare(less, a, b) }
func (m *machine) Equal(a, b vec.Vec) vec.Mask { return m.compare(equal, a, b) }

func (m *machine) compare(predicate operand.U8, a, b vec.Vec) vec.Mask {
	if !m.is512() {
		return vec.Mask{ID: m.binary(m.avo.VCMPPS, a, b, predicate).ID}
	}
	return vec.Mask{ID: m.define(regalloc.Predicate, func(r named, dst int) {
		m.avo.VCMPPS(predicate, r.vector(b.ID), r.vector(a.ID), r.opmask(dst))
	}, a.ID, b.ID)}
}

func (m *machine) Select(mask vec.Mask, yes, no vec.Vec) vec.Vec {
	return m.vector(func(r named, dst int) {
		if m.is512() {
			m.avo.VBLENDMPS(r.vector(yes.ID), r.vector(no.ID), r.opmask(mask.ID), r.vector(dst))
		} else {
			m.avo.VBLENDVPS(r.vector(mask.ID), r.vector(yes.ID), r.vector(no.ID), r.vector(dst))
		}
	}, no.ID, yes.ID, mask.ID)
}

func (m *machine) Unzip(a, b vec.Vec, span int) (even, odd vec.Vec) {
	op, picks := m.avo.VSHUFPS, [2]operand.U8{0x88, 0xDD}
	switch {
	case span == 8:
		op, picks = m.avo.VSHUFF32X4, [2]operand.U8{0x44, 0xEE}
	case span == 4 && m.is512():
		op = m.avo.VSHUFF32X4
	case span == 4:
		op, picks = func(o ...operand.Op) { m.avo.VPERM2F128(o[0], o[1], o[2], o[3]) }, [2]operand.U8{0x20, 0x31}
	}
	return m.binary(op, a, b, picks[0]), m.binary(op, a, b, picks[1])
}

func (m *machine) SwapPairs(a vec.Vec) vec.Vec {
	return m.binary(m.avo.VSHUFPS, a, a, operand.U8(0b10_11_00_01))
}
