package vec

import (
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/heed/heed/internal/micro"
)

// Emitter writes one kernel for one instruction set.
type Emitter struct {
	ISA
	micro.Shape
	Args   reflect.Type // the kernel's argument struct
	Number Elem         // what a lane holds: F32 or F64
}

// A Function is a kernel to emit: it takes one argument, named a, of the struct type Args.
type Function struct {
	Name string
	Args reflect.Type
	Body func(Emitter)
}

// FrameSize is the least stack frame for which Go's assembler adds a stack check to a function that
// calls nothing. That check is also where the scheduler preempts, between any two microkernels.
const FrameSize = 128

// Int loads an argument. Loading it again later is cheaper than holding a register for long.
func (e Emitter) Int(name string) Int { return e.IntArg(e.field(name, reflect.Int)) }

// SetArg changes an int argument, which thus serves as a variable that costs no register.
func (e Emitter) SetArg(name string, a Int) { e.SetIntArg(e.field(name, reflect.Int), a) }

// Float loads an argument into every lane.
func (e Emitter) Float(name string) Vec {
	if e.Number == F64 {
		return e.FloatArg(e.field(name+"64", reflect.Float64))
	}
	return e.FloatArg(e.field(name, reflect.Float32))
}

// Ptr loads an argument.
func (e Emitter) Ptr(name string) Ptr {
	f := e.field(name, reflect.Pointer, reflect.UnsafePointer)
	if f.Type.Kind() == reflect.UnsafePointer {
		return e.PtrArg(f).As(e.Number)
	}
	return e.PtrArg(f)
}

func (e Emitter) field(name string, kinds ...reflect.Kind) Field {
	f, ok := e.Args.FieldByName(name)
	if !ok || len(f.Index) != 1 || !slices.Contains(kinds, f.Type.Kind()) {
		panic(fmt.Sprintf("%v has no field %s of kind %v", e.Args, name, kinds))
	}
	return f
}

// Const returns x in every lane.
func (e Emitter) Const(x float32) Vec { return e.ConstBits(math.Float32bits(x)) }

// Zero returns +0 in every lane.
func (e Emitter) Zero() Vec { return e.ConstBits(0) }

// NegInf returns −∞ in every lane.
func (e Emitter) NegInf() Vec { return e.Const(float32(math.Inf(-1))) }

// Sign returns the sign bits of a.
func (e Emitter) Sign(a Vec) Vec { return e.And(a, e.ConstBits(1<<31)) }

// Abs returns |a|.
func (e Emitter) Abs(a Vec) Vec { return e.And(a, e.ConstBits(1<<31-1)) }

// Part returns the first count lanes.
func (e Emitter) Part(count Int) Part {
	if d, ok := e.ISA.(doubles); ok {
		return Part{count, d.singles.Part(e.AddInt(count, count)).Mask}
	}
	return Part{count, e.Less(e.Iota(), e.Splat(count))}
}

// Advance moves p on by n elements.
func (e Emitter) Advance(p Ptr, n Int) { e.Move(p, p.Plus(n, 1)) }

// Rows returns the addresses of n rows that start at p and lie stride apart, in few registers.
// Moving the returned bases moves all the rows; p itself stays.
func (e Emitter) Rows(p Ptr, stride Int, n int) (rows, bases []Ptr) {
	if stride.IsLiteral() {
		base := e.Pointer(p)
		return Make(n, func(i int) Ptr { return base.Plus(stride, i) }), []Ptr{base}
	}
	rowsPerBase := min(8/p.Elem.Size(), 2) + 1 // x86 scales an index by up to 8 bytes
	for i := range n {
		switch {
		case i == 0:
			bases = append(bases, e.Pointer(p))
		case i%rowsPerBase == 0:
			bases = append(bases, e.Pointer(e.Pointer(rows[i-1]).Plus(stride, 1)))
		}
		rows = append(rows, bases[i/rowsPerBase].Plus(stride, i%rowsPerBase))
	}
	return rows, bases
}

// Make returns n values made by f.
func Make[T any](n int, f func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

// Map applies f to each vector. Applying each step of a formula to several vectors in turn, rather
// than the whole formula to each, keeps independent work within the processor's reach.
func Map(xs []Vec, f func(x Vec) Vec) []Vec {
	return Make(len(xs), func(i int) Vec { return f(xs[i]) })
}

// MapWith applies op to each vector and the one operand b.
func MapWith(op func(a, b Vec) Vec, xs []Vec, b Vec) []Vec {
	return Map(xs, func(x Vec) Vec { return op(x, b) })
}

// Zip applies op to each pair of vectors.
func Zip(op func(a, b Vec) Vec, xs, ys []Vec) []Vec {
	return Make(len(xs), func(i int) Vec { return op(xs[i], ys[i]) })
}
