package neon

import "github.com/heed/heed/gen/vec"

// words implements [vec.WordOps].
type words struct{ m *machine }

func (m *machine) Words() vec.WordOps { return words{m} }

func (w words) Bits(a vec.Vec) vec.Words     { return vec.Words{ID: whole(a)} }
func (w words) AsFloats(a vec.Words) vec.Vec { return vec.Vec{ID: a.ID} }

func (w words) known(op, arrangement string, a, b vec.Words) vec.Words {
	return w.Bits(w.m.known(op, arrangement, w.AsFloats(a), w.AsFloats(b)))
}

func (w words) shift(op string, a vec.Words, n int) vec.Words {
	return w.Bits(w.m.newVec(plain, func(r named, dst vector) { w.m.line("%s $%d, %s.S4, %s.S4", op, n, r.vector(a.ID), dst) }, a.ID))
}

func (w words) Floats(a vec.Words) vec.Vec        { return w.m.unary(scvtf, w.AsFloats(a)) }
func (w words) Truncate(a vec.Vec) vec.Words      { return w.Bits(w.m.unary(fcvtzs, a)) }
func (w words) Const(x uint32) vec.Words          { return w.Bits(w.m.ConstBits(x)) }
func (w words) Load(p vec.Ptr) vec.Words          { return w.Bits(w.m.Load(p)) }
func (w words) Store(p vec.Ptr, a vec.Words)      { w.m.Store(p, w.AsFloats(a)) }
func (w words) StoreFirst(p vec.Ptr, a vec.Words) { w.m.StoreFirst(p, w.AsFloats(a)) }
func (w words) And(a, b vec.Words) vec.Words      { return w.known("VAND", "B16", a, b) }
func (w words) Or(a, b vec.Words) vec.Words       { return w.known("VORR", "B16", a, b) }
func (w words) Xor(a, b vec.Words) vec.Words      { return w.known("VEOR", "B16", a, b) }
func (w words) Add(a, b vec.Words) vec.Words      { return w.known("VADD", "S4", a, b) }
func (w words) Sub(a, b vec.Words) vec.Words      { return w.known("VSUB", "S4", a, b) }

func (w words) ShiftLeft(a vec.Words, n int) vec.Words  { return w.shift("VSHL", a, n) }
func (w words) ShiftRight(a vec.Words, n int) vec.Words { return w.shift("VUSHR", a, n) }

func (w words) Mul(a, b vec.Words) vec.Words {
	return w.Bits(w.m.binary(mul, w.AsFloats(a), w.AsFloats(b)))
}

func (w words) Max(a, b vec.Words) vec.Words {
	return w.Bits(w.m.binary(smax, w.AsFloats(a), w.AsFloats(b)))
}

func (w words) Lookup(table vec.Ptr) func(vec.Words) vec.Words {
	entries := w.Load(table.As(vec.Word))
	return func(indexes vec.Words) vec.Words {
		return w.Bits(w.m.newVec(plain, func(r named, dst vector) {
			w.m.line("VTBL %s.B16, [%s.B16], %s.B16", r.vector(indexes.ID), r.vector(entries.ID), dst)
		}, indexes.ID, entries.ID))
	}
}
