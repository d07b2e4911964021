package neon

import (
	"github.com/heed/heed/gen/regalloc"
	"github.com/heed/heed/gen/vec"
)

const lanes = 4

// By size in bytes: the load or store of that much of a register, and the name of such a lane.
var (
	moveOf = map[int]string{4: "FMOVS", 8: "FMOVD", 16: "FMOVQ"}
	laneOf = map[int]string{1: "B", 2: "H", 4: "S"}
)

func (m *machine) FloatArg(f vec.Field) vec.Vec {
	return m.newVec(regalloc.Instr{Constant: argument(f)}, func(_ named, dst vector) {
		m.line("FMOVS %s, F%d", argument(f), dst)
		m.line("VDUP %s.S[0], %[1]s.S4", dst)
	})
}

func (m *machine) ConstBits(bits uint32) vec.Vec {
	return m.newVec(regalloc.Instr{Constant: bits}, func(_ named, dst vector) {
		if bits == 0 {
			m.line("VMOVI $0, %s.B16", dst)
			return
		}
		m.line("MOVW $%#x, %s", bits, temp)
		m.line("VDUP %s, %s.S4", temp, dst)
	})
}

func (m *machine) Iota() vec.Vec {
	return m.newVec(regalloc.Instr{Constant: "iota"}, func(_ named, dst vector) {
		m.line("MOVD $iota<>(SB), %s", temp)
		m.line("FMOVQ (%s), F%d", temp, dst)
	})
}

func (m *machine) Splat(n vec.Int) vec.Vec {
	n = m.variable(n)
	return m.unary(scvtf, m.newVec(plain, func(r named, dst vector) { m.line("VDUP %s, %s.S4", r.general(n.ID), dst) }, n.ID))
}

// widen spreads the elements in the low bytes of v over its lanes.
func (m *machine) widen(t vec.Elem, v vector) {
	switch t {
	case vec.F16:
		m.word(fcvtl.of(v, v))
	case vec.BF16:
		m.word(shll16.of(v, v))
	case vec.Int8:
		m.word(sxtl8.of(v, v))
		m.word(sxtl16.of(v, v))
	case vec.Byte:
		m.line("VUXTL %s.B8, %[1]s.H8", v)
		m.line("VUXTL %s.H4, %[1]s.S4", v)
	}
}

// narrow packs elements of type t into the low bytes of a register.
func (m *machine) narrow(t vec.Elem, v vec.Vec) vec.Vec {
	switch t {
	case vec.F16:
		return m.unary(fcvtn, v)
	case vec.BF16:
		return m.unary(shrn16, v)
	case vec.Int8:
		return m.unary(xtn8, m.unary(xtn16, v))
	}
	return v
}

func (m *machine) Load(p vec.Ptr) vec.Vec { return m.loadFirst(p, lanes) }

func (m *machine) loadFirst(p vec.Ptr, n int) vec.Vec {
	p = m.unindexed(p)
	return m.newVec(plain, func(r named, dst vector) {
		m.line("%s %s, F%d", moveOf[n*p.Elem.Size()], r.memory(p), dst)
		m.widen(p.Elem, dst)
	}, p.ID)
}

func (m *machine) Store(p vec.Ptr, v vec.Vec)      { m.storeFirst(p, v, lanes) }
func (m *machine) StoreFirst(p vec.Ptr, v vec.Vec) { m.storeFirst(p, v, 1) }

func (m *machine) storeFirst(p vec.Ptr, v vec.Vec, n int) {
	p, v = m.unindexed(p), m.narrow(p.Elem, v)
	m.Append(instr(func(r named) {
		m.line("%s F%d, %s", moveOf[n*p.Elem.Size()], r.vector(v.ID), r.memory(p))
	}, p.ID, v.ID))
}

func (m *machine) LoadPart(p vec.Ptr, part vec.Part) vec.Vec {
	p, size := m.unindexed(p), p.Elem.Size()
	return m.newVec(plain, func(r named, dst vector) {
		m.line("VMOVI $0, %s.B16", dst)
		m.eachLane(r, p, part, func(lane int) { m.line("VLD1.P %d(%s), %s.%s[%d]", size, temp, dst, laneOf[size], lane) })
		m.widen(p.Elem, dst)
	}, p.ID, part.Count.ID)
}

func (m *machine) StorePart(p vec.Ptr, v vec.Vec, part vec.Part) {
	p, v, size := m.unindexed(p), m.narrow(p.Elem, v), p.Elem.Size()
	m.Append(instr(func(r named) {
		m.eachLane(r, p, part, func(lane int) { m.line("VST1.P %s.%s[%d], %d(%s)", r.vector(v.ID), laneOf[size], lane, size, temp) })
	}, p.ID, v.ID, part.Count.ID))
}

// eachLane serves the lanes of a part one by one, with temp at p, since NEON has no masked access.
func (m *machine) eachLane(r named, p vec.Ptr, part vec.Part, serve func(lane int)) {
	done := m.NewLabel("part")
	m.line("ADD $%d, %s, %s", p.Offset*p.Elem.Size(), r.general(p.ID), temp)
	for lane := range lanes {
		m.line("CMP $%d, %s", lane, r.general(part.Count.ID))
		m.line("BLE %s", done)
		serve(lane)
	}
	m.label(done)
}

func (m *machine) Broadcast(p vec.Ptr) vec.Vec {
	p = m.Pointer(p)
	return m.newVec(plain, func(r named, dst vector) { m.line("VLD1R (%s), [%s.S4]", r.general(p.ID), dst) }, p.ID)
}

func (m *machine) Scalars(p vec.Ptr, n int) func(int) vec.Vec {
	all := m.loadFirst(p, n)
	return func(i int) vec.Vec { return vec.Vec{ID: all.ID, ByLane: true, Lane: i} }
}

func (m *machine) Prefetch(p vec.Ptr)    { m.prefetch("PLDL1KEEP", p) }
func (m *machine) PrefetchFar(p vec.Ptr) { m.prefetch("PLDL2KEEP", p) }

func (m *machine) prefetch(kind string, p vec.Ptr) {
	p = m.Pointer(p)
	m.Append(instr(func(r named) { m.line("PRFM (%s), %s", r.general(p.ID), kind) }, p.ID))
}

// Stream is a plain store, since Arm's cores notice runs of whole lines by themselves.
func (m *machine) Stream(p vec.Ptr, v vec.Vec) { m.Store(p, v) }

func (m *machine) Fence() {}
