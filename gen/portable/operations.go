package portable

import (
	"fmt"
	"math"

	"github.com/heed/heed/gen/vec"
)

func integer(a vec.Int) expression {
	if a.IsLiteral() {
		return compose("%d", a.Literal)
	}
	return variable("n", a.ID)
}

// offset returns how many bytes p lies from its base.
func offset(p vec.Ptr) expression {
	bytes := func(elements int) string {
		if p.Elem == vec.GoInt {
			return fmt.Sprintf("%+d*intSize", elements)
		}
		return fmt.Sprintf("%+d", elements*p.Elem.Size())
	}
	sum := variable("n", p.ID)
	if p.Times != 0 {
		sum = compose("%s%s*%s", sum, bytes(p.Times), integer(p.Index))
	}
	if p.Offset != 0 {
		sum = compose("%s%s", sum, bytes(p.Offset))
	}
	return sum
}

var goTypes = [...]string{
	vec.F32: "float32", vec.F16: "uint16", vec.BF16: "uint16", vec.Byte: "byte", vec.GoInt: "int", vec.Int8: "int8", vec.Word: "uint32",
	vec.F64: "float64",
}

// place returns the arguments of at.
func place(p vec.Ptr) expression { return compose("%s, %s", variable("p", p.ID), offset(p)) }

func address(p vec.Ptr) expression { return compose("at[%s](%s)", goTypes[p.Elem], place(p)) }

func (m *machine) newInt(format string, args ...any) vec.Int {
	return vec.Int{ID: m.newValue("n", compose(format, args...))}
}

func (m *machine) newPtr(t vec.Elem, base, offset expression) vec.Ptr {
	id := m.newValue("p", base)
	m.declare(variable("n", id), offset)
	return vec.Ptr{ID: id, Elem: t}
}

func (m *machine) IntArg(f vec.Field) vec.Int  { return m.newInt("a.%s", f.Name) }
func (m *machine) NewInt(a vec.Int) vec.Int    { return m.newInt("%s", integer(a)) }
func (m *machine) SetInt(dst, a vec.Int)       { m.assign(integer(dst), integer(a)) }
func (m *machine) AddInt(a, b vec.Int) vec.Int { return m.newInt("%s + %s", integer(a), integer(b)) }
func (m *machine) SubInt(a, b vec.Int) vec.Int { return m.newInt("%s - %s", integer(a), integer(b)) }
func (m *machine) MulInt(a, b vec.Int) vec.Int { return m.newInt("%s * %s", integer(a), integer(b)) }
func (m *machine) LoadInt(p vec.Ptr) vec.Int   { return m.newInt("*%s", address(p)) }
func (m *machine) Pointer(p vec.Ptr) vec.Ptr {
	return m.newPtr(p.Elem, variable("p", p.ID), offset(p))
}

func (m *machine) SetIntArg(f vec.Field, a vec.Int) { m.line("a.%s = %s", f.Name, integer(a)) }
func (m *machine) StoreInt(p vec.Ptr, a vec.Int)    { m.line("*%s = %s", address(p), integer(a)) }

func (m *machine) PtrArg(f vec.Field) vec.Ptr {
	return m.newPtr(vec.ElemOf(f), compose("unsafe.Pointer(a.%s)", f.Name), compose("0"))
}

func (m *machine) Move(dst, p vec.Ptr) {
	if dst.ID != p.ID {
		m.assign(variable("p", dst.ID), variable("p", p.ID))
	}
	if own := variable("n", dst.ID); own.text != offset(p).text { // go vet refuses n = n
		m.assign(own, offset(p))
	}
}

func (m *machine) vecOf(format string, args ...any) vec.Vec {
	return vec.Vec{ID: m.newValue("x", compose(format, args...))}
}

// newVec declares a vector. Each %s of the format takes one of the operands.
func (m *machine) newVec(format string, operands ...vec.Vec) vec.Vec {
	names := vec.Make(len(operands), func(i int) any { return name(operands[i]) })
	return m.vecOf(format, names...)
}

func name(v vec.Vec) expression { return variable("x", v.ID) }

func (m *machine) FloatArg(f vec.Field) vec.Vec { return m.vecOf("a.%s", f.Name) }
func (m *machine) Iota() vec.Vec                { return m.ConstBits(0) }
func (m *machine) Splat(n vec.Int) vec.Vec      { return m.vecOf("float32(%s)", integer(n)) }

