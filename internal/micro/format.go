package micro

// Format is a kind of quantised weights. It indexes the kernels that come in one version for each.
type Format int

// The formats. Those that heed can make from floats come first.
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
	Formats // their number

	FormatsFromFloats = Q4_0 + 1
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
//	block: two int8 factors if Blocks > 1, and then Bits words of 32 bits, which hold the codes
//
// The first factor multiplies the group's scale, and the second its offset. With Halves, the second
// instead takes the first one's place for the second half of the block.
type Layout struct {
	Name           string
	Bits, Zero     int
	Blocks         int
	Offset, Halves bool
}

// Layouts describes each format. The generator derives the kernels from it.
var Layouts = [Formats]Layout{
	Q8_0: {Name: "Q8_0", Bits: 8, Blocks: 1, Zero: 128},
	Q4_0: {Name: "Q4_0", Bits: 4, Blocks: 1, Zero: 8},
	Q4_1: {Name: "Q4_1", Bits: 4, Blocks: 1, Offset: true},
	Q5_0: {Name: "Q5_0", Bits: 5, Blocks: 1, Zero: 16},
	Q5_1: {Name: "Q5_1", Bits: 5, Blocks: 1, Offset: true},
	Q4_K: {Name: "Q4_K", Bits: 4, Blocks: 8, Offset: true},
	Q5_K: {Name: "Q5_K", Bits: 5, Blocks: 8, Offset: true},
	Q6_K: {Name: "Q6_K", Bits: 6, Blocks: 8, Zero: 32, Halves: true},
}

// GroupSize returns the weights of one row in a group.
func (l *Layout) GroupSize() int { return l.Blocks * BlockSize }

// HeaderBytes returns the size of what precedes a group's blocks.
func (l *Layout) HeaderBytes() int {
	if l.Offset {
		return 4 * PanelWidth
	}
	return 2 * PanelWidth
}

// FactorBytes returns the size of what precedes a block's words.
func (l *Layout) FactorBytes() int {
	if l.Blocks > 1 {
		return 2 * PanelWidth
	}
	return 0
}

// BlockBytes returns the size of a block of a panel.
func (l *Layout) BlockBytes() int { return l.FactorBytes() + 4*PanelWidth*l.Bits }

// GroupBytes returns the size of a group of a panel.
func (l *Layout) GroupBytes() int { return l.HeaderBytes() + l.Blocks*l.BlockBytes() }

// A Field is Width bits of four codes, from their bit To up. The four bytes of one of the block's
// words hold them, lowest byte first, from bit From up.
type Field struct{ Word, From, To, Width int }

// Mask returns the field's bits in a word of four codes.
func (f Field) Mask() uint32 { return (1<<f.Width - 1) << f.To * 0x01010101 }

// Fields returns where a block keeps its codes 4·quad to 4·quad + 3.
func (l *Layout) Fields(quad int) []Field {
	nibble := Field{Word: quad % 4, From: quad / 4 * 4, Width: 4}
	switch {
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
