// Package vec is the vector interface that every kernel is written against, once.
//
// A kernel is a Go function that takes an [Emitter]. It runs when code is generated: its own loops
// and slices unroll, while the emitter's loops and values become the machine's.
package vec

// ISA is what each instruction set implements. Floating-point results are IEEE 754's, rounded to
// nearest even, so they are the same everywhere. The exceptions are named below.
//
// Each operation returns a new value and leaves its operands alone. Only Set, SetInt and Move change
// one. A value made inside the body of a loop or branch must not be used outside it.
type ISA interface {
	Integers
	Memory
	Arithmetic
	// Words returns the operations on vectors of integers.
	Words() WordOps
	// Doubles returns those on vectors of float64. Kernels use them through [Emitter.InFloat64].
	Doubles() DoubleOps

	// If emits then for when c holds, and otherwise, which may be nil, for when it does not.
	If(c Cond, then, otherwise func())
	// While emits a loop that runs body as long as c holds.
	While(c Cond, body func())
}

// Integers are the counts and addresses. Operands may be literals, made with [N].
type Integers interface {
	IntArg(f Field) Int
	SetIntArg(f Field, a Int)
	PtrArg(f Field) Ptr
	// NewInt returns a copy of a that SetInt can change.
	NewInt(a Int) Int
	SetInt(dst, a Int)
	AddInt(a, b Int) Int
	SubInt(a, b Int) Int
	MulInt(a, b Int) Int
	LoadInt(p Ptr) Int
	StoreInt(p Ptr, a Int)
	// Pointer returns the address p in a register of its own, which Move can change.
	Pointer(p Ptr) Ptr
	Move(dst, p Ptr)
}

// Memory moves vectors. Loads widen 16-bit floats to float32, and bytes to integers. Stores round to
// F16, but merely cut to BF16.
type Memory interface {
	// FloatArg returns an argument in every lane. It is kept in a register as a constant is.
	FloatArg(f Field) Vec
	// ConstBits returns the bits in every lane. Ask for a constant where it is used: it is kept in
	// a register across the innermost loop if there is one to spare.
	ConstBits(bits uint32) Vec
	// Iota returns 0, 1, 2, … as floats.
	Iota() Vec
	// Splat returns n, which must fit 32 bits, as a float in every lane.
	Splat(n Int) Vec

	Load(p Ptr) Vec
	Store(p Ptr, v Vec)
	// LoadPart touches only the part's lanes, and gives zero in the others.
	LoadPart(p Ptr, part Part) Vec
	StorePart(p Ptr, v Vec, part Part)
	// Broadcast returns one float32 in every lane.
	Broadcast(p Ptr) Vec
	// Scalars readies n consecutive float32 values (1, 2 or 4) to be broadcast one at a time.
	// Each is good only as the first operand of MulAdd, which NEON then does by lane.
	Scalars(p Ptr, n int) func(i int) Vec
	// StoreFirst stores lane 0.
	StoreFirst(p Ptr, v Vec)
	// Prefetch starts to load the cache line at p, which may be any address at all.
	Prefetch(p Ptr)
	// PrefetchFar is Prefetch into the second-level cache, for data that is not needed soon.
	PrefetchFar(p Ptr)
	// Stream is Store for float32 that may bypass the caches. p must be aligned to a whole vector.
	Stream(p Ptr, v Vec)
	// Fence orders all earlier uses of Stream before all later stores.
	Fence()
}

// Arithmetic works on float32 lanes.
type Arithmetic interface {
	// Var returns a copy of a, for Set to change.
	Var(a Vec) Vec
	Set(dst, a Vec)
	Add(a, b Vec) Vec
	Sub(a, b Vec) Vec
	Mul(a, b Vec) Vec
	Div(a, b Vec) Vec
	Sqrt(a Vec) Vec
	// MulAdd returns a·b + c, rounded once. Portable code may round twice.
	MulAdd(a, b, c Vec) Vec
	// NegMulAdd returns c − a·b, rounded like MulAdd.
	NegMulAdd(a, b, c Vec) Vec
	// Max and Min are NaN if b is. If only a is NaN, or between +0 and −0, the choice differs by ISA.
	Max(a, b Vec) Vec
	Min(a, b Vec) Vec
	// ExactMax is NaN if either is, and puts +0 above −0, like Go's max. It costs more on x86.
	ExactMax(a, b Vec) Vec

	// Less and Equal are false where a lane is NaN.
	Less(a, b Vec) Mask
	Equal(a, b Vec) Mask
	Select(m Mask, yes, no Vec) Vec
	// Unzip cuts a and then b into blocks of span lanes, and returns the even and the odd blocks.
	// With a span of 4 or more it crosses the whole vector; with 1 it stays within each four lanes.
	Unzip(a, b Vec, span int) (even, odd Vec)
	// SwapPairs exchanges lanes 0 and 1, 2 and 3, and so on. It leaves a lone lane as it is.
	SwapPairs(a Vec) Vec
}
