package micro

import (
	"math/bits"
	"slices"
)

// Format is a kind of quantised weights. It indexes the kernels that come in one version for each.
type Format int

// The formats: GGUF's, and then heed's own.
//
//nolint:revive // GGUF's own names
const (
	Q8_0 Format = iota
	Q4_0
	Q4_1
	Q5_0
	Q5_1
	Q4_K
	Q5_K
	Q6_K
	Q2_K
	Q3_K
	IQ4_NL
	IQ4_XS
	MXFP4
	INT8
	BF16
	Formats // their number
)

// BlockSize is the weights or activations in a block, and BlockQuads its runs of four.
const (
	BlockSize  = 32
	BlockQuads = BlockSize / 4
)

// A Layout describes a format, as packed. A weight is
//
//	scale·(code − Zero) + offset
//
// A panel holds PanelWidth rows of weights as a series of groups. Each item below is PanelWidth
// values, one for each row:
//
//	group: float16 scale, float16 offset if Offset, and then Blocks blocks
//	block: int8 factors if Blocks > 1, and then Bits words of 32 bits, which hold the codes
//
// The factors multiply the group's scale, for each half of the block with Halves, and then its offset.
// With both Halves and Offset, each half's byte has the first in its low four bits and the second in its high ones.
//
// A Long group has one float32 scale and no factors, and the last of a row may have fewer blocks.
// With 16 Bits it has no scale either, and each word is two bfloat16 weights.
type Layout struct {
	Name                 string
	Bits, Zero           int
	Blocks               int
	Offset, Halves, Long bool
	BrainScale           bool      // the group's scale is bfloat16
	Table                *Codebook // if not nil, each code stands for its entry
	FromFloats           bool      // heed can make it
}

// A Codebook has 16 numbers raised by Zero, and then the same as signed bytes.
type Codebook [2][16]byte

func codebook(zero int, values ...int) *Codebook {
	var book Codebook
	for i, value := range values {
		book[0][i], book[1][i] = byte(value+zero), byte(value)
	}
	return &book
}

var (
	nonLinear     = codebook(128, -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
	fourBitFloats = codebook(12, 0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12) // doubled
)

// Layouts describes each format. The generator derives the kernels from it.
var Layouts = [Formats]Layout{
	Q8_0:   {Name: "Q8_0", Bits: 8, Blocks: 1, Zero: 128, FromFloats: true},
	Q4_0:   {Name: "Q4_0", Bits: 4, Blocks: 1, Zero: 8, FromFloats: true},
	Q4_1:   {Name: "Q4_1", Bits: 4, Blocks: 1, Offset: true},
	Q5_0:   {Name: "Q5_0", Bits: 5, Blocks: 1, Zero: 16},
	Q5_1:   {Name: "Q5_1", Bits: 5, Blocks: 1, Offset: true},
	Q4_K:   {Name: "Q4_K", Bits: 4, Blocks: 8, Offset: true},
	Q5_K:   {Name: "Q5_K", Bits: 5, Blocks: 8, Offset: true},
	Q6_K:   {Name: "Q6_K", Bits: 6, Blocks: 8, Zero: 32, Halves: true},
	Q2_K:   {Name: "Q2_K", Bits: 2, Blocks: 8, Offset: true, Halves: true},
	Q3_K:   {Name: "Q3_K", Bits: 3, Blocks: 8, Zero: 4, Halves: true},
	IQ4_NL: {Name: "IQ4_NL", Bits: 4, Blocks: 1, Zero: 128, Table: nonLinear},
	IQ4_XS: {Name: "IQ4_XS", Bits: 4, Blocks: 8, Zero: 128, Table: nonLinear},
	MXFP4:  {Name: "MXFP4", Bits: 4, Blocks: 1, Zero: 12, Table: fourBitFloats, BrainScale: true},
	INT8:   {Name: "INT8", Bits: 8, Blocks: 4, Zero: 128, Long: true, FromFloats: true},
	BF16:   {Name: "BF16", Bits: 16, Blocks: 4, Long: true, FromFloats: true},
}

// Floats reports whether the weights are bfloat16 and no integers.
func (l *Layout) Floats() bool { return l.Bits == 16 }

// Span returns how many inputs are rounded together, and make one term of a result.
func (l *Layout) Span() int {
	if l.Long {
		return l.GroupSize()
	}
	return BlockSize
}

// CodeBits returns the size of the codes that are multiplied, after any Table.
func (l *Layout) CodeBits() int {
	if l.Table != nil {
		return bits.Len8(slices.Max(l.Table[0][:]))
	}
	return l.Bits
}

// Parts returns how many scales the weights of a span have.
func (l *Layout) Parts() int {
	if l.Halves {
		return 2
	}
	return 1
}

// Numbers returns how many scales and offsets they have.
func (l *Layout) Numbers() int {
	switch {
	case l.Floats():
		return 0
	case l.Offset:
		return 2 * l.Parts()
	}
	return l.Parts()
}

// GroupSize returns the weights of one row in a group.
func (l *Layout) GroupSize() int { return l.Blocks * BlockSize }

// HeaderBytes returns the size of what precedes a group's blocks.
func (l *Layout) HeaderBytes() int {
	switch {
	case l.Floats():
		return 0
	case l.Offset || l.Long:
		return 4 * PanelWidth
	}
	return 2 * PanelWidth
}

// FactorBytes returns the size of what precedes a block's words.
func (l *Layout) FactorBytes() int {
	if l.Blocks > 1 && !l.Long {
		return min(l.Numbers(), 2) * PanelWidth
	}
	return 0
}

// BlockBytes returns the size of a block of a panel.
func (l *Layout) BlockBytes() int { return l.FactorBytes() + 4*PanelWidth*l.Bits }

// GroupBytes returns the size of a group of a panel.
func (l *Layout) GroupBytes() int { return l.HeaderBytes() + l.Blocks*l.BlockBytes() }

// Bytes returns the size of the first blocks of a panel.
func (l *Layout) Bytes(blocks int) int {
	return (blocks+l.Blocks-1)/l.Blocks*l.HeaderBytes() + blocks*l.BlockBytes()
}

// A Field is Width bits of four codes, from their bit To up. The four bytes of one of the block's
// words hold them, lowest byte first, from bit From up.
type Field struct{ Word, From, To, Width int }

// Mask returns the field's bits in a word of four codes.
func (f Field) Mask() uint32 { return (1<<f.Width - 1) << f.To * 0x01010101 }

// Fields returns where a block keeps its codes 4·quad to 4·quad + 3.
func (l *Layout) Fields(quad int) []Field {
	nibble := Field{Word: quad % 4, From: quad / 4 * 4, Width: 4}
	pair := Field{Word: quad % 2, From: quad / 2 * 2, Width: 2}
	switch {
	case l.Bits == 2:
		return []Field{pair}
	case l.Bits == 3:
		return []Field{pair, {Word: 2, From: quad, To: 2, Width: 1}}
	case l.Bits == 4:
		return []Field{nibble}
	case l.Bits == 5:
		return []Field{nibble, {Word: 4, From: quad, To: 4, Width: 1}}
	case quad < l.Bits:
		return []Field{{Word: quad, Width: l.Bits}}
	}
	first := 3 * (quad - 6) // the last two quads of 6 bits fill the top of the others' words
	return []Field{{first, 6, 0, 2}, {first + 1, 6, 2, 2}, {first + 2, 6, 4, 2}}
}
