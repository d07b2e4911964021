// Package portable emits kernels as plain Go, with one lane to a vector.
package portable

import (
	"fmt"
	"strings"

	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

// Support is the code that the functions of every file share.
const Support = `
// at returns the element that lies offset bytes from base. Kernels keep the two apart, and join
// them only for an element that exists, because Go allows no pointer outside its object.
func at[T any](base unsafe.Pointer, offset int) *T {
	return (*T)(unsafe.Add(base, offset))
}

const intSize = int(unsafe.Sizeof(0))

func pick(condition bool, yes, no float32) float32 {
	if condition {
		return yes
	}
	return no
}

func lookup(table *[16]byte, x uint32) uint32 {
	return uint32(table[x&15]) | uint32(table[x>>8&15])<<8 | uint32(table[x>>16&15])<<16 | uint32(table[x>>24&15])<<24
}

func bits(x float32) uint32  { return math.Float32bits(x) }
func float(x uint32) float32 { return math.Float32frombits(x) }
func sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }

func loadF16(p *uint16) float32      { return half.Widen(*p) }
func loadBF16(p *uint16) float32     { return half.WidenBrain(*p) }
func storeF16(p *uint16, x float32)  { *p = half.Narrow(x) }
func storeBF16(p *uint16, x float32) { *p = uint16(bits(x) >> 16) }
`

// Functions returns the declarations of the functions for the table micro.Portable.
func Functions(table *micro.Table, functions []vec.Function) string {
	var text strings.Builder
	for _, f := range functions {
		m := new(machine)
		f.Body(vec.Emitter{ISA: m, Shape: table.Shape, Args: f.Args})
		fmt.Fprintf(&text, "\nfunc %s(a %v) {\n%s}\n", f.Name, f.Args, m.source())
	}
	return text.String()
}

// A machine implements [vec.ISA] for one function. Value 7 is the variable x7 if it is a vector of
// floats, w7 if of words, m7 if a mask, and n7 if an integer; a pointer is n7 bytes from the base p7.
type machine struct {
	body
	values int
}

// newValue declares a variable, and returns its number.
func (m *machine) newValue(prefix string, value expression) int {
	m.values++
	m.declare(variable(prefix, m.values), value)
	return m.values
}

func (m *machine) If(c vec.Cond, then, otherwise func()) {
	m.line("if %s {", condition(c))
	then()
	if otherwise != nil {
		m.line("} else {")
		otherwise()
	}
	m.line("}")
}

func (m *machine) While(c vec.Cond, body func()) {
	m.line("for %s {", condition(c))
	body()
	m.line("}")
}

func condition(c vec.Cond) expression {
	return compose("%s %s %s", integer(c.A), c.Relation, integer(c.B))
}
