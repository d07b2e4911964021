package portable

import "github.com/heed/heed/gen/vec"

// doubles implements [vec.DoubleOps]. Go infers the type of most expressions.
type doubles struct{ *machine }

func (m *machine) Doubles() vec.DoubleOps { return doubles{m} }

func (d doubles) ConstBits(uint32) vec.Vec { return d.vecOf("float64(0)") }
func (d doubles) Mul(a, b vec.Vec) vec.Vec { return d.newVec("float64(%s * %s)", a, b) }

func (d doubles) LoadPart(p vec.Ptr, part vec.Part) vec.Vec { return d.loadOr(d.ConstBits(0), p, part) }
