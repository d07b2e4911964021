// Package x86 emits kernels for AVX2 and AVX-512, through Avo.
package x86

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"

	"github.com/heed/heed/gen/regalloc"
	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

// File returns the assembly of the functions for micro.AVX2, micro.AVX512 or one of their tiers.
func File(table *micro.Table, functions []vec.Function) ([]byte, error) {
	avo := build.NewContext()
	avo.ConstraintExpr("!purego")
	pool := new(constants)
	for lane := range table.Lanes {
		pool.address(math.Float32bits(float32(lane))) // Iota, at the start
	}
	for _, f := range functions {
		avo.Function(f.Name)
		avo.SignatureExpr(signature(f))
		avo.AllocLocal(vec.FrameSize)
		m := &machine{avo: avo, shape: table.Shape, pool: pool}
		m.Flow = regalloc.Flow{Branch: m.branch, Jump: func(l string) { avo.JMP(operand.LabelRef(l)) }, Label: avo.Label}
		f.Body(vec.Emitter{ISA: m, Shape: table.Shape, Args: f.Args})
		if err := m.Emit(m.registers()); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
		avo.VZEROUPPER()
		avo.RET()
	}
	avo.StaticGlobal(poolName)
	avo.DataAttributes(attr.RODATA | attr.NOPTR)
	for _, bits := range *pool {
		avo.AppendDatum(operand.U32(bits))
	}

	file, err := avo.Result()
	if err != nil {
		return nil, err
	}
	// Registers are already assigned, so Avo's passes for that are left out.
	finish := pass.Concat(pass.Verify, pass.Func(pass.IncludeTextFlagHeader), pass.FunctionPass(pass.RequiredISAExtensions))
	if err := finish.Execute(file); err != nil {
		return nil, err
	}
	for _, f := range file.Functions() {
		for _, feature := range f.ISA {
			if feature != "MMX+" && !slices.Contains(table.Features, feature) { // prefetching is in every amd64
				return nil, fmt.Errorf("%s needs %s, which dispatch does not check for %s", f.Name, feature, table.Name)
			}
		}
	}
	return printer.NewGoAsm(printer.Config{Name: "gen"}).Print(file)
}

// signature spells out the argument struct, so that Avo need not load the package that declares it.
func signature(f vec.Function) string {
	fields := vec.Make(f.Args.NumField(), func(i int) string {
		field := f.Args.Field(i)
		return field.Name + " " + strings.Replace(field.Type.String(), "unsafe.Pointer", "*byte", 1)
	})
	return "func(a struct{" + strings.Join(fields, "; ") + "})"
}

const poolName = "constants"

// constants are the 32-bit words of a file's read-only data.
type constants []uint32

func (c *constants) address(bits uint32) operand.Mem {
	i := slices.Index(*c, bits)
	if i < 0 {
		i, *c = len(*c), append(*c, bits)
	}
	return operand.NewDataAddr(operand.NewStaticSymbol(poolName), 4*i)
}

// A machine implements [vec.ISA] for one function.
type machine struct {
	regalloc.Flow
	avo   *build.Context
	shape micro.Shape
	pool  *constants
}

func (m *machine) is512() bool { return m.shape.Lanes == 16 }

func (m *machine) registers() regalloc.Registers {
	index := func(i int) int { return i }
	return regalloc.Registers{
		regalloc.General:   {0, 1, 2, 3, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, // all but SP and BP
		regalloc.Vector:    vec.Make(m.shape.Registers, index),
		regalloc.Predicate: {1, 2, 3, 4, 5, 6, 7},
	}
}

// named gives the machine register of each value, at some width.
type named struct {
	register func(int) int
	lanes    int
}

func (n named) lookup(family *reg.Family, value int, spec reg.Spec) reg.Physical {
	return family.Lookup(reg.Index(n.register(value)), spec)
}

func (n named) general(value int) reg.Physical { return n.lookup(reg.GeneralPurpose, value, reg.S64) }
func (n named) opmask(value int) reg.Physical  { return n.lookup(reg.Opmask, value, reg.S64) }
func (n named) xmm(value int) reg.Physical     { return n.lookup(reg.Vector, value, reg.S128) }
func (n named) vector(value int) reg.Physical  { return n.sized(value, 4) }

// sized names the part of a vector register that holds the given bytes for each lane.
func (n named) sized(value, bytes int) reg.Physical {
	return n.lookup(reg.Vector, value, map[int]reg.Spec{16: reg.S128, 32: reg.S256, 64: reg.S512}[max(bytes*n.lanes, 16)])
}

// instr describes code that reads the given values.
func (m *machine) instr(emit func(r named), uses ...int) regalloc.Instr {
	return regalloc.Instr{
		Uses: slices.DeleteFunc(uses, func(value int) bool { return value == 0 }),
		Emit: func(register func(int) int) { emit(named{register, m.shape.Lanes}) },
	}
}

// define appends code that reads the given values and writes a new one, dst.
func (m *machine) define(class regalloc.Class, emit func(r named, dst int), uses ...int) int {
	dst := m.Value(class)
	in := m.instr(func(r named) { emit(r, dst) }, uses...)
	in.Def = dst
	m.Append(in)
	return dst
}

// assign appends a copy from one value to another.
func (m *machine) assign(dst, src int, emit func(r named)) {
	in := m.instr(emit, src)
	in.Def, in.Copy = dst, true
	m.Append(in)
}
