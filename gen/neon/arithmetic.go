package neon

import (
	"github.com/heed/heed/gen/regalloc"
	"github.com/heed/heed/gen/vec"
)

// whole returns v's value, which must stand for all of its register.
func whole(v vec.Vec) int {
	if v.ByLane {
		panic("a value of Scalars can only be the first operand of MulAdd")
	}
	return v.ID
}

func (m *machine) unary(op twoRegister, a vec.Vec) vec.Vec {
	return m.newVec(plain, func(r named, dst vector) { m.word(op.of(dst, r.vector(a.ID))) }, whole(a))
}

func (m *machine) binary(op threeSame, a, b vec.Vec) vec.Vec {
	return m.newVec(plain, func(r named, dst vector) { m.word(op.of(dst, r.vector(a.ID), r.vector(b.ID))) }, whole(a), whole(b))
}

// known emits an instruction that Go's assembler has, on lanes of the given arrangement.
func (m *machine) known(op, arrangement string, a, b vec.Vec) vec.Vec {
	return m.newVec(plain, func(r named, dst vector) {
		m.line("%s %s.%s, %s.%[3]s, %[5]s.%[3]s", op, r.vector(b.ID), arrangement, r.vector(a.ID), dst)
	}, whole(a), whole(b))
}

func (m *machine) move(dst, src vector) {
	if dst != src {
		m.line("VMOV %s.B16, %s.B16", src, dst)
	}
}

func (m *machine) Var(a vec.Vec) vec.Vec {
	dst := vec.Vec{ID: m.Value(regalloc.Vector)}
	m.Set(dst, a)
	return dst
}

func (m *machine) Set(dst, a vec.Vec) {
	in := instr(func(r named) { m.move(r.vector(dst.ID), r.vector(a.ID)) }, whole(a))
	in.Def, in.Copy = whole(dst), true
	m.Append(in)
}

func (m *machine) Add(a, b vec.Vec) vec.Vec      { return m.binary(fadd, a, b) }
func (m *machine) Sub(a, b vec.Vec) vec.Vec      { return m.binary(fsub, a, b) }
func (m *machine) Mul(a, b vec.Vec) vec.Vec      { return m.binary(fmul, a, b) }
func (m *machine) Div(a, b vec.Vec) vec.Vec      { return m.binary(fdiv, a, b) }
func (m *machine) Max(a, b vec.Vec) vec.Vec      { return m.binary(fmax, a, b) }
func (m *machine) Min(a, b vec.Vec) vec.Vec      { return m.binary(fmin, a, b) }
func (m *machine) ExactMax(a, b vec.Vec) vec.Vec { return m.binary(fmax, a, b) }
func (m *machine) Sqrt(a vec.Vec) vec.Vec        { return m.unary(fsqrt, a) }

func (m *machine) Less(a, b vec.Vec) vec.Mask  { return vec.Mask{ID: m.binary(fcmgt, b, a).ID} }
func (m *machine) Equal(a, b vec.Vec) vec.Mask { return vec.Mask{ID: m.binary(fcmeq, a, b).ID} }

func (m *machine) MulAdd(a, b, c vec.Vec) vec.Vec {
	if !a.ByLane {
		return m.accumulate(fmla.of, a.ID, b, c)
	}
	return m.accumulate(func(d, x, y vector) word { return fmlaByLane(d, y, x, a.Lane) }, a.ID, b, c)
}

func (m *machine) NegMulAdd(a, b, c vec.Vec) vec.Vec { return m.accumulate(fmls.of, whole(a), b, c) }

// accumulate emits an instruction that can only add to its destination.
func (m *machine) accumulate(op func(d, x, y vector) word, a int, b, c vec.Vec) vec.Vec {
	return m.newVec(regalloc.Instr{Apart: []int{a, b.ID}}, func(r named, dst vector) {
		m.move(dst, r.vector(c.ID))
		m.word(op(dst, r.vector(a), r.vector(b.ID)))
	}, whole(c), a, whole(b))
}

// Select picks the form that overwrites whichever operand shares the result's register.
func (m *machine) Select(mask vec.Mask, yes, no vec.Vec) vec.Vec {
	return m.newVec(plain, func(r named, dst vector) {
		mask, yes, no := r.vector(mask.ID), r.vector(yes.ID), r.vector(no.ID)
		switch dst {
		case no:
			m.line("VBIT %s.B16, %s.B16, %s.B16", mask, yes, dst)
		case yes:
			m.line("VBIF %s.B16, %s.B16, %s.B16", mask, no, dst)
		default:
			m.move(dst, mask)
			m.line("VBSL %s.B16, %s.B16, %s.B16", no, yes, dst)
		}
	}, whole(no), whole(yes), mask.ID)
}

func (m *machine) Unzip(a, b vec.Vec, _ int) (even, odd vec.Vec) {
	return m.known("VUZP1", "S4", a, b), m.known("VUZP2", "S4", a, b)
}

func (m *machine) SwapPairs(a vec.Vec) vec.Vec {
	return m.newVec(plain, func(r named, dst vector) { m.line("VREV64 %s.S4, %s.S4", r.vector(a.ID), dst) }, whole(a))
}
