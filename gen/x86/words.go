package x86

import (
	"github.com/mmcloughlin/avo/operand"

	"github.com/heed/heed/gen/vec"
)

// words implements [vec.WordOps].
type words struct{ m *machine }

func (m *machine) Words() vec.WordOps { return words{m} }

func (w words) Bits(a vec.Vec) vec.Words     { return vec.Words{ID: a.ID} }
func (w words) AsFloats(a vec.Words) vec.Vec { return vec.Vec{ID: a.ID} }

func (w words) unary(op opcode, a vec.Words, immediate ...operand.Op) vec.Words {
	return w.Bits(w.m.unary(op, w.AsFloats(a), immediate...))
}

func (w words) binary(op opcode, a, b vec.Words) vec.Words {
	return w.Bits(w.m.binary(op, w.AsFloats(a), w.AsFloats(b)))
}

func (w words) Floats(a vec.Words) vec.Vec   { return w.m.unary(w.m.avo.VCVTDQ2PS, w.AsFloats(a)) }
func (w words) Truncate(a vec.Vec) vec.Words { return w.Bits(w.m.unary(w.m.avo.VCVTTPS2DQ, a)) }
func (w words) Const(x uint32) vec.Words     { return w.Bits(w.m.ConstBits(x)) }
func (w words) Load(p vec.Ptr) vec.Words     { return w.Bits(w.m.Load(p)) }
func (w words) And(a, b vec.Words) vec.Words { return w.binary(w.m.avo.VANDPS, a, b) }
func (w words) Or(a, b vec.Words) vec.Words  { return w.binary(w.m.avo.VORPS, a, b) }
func (w words) Xor(a, b vec.Words) vec.Words { return w.binary(w.m.avo.VXORPS, a, b) }
func (w words) Add(a, b vec.Words) vec.Words { return w.binary(w.m.avo.VPADDD, a, b) }
func (w words) Sub(a, b vec.Words) vec.Words { return w.binary(w.m.avo.VPSUBD, a, b) }
func (w words) Mul(a, b vec.Words) vec.Words { return w.binary(w.m.avo.VPMULLD, a, b) }
func (w words) Max(a, b vec.Words) vec.Words { return w.binary(w.m.avo.VPMAXSD, a, b) }

func (w words) ShiftLeft(a vec.Words, n int) vec.Words {
	return w.unary(w.m.avo.VPSLLD, a, operand.U8(n))
}

func (w words) ShiftRight(a vec.Words, n int) vec.Words {
	return w.unary(w.m.avo.VPSRLD, a, operand.U8(n))
}

func (w words) StoreFirst(p vec.Ptr, a vec.Words) { w.m.StoreFirst(p, w.AsFloats(a)) }

func (w words) Store(p vec.Ptr, a vec.Words) {
	m := w.m
	if p.Elem == vec.Word {
		m.Store(p.As(vec.F32), w.AsFloats(a))
		return
	}
	if p = m.addressable(p); m.is512() {
		m.Append(m.instr(func(r named) { m.avo.VPMOVDB(r.vector(a.ID), r.memory(p)) }, p.ID, p.Index.ID, a.ID))
		return
	}
	upper := m.vector(func(r named, dst int) { m.avo.VEXTRACTI128(operand.U8(1), r.vector(a.ID), r.xmm(dst)) }, a.ID)
	halves := w.binary(m.avo.VPACKSSDW, a, w.Bits(upper))
	bytes := w.binary(m.avo.VPACKSSWB, halves, halves)
	m.Append(m.instr(func(r named) { m.avo.VMOVQ(r.xmm(bytes.ID), r.memory(p)) }, p.ID, p.Index.ID, bytes.ID))
}

func (w words) Lookup(table vec.Ptr) func(vec.Words) vec.Words {
	m := w.m
	entries := w.Bits(m.vector(func(r named, dst int) {
		if m.is512() {
			m.avo.VBROADCASTI32X4(r.memory(table), r.vector(dst))
		} else {
			m.avo.VBROADCASTI128(r.memory(table), r.vector(dst))
		}
	}, table.ID))
	return func(indexes vec.Words) vec.Words { return w.binary(m.avo.VPSHUFB, entries, indexes) }
}
