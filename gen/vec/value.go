package vec

import "reflect"

// Vec is a vector of float32 lanes, or of float64 after [Emitter.InFloat64].
type Vec struct {
	ID int
	// ByLane marks a value of Scalars that stands for lane Lane of the register alone.
	ByLane bool
	Lane   int
}

// Mask holds a truth value for each lane.
type Mask struct{ ID int }

// Part is the first Count lanes of a vector. Count may be below zero or above the lanes.
type Part struct {
	Count Int
	Mask  Mask
}

// Int is a Go int: a variable, or with ID 0 a literal.
type Int struct{ ID, Literal int }

// N returns the literal n.
func N(n int) Int { return Int{Literal: n} }

// IsLiteral reports whether the value is known while generating.
func (a Int) IsLiteral() bool { return a.ID == 0 }

// Relation is a signed comparison, as Go writes it.
type Relation string

// Cond is a comparison of two integers.
type Cond struct {
	A        Int
	Relation Relation
	B        Int
}

// Below is a < b.
func (a Int) Below(b Int) Cond { return Cond{a, "<", b} }

// AtLeast is a ≥ b.
func (a Int) AtLeast(b Int) Cond { return Cond{a, ">=", b} }

// Is is a = b.
func (a Int) Is(b Int) Cond { return Cond{a, "==", b} }

// Not returns the opposite condition.
func (c Cond) Not() Cond {
	c.Relation = map[Relation]Relation{"<": ">=", ">=": "<", "==": "!=", "!=": "=="}[c.Relation]
	return c
}

// Elem is the type that a pointer points to.
type Elem int

// The element types. The first three are numbered like micro.Storage.
const (
	F32 Elem = iota
	F16
	BF16
	Byte
	GoInt
	Int8
	Word // a 32-bit integer
	F64
)

// Size returns the bytes in an element, on a 64-bit machine.
func (t Elem) Size() int { return [...]int{4, 2, 2, 1, 8, 1, 4, 8}[t] }

// Ptr is the address of element Offset + Index·Times, counted from the pointer variable ID.
// At and Plus emit no code. Forming an address outside the data is harmless.
type Ptr struct {
	ID     int
	Elem   Elem
	Offset int
	Index  Int
	Times  int // 0 if there is no index
}

// At returns the address n elements on.
func (p Ptr) At(n int) Ptr {
	p.Offset += n
	return p
}

// Plus returns the address n·times elements on. An address takes one such term; a power of two
// for times is cheapest.
func (p Ptr) Plus(n Int, times int) Ptr {
	switch {
	case n.IsLiteral() || times == 0:
		return p.At(n.Literal * times)
	case p.Times != 0:
		panic("an address with two indexes: put the first in a register with Pointer")
	}
	p.Index, p.Times = n, times
	return p
}

// As returns the same address as one of another type. It gives an unsafe.Pointer its type, too.
func (p Ptr) As(t Elem) Ptr {
	offset, times := p.Offset*p.Elem.Size(), p.Times*p.Elem.Size()
	if offset%t.Size() != 0 || times%t.Size() != 0 {
		panic("an address lies between the elements of its new type")
	}
	p.Elem, p.Offset, p.Times = t, offset/t.Size(), times/t.Size()
	return p
}

// Field is one field of a kernel's argument struct.
type Field = reflect.StructField

// ElemOf returns the element type of a pointer argument.
func ElemOf(f Field) Elem {
	if f.Type.Kind() == reflect.UnsafePointer {
		return F32
	}
	t, ok := map[reflect.Kind]Elem{reflect.Float32: F32, reflect.Bool: Byte, reflect.Int: GoInt, reflect.Uint32: Word}[f.Type.Elem().Kind()]
	if !ok {
		panic("argument " + f.Name + " points to an unsupported type")
	}
	return t
}
