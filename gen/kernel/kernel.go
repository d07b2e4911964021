// Package kernel is the one source of every microkernel. Package micro gives each one's contract.
package kernel

import "github.com/heed/heed/gen/vec"

// Families lists every kernel. A family becomes one file of assembly for each instruction set.
var Families = []Family{
	convertFamily,
	peakFamily,
	poolFamily,
	poolGradientsFamily,
	ropeFamily,
	softmaxFamily,
	softmaxGradientsFamily,
	tilesFamily,
	tileGradientsFamily,
	dropoutFamily,
	fewQueriesFamily,
	scoringFamily,
	pagesFamily,
	activateFamily,
	gatedFamily,
	arithmeticFamily,
	combineFamily,
	activateBackwardFamily,
	gatedBackwardFamily,
	normBackwardFamily,
	optimizerFamily,
	denseFamily,
	doublesFamily,
	packingFamily,
	normFamily,
	reduceFamily,
	recurrenceFamily,
	quantizingFamily,
	roundingFamily,
	blocksFamily,
}

// A Family is a set of related kernels.
type Family struct {
	Name    string
	Kernels []Kernel
}

// A Kernel fills one slot of micro.Table.
type Kernel struct {
	Slot    string
	Storage string // the constant of package micro that indexes the slot, if that is an array
	Body    func(Emitter)
}

// The vector interface's types, by the short names that kernels use.
type (
	// Emitter writes a kernel.
	Emitter = vec.Emitter
	// Vec is a vector.
	Vec = vec.Vec
	// Int is a count.
	Int = vec.Int
	// Ptr is an address.
	Ptr = vec.Ptr
	// Step is where a sweep over a row has come to.
	Step = vec.Step
)

// perStorage returns a kernel's version for each storage type.
func perStorage(slot string, body func(e Emitter, storage vec.Elem)) []Kernel {
	names := []string{vec.F32: "Float32", vec.F16: "Float16", vec.BF16: "BFloat16"}
	return vec.Make(len(names), func(i int) Kernel {
		return Kernel{Slot: slot, Storage: names[i], Body: func(e Emitter) { body(e, vec.Elem(i)) }}
	})
}

// A cursor is a pointer argument, and how far it moves from one row to the next.
type cursor struct {
	Ptr
	step func() Int
}

// strided returns the argument name, which moves by the argument nameStride.
func strided(e Emitter, name string, storage vec.Elem) cursor {
	return cursor{e.Ptr(name).As(storage), func() Int { return e.Int(name + "Stride") }}
}

// perRow returns an argument that holds one value for each row.
func perRow(e Emitter, name string) cursor { return spaced(e, name, 1) }

// spaced returns an argument whose rows lie a fixed distance apart.
func spaced(e Emitter, name string, distance int) cursor {
	return cursor{e.Ptr(name), func() Int { return vec.N(distance) }}
}

// eachRow runs body for as many rows as the argument Rows says, moving the cursors along.
func eachRow(e Emitter, body func(), cursors ...cursor) {
	e.Repeat(e.Int("Rows"), func() {
		body()
		for _, c := range cursors {
			e.Advance(c.Ptr, c.step())
		}
	})
}

// zeros returns n accumulators.
func zeros(e Emitter, n int) []Vec { return vec.Make(n, func(int) Vec { return e.Zero() }) }
