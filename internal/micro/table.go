// Package micro is the table of microkernels, and the contract of each.
//
// A microkernel does bounded, unchecked arithmetic. Unless its comment says otherwise:
//   - counts are at least 1, and counts and strides are in elements;
//   - it touches exactly the elements named, at any alignment;
//   - its results have the same bits in every table but the portable one;
//   - the caller keeps one call under about 100 µs. Every call is a preemption point.
//
// Arguments travel in a struct by value, since pointers to locals would escape through the table.
// The generator reads these structs, and package asm fills the tables.
package micro

import (
	"slices"
	"unsafe"

	"github.com/heed/heed/tensor"
)

// Table holds every microkernel for one instruction set, or for a tier of one.
type Table struct {
	Name     string
	Features []string // that dispatch insists on; the generator refuses code that needs others
	Base     *Table   // of a tier: the table whose kernels it shares, all but BlockProducts
	Shape

	Convert
	Peak
	Pool
	PoolGradients
	Rope
	Softmax
	SoftmaxGradients
	Tiles
	TileGradients
	Dropout
	FewQueries
	Scoring
	Pages
	Elementwise
	Optimizer
	Dense
	Doubles
	Packing
	Norm
	Reduce
	Recurrence
	Quantizing
	BlockProducts
}

// Shape is what a driver may know about an instruction set.
type Shape struct {
	Lanes       int  // float32 values in a vector
	Registers   int  // that hold vectors
	DotProducts bool // one instruction adds four products of bytes to each lane
	// PairProducts means that one instruction adds two products of bfloat16 to each lane.
	PairProducts bool
	// MatrixProducts means that one instruction multiplies two rows of eight bytes by two columns.
	MatrixProducts bool
	// SignedBytes means that products of bytes are signed on both sides, and not only the activations'.
	SignedBytes bool
	// SplitsBytes means that products of whole bytes would saturate. For weights of 8 bits, each code
	// of an activation then comes as two digits from −8 to 8: low + 16·high.
	SplitsBytes bool
	// The register tile of float32 products. Other kernels derive theirs from the fields above.
	TileRows    int
	TileVectors int
}

// TileWidth returns the columns of the register tile.
func (s Shape) TileWidth() int { return s.Lanes * s.TileVectors }

// The tables. Those of other architectures, and with the purego tag all but Portable, stay empty.
var (
	AVX512 = Table{
		Name:     "avx512",
		Features: []string{"AVX", "AVX2", "FMA3", "F16C", "AVX512F", "AVX512DQ", "AVX512BW", "AVX512VL"},
		Shape:    Shape{Lanes: 16, Registers: 32, SplitsBytes: true, TileRows: 6, TileVectors: 4},
	}
	AVX2 = Table{
		Name:     "avx2",
		Features: []string{"AVX", "AVX2", "FMA3", "F16C"},
		Shape:    Shape{Lanes: 8, Registers: 16, SplitsBytes: true, TileRows: 6, TileVectors: 2},
	}
	NEON     = Table{Name: "neon", Shape: Shape{Lanes: 4, Registers: 32, SignedBytes: true, TileRows: 4, TileVectors: 4}}
	Portable = Table{Name: "portable", Shape: Shape{Lanes: 1, Registers: 16, TileRows: 2, TileVectors: 4}}
)

// The tiers, which add dot products of bytes to an instruction set, and perhaps more.
var (
	AVX512VNNI = tier(&AVX512, "avx512vnni", "AVX512VNNI")
	AVX512BF16 = tier(&AVX512, "avx512bf16", "AVX512VNNI", "AVX512BF16")
	AVXVNNI    = tier(&AVX2, "avxvnni", "AVXVNNI")
	NEONDot    = tier(&NEON, "neondot", "ASIMDDP")
	NEONI8MM   = tier(&NEON, "neoni8mm", "ASIMDDP", "I8MM")
)

func tier(base *Table, name string, features ...string) Table {
	t := Table{Name: name, Features: slices.Concat(base.Features, features), Base: base, Shape: base.Shape}
	t.DotProducts, t.SplitsBytes = true, false
	t.PairProducts, t.MatrixProducts = slices.Contains(features, "AVX512BF16"), slices.Contains(features, "I8MM")
	return t
}

// Inherit fills the slots that a tier shares with its base, once those are filled.
func (t *Table) Inherit() {
	if own := *t; own.Base != nil {
		*t = *own.Base
		t.Name, t.Features, t.Base, t.Shape, t.BlockProducts = own.Name, own.Features, own.Base, own.Shape, own.BlockProducts
	}
}

// Storage is an element type. It indexes the kernels that come in one version for each.
type Storage int

// The element types.
const (
	Float32 Storage = iota
	Float16
	BFloat16
	Storages // their number
)

// StorageOf returns the Storage of T.
func StorageOf[T tensor.Float]() Storage {
	switch any((*T)(nil)).(type) {
	case *tensor.Float16:
		return Float16
	case *tensor.BFloat16:
		return BFloat16
	}
	return Float32
}

var sizes = [PageStorages]int{Float32: 4, Float16: 2, BFloat16: 2, Int8: 1}

// Size returns the bytes in an element.
func (s Storage) Size() int {
	return sizes[s]
}

// Skip returns the address n elements after p, which must still lie within p's slice.
func (s Storage) Skip(p unsafe.Pointer, n int) unsafe.Pointer {
	return unsafe.Add(p, n*s.Size())
}
