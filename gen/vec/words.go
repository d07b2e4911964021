package vec

import (
	"math"
	"math/bits"
)

// Words is a vector of 32-bit integers. It is a type apart from [Vec], so that a kernel must say
// where it converts a number and where it merely looks at its bits.
type Words struct{ ID int }

// WordOps works on [Words]. Each type of lane but float32 has such an interface, which a method
// of [ISA] returns.
type WordOps interface {
	// Bits and AsFloats change the type alone. The result may share its operand's register, so it
	// is good only until that is Set.
	Bits(a Vec) Words
	AsFloats(a Words) Vec
	// Floats converts signed integers.
	Floats(a Words) Vec
	// Truncate rounds towards zero. Where the result does not fit, it differs by ISA.
	Truncate(a Vec) Words

	// Const returns x in every lane. It is kept in a register as [Memory.ConstBits] is.
	Const(x uint32) Words
	// Load and Store take elements of type Word or Int8. What is stored as Int8 must fit it.
	Load(p Ptr) Words
	Store(p Ptr, a Words)
	// StoreFirst stores lane 0 as a Word.
	StoreFirst(p Ptr, a Words)

	And(a, b Words) Words
	Or(a, b Words) Words
	Xor(a, b Words) Words
	Add(a, b Words) Words
	Sub(a, b Words) Words
	// Mul keeps the low 32 bits.
	Mul(a, b Words) Words
	// Max compares signed integers.
	Max(a, b Words) Words
	// The shifts bring in zeros. n is from 1 to 31.
	ShiftLeft(a Words, n int) Words
	ShiftRight(a Words, n int) Words

	// AddProducts adds p to sums[r][v], exactly and in place. It first fills in those that are no value yet.
	AddProducts(sums [][]Words, p ByteProduct)
	// Lookup readies the 16 bytes at table. The result replaces each byte, which is below 16, by its entry.
	Lookup(table Ptr) func(indexes Words) Words
	// Broadcast returns one Word in every lane.
	Broadcast(p Ptr) Words
}

// A ByteProduct is a sum for each row r and each lane of each vector v:
//
//	Σ (code k of the lane)·Rows[r][k]
type ByteProduct struct {
	// Codes returns codes 4·quad to 4·quad + 3 of each lane. They are unsigned numbers of the given
	// Bits, but whole bytes are signed on a table with SignedBytes.
	Codes       func(v, quad int) Words
	Bits, Quads int
	// Rows hold Int8 from −127 to 127, or their two digits where micro.Shape.Splits says so.
	Rows []Ptr
	// Lowest says that they may also hold −128.
	Lowest bool
}

// PairOps is what the [ISA] of a table with PairProducts has too.
type PairOps interface {
	// MulAddPairs adds the product of the upper bfloat16 of a and b to c, and then that of the lower ones.
	// It gives the bits of two MulAdd, unless a number is subnormal.
	MulAddPairs(a, b Words, c Vec) Vec
}

// MatrixOps is what the [ISA] of a table with MatrixProducts has too. Its vectors have four lanes.
type MatrixOps interface {
	// MulAddBytes takes a as two rows of eight signed bytes and b as two such columns. It adds their
	// product to c, whose lanes are the first row's two sums and then the second's.
	MulAddBytes(a, b, c Words) Words
	// Zip takes runs of one or two lanes from a and b in turn.
	Zip(a, b Words, lanes int) (low, high Words)
}

// ProductsInInt16 returns how many products of up to the given magnitude add up within 16 bits,
// rounded down to a power of two.
func ProductsInInt16(magnitude int) int { return 1 << (bits.Len(uint(math.MaxInt16/magnitude)) - 1) }

// OnBits applies an operation on integers to the bits of floats.
func (e Emitter) OnBits(op func(a, b Words) Words) func(a, b Vec) Vec {
	w := e.Words()
	return func(a, b Vec) Vec { return w.AsFloats(op(w.Bits(a), w.Bits(b))) }
}

// And works on the bits of floats.
func (e Emitter) And(a, b Vec) Vec { return e.OnBits(e.Words().And)(a, b) }

// Or works on the bits of floats.
func (e Emitter) Or(a, b Vec) Vec { return e.OnBits(e.Words().Or)(a, b) }

// Xor works on the bits of floats.
func (e Emitter) Xor(a, b Vec) Vec { return e.OnBits(e.Words().Xor)(a, b) }

// AddBits adds the bits of floats as integers.
func (e Emitter) AddBits(a, b Vec) Vec { return e.OnBits(e.Words().Add)(a, b) }

// SubBits subtracts the bits of floats as integers.
func (e Emitter) SubBits(a, b Vec) Vec { return e.OnBits(e.Words().Sub)(a, b) }

// ShiftLeft shifts the bits of floats.
func (e Emitter) ShiftLeft(a Vec, n int) Vec {
	w := e.Words()
	return w.AsFloats(w.ShiftLeft(w.Bits(a), n))
}

// ShiftRight shifts the bits of floats.
func (e Emitter) ShiftRight(a Vec, n int) Vec {
	w := e.Words()
	return w.AsFloats(w.ShiftRight(w.Bits(a), n))
}

// ToFloat converts the bits of floats, taken as signed integers.
func (e Emitter) ToFloat(a Vec) Vec { return e.Words().Floats(e.Words().Bits(a)) }
