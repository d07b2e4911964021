package micro

import "unsafe"

// Quantizing turns floats into weights.
type Quantizing struct {
	// QuantizePanel makes Blocks blocks of a panel at Out, from a panel of float32 at X. Only formats
	// that are FromFloats have one. GGUF's round as ggml's reference quantiser does, and their scales must fit float16.
	QuantizePanel [Formats]func(QuantizeArgs)
	// ScaleCodes turns Quads items of unpacked codes into rows of a panel of float32.
	ScaleCodes func(ScaleArgs)
	// LargestMagnitude sets the one float32 at Out to the largest magnitude in a row of X, or to NaN if there is one.
	LargestMagnitude [Storages]func(CopyArgs)
}

// QuantizeArgs names a stretch of one panel, before and after. It starts a group.
type QuantizeArgs struct {
	Out    unsafe.Pointer
	X      *float32
	Blocks int
}

// ScaleArgs names codes that share their scales. A weight is Scales·(code − Zero) + Offsets.
type ScaleArgs struct {
	Out, Scales, Offsets *float32
	Codes                *uint32
	Quads                int
	Zero                 float32
	Signed               int // 1 if the codes are signed bytes, and so have lost a Zero of 128
}

// BlockProducts holds the kernels that a tier replaces. The two that multiply give the same bits.
// They add a term to Sums[r][c] for each [Layout.Span] of inputs, in order. For integers it is
//
//	(weights' scale·the exact sum of the codes' products + weights' offset·Rounded.Sums)·Rounded.Scale
//
// For BF16 it is the products' float32 sum from zero, with the second of each pair before the first.
type BlockProducts struct {
	// RoundBlocks rounds activations.
	RoundBlocks [Formats]func(RoundArgs)
	// RoundAffine rounds them for INT8 by the given Scale and ZeroPoint: each code is round(x / Scale) + ZeroPoint,
	// with ties to even, and cut to the range from −128 to 127.
	RoundAffine func(RoundArgs)
	// MultiplyPacked takes a few rows past one panel, which it reads from end to end.
	MultiplyPacked [Formats]func(BlockArgs)
	// UnpackSlab copies up to a slab of one panel from W to Out, in the form that is quickest to multiply.
	UnpackSlab [Formats]func(UnpackArgs)
	// MultiplyUnpacked takes any number of rows past StripPanels such slabs, which lie [Shape.UnpackedBytes] apart.
	MultiplyUnpacked [Formats]func(BlockArgs)
	// PeakMultiplyBytes is like the loops of [Peak]. Each of its Count rounds does the integer part
	// of PeakByteRows products of a block and a vector of 4-bit codes. X holds as many blocks of bytes.
	PeakMultiplyBytes func(PeakArgs)
}

// PeakByteRows sizes the loop of PeakMultiplyBytes.
const PeakByteRows = 12

// A slab is SlabBlocks blocks of inputs, which are whole groups in every format. A strip is StripPanels panels.
const (
	SlabBlocks  = 8
	SlabSize    = SlabBlocks * BlockSize
	StripPanels = 4
	StripWidth  = StripPanels * PanelWidth // and the stride of BlockArgs.Sums
)

// Rounded precedes the codes of a span of activations, each of which is about Scale times its code.
// Codes are int8, of which only RoundAffine makes −128. Where [Shape.Splits] them, each block has its low digits and then its high ones.
//
// For BF16 there is no such header, and the activations are bfloat16 with PairProducts, and else float32.
type Rounded struct {
	Scale float32 // NaN if an activation is not finite
	// Sums has the sum of the codes, or with Halves that of each half. For weights with an Offset it is
	// a float32, and for others an int32 that is multiplied by −Zero.
	Sums [2]uint32
	_    uint32
}

// FewRows returns the most rows that do not repay unpacking the weights to memory.
func (s Shape) FewRows() int {
	if s.DotProducts {
		return s.Registers / 4
	}
	return 4
}

// Splits reports whether activations come as two digits for weights of this layout.
func (s Shape) Splits(l *Layout) bool { return s.SplitsBytes && l.CodeBits() == 8 }

// RoundedBlockBytes returns the size of a block of rounded activations, without any header.
func (s Shape) RoundedBlockBytes(l *Layout) int {
	switch {
	case l.Floats() && !s.PairProducts:
		return 4 * BlockSize
	case l.Floats() || s.Splits(l):
		return 2 * BlockSize
	}
	return BlockSize
}

// RoundedBytes returns the size of one row's slab of rounded activations.
func (s Shape) RoundedBytes(l *Layout) int {
	if l.Floats() {
		return SlabBlocks * s.RoundedBlockBytes(l)
	}
	return SlabSize/l.Span()*int(unsafe.Sizeof(Rounded{})) + SlabBlocks*s.RoundedBlockBytes(l)
}

// UnpackedBytes returns the size of an unpacked slab of a panel. Each span has its scales and offsets as
// float32, and then words of four codes. BF16 has words of two weights with PairProducts, and else float32.
func (s Shape) UnpackedBytes(l *Layout) int {
	if l.Floats() {
		return PanelWidth * s.RoundedBytes(l)
	}
	numbers := SlabSize / l.Span() * l.Numbers()
	if s.MatrixProducts { // each is there for both rows
		numbers *= 2
	}
	return PanelWidth * (4*numbers + SlabSize)
}

// RoundArgs names rows of X, of whole spans. Within a slab, the rounded rows follow each other.
type RoundArgs struct {
	Out         unsafe.Pointer
	X           *float32
	XStride     int
	Rows, Spans int
	SlabStep    int // the bytes from one slab of Out to the next
	MinusZero   float32

	Scale, ZeroPoint float32 // of RoundAffine
}

// UnpackArgs names a slab of a panel, before and after.
type UnpackArgs struct {
	Out, W unsafe.Pointer
	Table  unsafe.Pointer // the layout's
	Blocks int
}

// BlockArgs names the matrices of a product.
type BlockArgs struct {
	Sums         *float32
	X, W         unsafe.Pointer // at the start of a slab
	Rows, Blocks int

	// Of MultiplyPacked:
	Table    unsafe.Pointer // the layout's
	SlabStep int            // the bytes from one slab of X to the next
	Prefetch int            // how W is prefetched

	// Of MultiplyUnpacked, which prefetches as it goes:
	Spare                  unsafe.Pointer // SpareBytes of room
	Cols                   int            // it may write more, up to StripWidth
	Next                   unsafe.Pointer // StripPanels runs, PanelBytes apart, from byte NextFrom to NextEnd
	PanelBytes             int
	NextFrom, NextEnd      int
	Later                  *float32 // StripWidth values for each row, unless LaterStride is 0
	LaterFrom, LaterStride int
}

// SpareBytes holds a slab of a few rows of activations.
const SpareBytes = 2048

// The ways to prefetch a stream of weights.
const (
	PrefetchNone = iota
	PrefetchNear // into the first-level cache
	PrefetchFar  // into the second
)
