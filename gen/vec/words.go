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

	// Multiplier readies codes to be multiplied many times over. Each byte of them is an unsigned
	// number of the given bits, and the lanes of codes[v][q] hold numbers 4q to 4q+3 of their series.
	Multiplier(codes [][]Words, bits int) Multiplier
}

// A Multiplier returns exact sums of products, for each of its vectors v and each of the rows r:
//
//	sums[r][v] = Σ (code k of the lane's series − z)·rows[r][k]
//
// The rows hold Int8 from −127 to 127. starts[r] points to the Word −z·Σ rows[r][k], and starts is
// nil if z is 0. For codes of 8 bits, z must be 128, and on a table that SplitsBytes a row is
// its low digits followed by its high ones: see micro.Shape.
type Multiplier func(rows, starts []Ptr) (sums [][]Words)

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
