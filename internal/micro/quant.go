package micro

import "unsafe"

// Rounding turns floats into blocks of integers.
type Rounding struct {
	// RoundBlocks rounds activations.
	RoundBlocks func(RoundArgs)
	// QuantizePanel makes Blocks blocks of a panel at Out, from a panel of float32 at X. It rounds as
	// ggml's reference quantiser does. The scales must fit float16.
	QuantizePanel [FormatsFromFloats]func(QuantizeArgs)
	// LargestMagnitude sets the one float32 at Out to the largest magnitude in a row of X, or to NaN if there is one.
	LargestMagnitude [Storages]func(CopyArgs)
}

// Rounded is a block of activations, each of which is about Scale times its code.
type Rounded struct {
	Scale float32 // NaN if an activation is not finite
	// Starts[0] is −Zero times the sum of the codes, for the Zero of the weights' layout. With
	// Halves, there is one for each half.
	Starts [2]int32
	Sum    float32         // of the codes, unless there are Halves
	Codes  [BlockSize]int8 // from −127 to 127, or their low digits, which the high ones then follow
}

// RoundedBytes returns the size of a [Rounded] for weights of the given layout, with any high digits.
func (s Shape) RoundedBytes(l *Layout) int {
	if s.SplitsBytes && l.Bits == 8 {
		return int(unsafe.Sizeof(Rounded{})) + BlockSize
	}
	return int(unsafe.Sizeof(Rounded{}))
}

// RoundArgs names rows of X. Block b of row r becomes the [Rounded] at index b·Rows + r of Out.
type RoundArgs struct {
	Out          unsafe.Pointer
	X            *float32
	XStride      int
	Rows, Blocks int
	Bytes        int // as RoundedBytes returns them
	Halves       int // 1 or 0
	MinusZero    float32
}

// QuantizeArgs names a stretch of one panel, before and after.
type QuantizeArgs struct {
	Out    unsafe.Pointer
	X      *float32
	Blocks int
}

// IntegerProducts holds the kernels that a tier replaces.
type IntegerProducts struct {
	// MultiplyBlocks adds to Sums the products of rounded rows and panels of weights. A block's
	// products are summed exactly, as integers. Block by block, Sums[r][c] then grows by
	//
	//	(weights' scale·that sum + weights' offset·Rounded.Sum)·Rounded.Scale
	MultiplyBlocks [Formats]func(BlockArgs)
	// PeakMultiplyBytes is like the loops of [Peak]. Each of its Count rounds does the integer part
	// of PeakByteRows products of a block and a vector of 4-bit codes. X holds as many blocks of bytes.
	PeakMultiplyBytes func(PeakArgs)
}

// PeakByteRows sizes the loop of PeakMultiplyBytes.
const PeakByteRows = 8

// StripPanels is the most panels in a call of MultiplyBlocks.
const StripPanels = 4

// StripWidth is the stride of BlockArgs.Sums.
const StripWidth = StripPanels * PanelWidth

// BlockArgs names the matrices of an integer product.
type BlockArgs struct {
	Sums                 *float32
	X                    unsafe.Pointer // as RoundBlocks leaves it for this many Rows
	W                    unsafe.Pointer // a group of the first panel
	PanelBytes           int            // from there to the next panel
	Rows, Panels, Groups int
	Near                 int // if 1, W is prefetched into the first-level cache, and otherwise into the second
}
