package vec

// DoubleOps is the part of [ISA] that also works on float64 lanes: enough for matrix products.
type DoubleOps interface {
	Integers
	If(c Cond, then, otherwise func())
	While(c Cond, body func())

	FloatArg(f Field) Vec
	// ConstBits takes only zero.
	ConstBits(bits uint32) Vec
	Load(p Ptr) Vec
	Store(p Ptr, v Vec)
	LoadPart(p Ptr, part Part) Vec
	StorePart(p Ptr, v Vec, part Part)
	Broadcast(p Ptr) Vec
	Scalars(p Ptr, n int) func(i int) Vec
	Prefetch(p Ptr)
	PrefetchFar(p Ptr)

	Var(a Vec) Vec
	Set(dst, a Vec)
	Mul(a, b Vec) Vec
	MulAdd(a, b, c Vec) Vec
	// Unzip takes a span of 1, which stays within each two lanes, or of 2.
	Unzip(a, b Vec, span int) (even, odd Vec)
}

// doubles makes an ISA of DoubleOps. Any other operation panics while generating.
type doubles struct {
	DoubleOps
	missing
	singles Emitter
}

type missing struct{ ISA }

// InFloat64 returns an emitter whose vectors, and whose untyped pointers, hold float64.
// Its float argument X is the field X64.
func (e Emitter) InFloat64() Emitter {
	e.ISA = doubles{DoubleOps: e.Doubles(), singles: e}
	e.Number, e.Lanes = F64, max(e.Lanes/2, 1)
	return e
}