func (m *machine) ConstBits(bits uint32) vec.Vec {
	if x := math.Float32frombits(bits); bits == 0 || math.Abs(float64(x)) > 0x1p-120 && x-x == 0 {
		return m.vecOf("float32(%v)", x)
	}
	return m.vecOf("float(%#x)", bits)
}

func (m *machine) Load(p vec.Ptr) vec.Vec {
	return m.vecOf([...]string{"*%s", "loadF16(%s)", "loadBF16(%s)", "float(uint32(*%s))", vec.F64: "*%s"}[p.Elem], address(p))
}

func (m *machine) Store(p vec.Ptr, v vec.Vec) {
	m.line([...]string{"*%s = %s", "storeF16(%s, %s)", "storeBF16(%s, %s)", vec.F64: "*%s = %s"}[p.Elem], address(p), name(v))
}

func (m *machine) LoadPart(p vec.Ptr, part vec.Part) vec.Vec {
	return m.loadOr(m.ConstBits(0), p, part)
}

// loadOr sets v to the element at p, if the part has it.
func (m *machine) loadOr(v vec.Vec, p vec.Ptr, part vec.Part) vec.Vec {
	m.If(part.Count.AtLeast(vec.N(1)), func() { m.Set(v, m.Load(p)) }, nil)
	return v
}

func (m *machine) StorePart(p vec.Ptr, v vec.Vec, part vec.Part) {
	m.If(part.Count.AtLeast(vec.N(1)), func() { m.Store(p, v) }, nil)
}

func (m *machine) Scalars(p vec.Ptr, _ int) func(int) vec.Vec {
	return func(i int) vec.Vec { return m.Load(p.At(i)) }
}

func (m *machine) Broadcast(p vec.Ptr) vec.Vec     { return m.Load(p) }
func (m *machine) StoreFirst(p vec.Ptr, v vec.Vec) { m.Store(p, v) }
func (m *machine) Stream(p vec.Ptr, v vec.Vec)     { m.Store(p, v) }
func (m *machine) Fence()                          {}
func (m *machine) PrefetchFar(vec.Ptr)             {}
func (m *machine) Prefetch(vec.Ptr)                {}

func (m *machine) Var(a vec.Vec) vec.Vec             { return m.newVec("%s", a) }
func (m *machine) Set(dst, a vec.Vec)                { m.assign(name(dst), name(a)) }
func (m *machine) Add(a, b vec.Vec) vec.Vec          { return m.newVec("%s + %s", a, b) }
func (m *machine) Sub(a, b vec.Vec) vec.Vec          { return m.newVec("%s - %s", a, b) }
func (m *machine) Mul(a, b vec.Vec) vec.Vec          { return m.newVec("float32(%s * %s)", a, b) }
func (m *machine) Div(a, b vec.Vec) vec.Vec          { return m.newVec("%s / %s", a, b) }
func (m *machine) Sqrt(a vec.Vec) vec.Vec            { return m.newVec("sqrt(%s)", a) }
func (m *machine) MulAdd(a, b, c vec.Vec) vec.Vec    { return m.newVec("%s*%s + %s", a, b, c) }
func (m *machine) NegMulAdd(a, b, c vec.Vec) vec.Vec { return m.newVec("%s - %s*%s", c, a, b) }
func (m *machine) Max(a, b vec.Vec) vec.Vec          { return m.newVec("pick(%s > %s, %[1]s, %s)", a, b) }
func (m *machine) Min(a, b vec.Vec) vec.Vec          { return m.newVec("pick(%s < %s, %[1]s, %s)", a, b) }
func (m *machine) ExactMax(a, b vec.Vec) vec.Vec     { return m.newVec("max(%s, %s)", a, b) }

func (m *machine) Less(a, b vec.Vec) vec.Mask {
	return vec.Mask{ID: m.newValue("m", compose("%s < %s", name(a), name(b)))}
}

func (m *machine) Equal(a, b vec.Vec) vec.Mask {
	return vec.Mask{ID: m.newValue("m", compose("%s == %s", name(a), name(b)))}
}

func (m *machine) Select(mask vec.Mask, yes, no vec.Vec) vec.Vec {
	return m.vecOf("pick(%s, %s, %s)", variable("m", mask.ID), name(yes), name(no))
}

func (m *machine) Unzip(a, b vec.Vec, _ int) (even, odd vec.Vec) { return a, b }

func (m *machine) SwapPairs(a vec.Vec) vec.Vec { return a }
