// Package quant keeps matrices of quantised weights, and drives the products with them.
//
// Every element starts from its bias, and adds one term for each span of inputs, in order. That
// leaves the driver free to cut the work by shape, instruction set and thread count without changing a bit.
package quant

import (
	"math"
	"unsafe"

	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

const (
	// mostTileRows share each unpacking of the weights.
	mostTileRows = 264
	// bandBytes bounds the rounded activations that exist at once for two threads, unless one row has more.
	bandBytes = 3 << 19
	// callBlocks bounds the blocks that one call of a kernel rounds.
	callBlocks = 2048
)

// A Product is the checked arguments of
//
//	Out = activate(X·Wᵀ + Bias) + Residual
type Product struct {
	Table      *micro.Table
	Out, X     tensor.Matrix[float32]
	W          *Packed
	First      int                    // the row of W, and of Bias, that makes Out's first column; it starts a panel
	Bias       []float32              // may be nil
	Activation int                    // an index of the table's Activate
	Residual   tensor.Matrix[float32] // may be zero, or Out
	Before     tensor.Matrix[float32] // if not zero, it gets what is about to be activated
	// Gated multiplies the activated first half of the columns by the second, which must start a panel.
	// There is then no Residual or Before.
	Gated bool
	// Affine, unless its Scale is zero, is how X is rounded. W is then INT8.
	Affine

	rowSums []float32 // of W, if there is a zero point to make up for
}

// Run computes the product. The option is the caller's Threads.
func (p *Product) Run(option int) {
	if p.X.Rows == 0 || p.Out.Cols == 0 {
		return
	}
	b := band{Product: *p, slabs: parallel.Pieces(p.W.Cols, micro.SlabSize), slabBytes: p.Table.RoundedBytes(p.W.layout())}
	if p.ZeroPoint != 0 {
		b.rowSums = p.W.rowSums(p.Table, option)
	}
	most := max(bandBytes/max(b.slabs*b.slabBytes, 1), 1)
	if most < p.X.Rows { // many threads need tall bands, or their tiles get too short
		most *= min(max(parallel.Threads(option, math.MaxFloat32)/2, 1), 8)
	}
	most = evenly(p.X.Rows, most)
	parallel.Hold(func(scratch *parallel.Scratch) {
		b.rounded = parallel.Take[byte](scratch, most*b.slabs*b.slabBytes)
		for ; b.first < p.X.Rows; b.first += most {
			b.rows = min(most, p.X.Rows-b.first)
			b.run(option)
		}
	})
}

// evenly returns the size, up to most, that cuts n rows into the fewest and most equal pieces.
func evenly(n, most int) int {
	const unit = 12 // whole tiles of any kernel
	return min(parallel.Pieces(parallel.Pieces(n, parallel.Pieces(n, most)), unit)*unit, most, n)
}

// A band is some rows of a product. They are rounded once, and then each task multiplies a tile of
// them by a strip of panels.
type band struct {
	Product
	first, rows         int
	slabs               int // in a row
	tileRows, stripCols int
	roundRows           int    // that a task rounds
	rounded             []byte // for each slab and row
	slabBytes           int    // of each of those
}

func (b *band) run(option int) {
	const (
		nanosToRound    = 6 // a block
		unpacking       = 2 // costs as much as this many rows of arithmetic
		tasksPerThread  = 4
		fewestTileRows  = 24
		nanosPerProduct = 3 // of a block and a vector
	)
	vectors := float64(parallel.Pieces(b.Out.Cols, b.Table.Lanes))
	if b.Gated {
		vectors *= 2
	}
	threads := parallel.Threads(option, nanosPerProduct*float64(b.rows+unpacking)*float64(b.W.blocks()+1)*vectors)
	b.tileRows, b.stripCols = evenly(b.rows, mostTileRows), micro.StripWidth
	tooFew := func() bool { return threads > 1 && b.tiles()*b.strips() < tasksPerThread*threads }
	for tooFew() && b.tileRows >= 2*fewestTileRows {
		b.tileRows = evenly(b.rows, b.tileRows/2)
	}
	for tooFew() && b.rows <= b.Table.FewRows() && b.stripCols > panelWidth {
		b.stripCols /= 2
	}
	b.roundRows = max(callBlocks/4/max(b.W.blocks(), 1), 1)
	roundLoop.Run(b, parallel.Pieces(b.rows, b.roundRows), parallel.Threads(option, nanosToRound*float64(b.rows*b.W.blocks())))
	multiplyLoop.Run(b, b.tiles()*b.strips(), threads)
}

func (b *band) tiles() int  { return parallel.Pieces(b.rows, b.tileRows) }
func (b *band) strips() int { return parallel.Pieces(b.Out.Cols, b.stripCols) }

// roundedAt returns a slab of one of the band's rows.
func (b *band) roundedAt(slab, row int) unsafe.Pointer {
	return unsafe.Pointer(&b.rounded[(slab*b.rows+row)*b.slabBytes])
}

var roundLoop = parallel.NewLoop(func(b *band, task int, scratch *parallel.Scratch) {
	l, row := b.W.layout(), task*b.roundRows
	span, round := l.Span(), b.Table.RoundBlocks[b.W.Format]
	whole := b.W.Cols / span * span
	args := micro.RoundArgs{XStride: b.X.Stride, Rows: min(b.roundRows, b.rows-row), SlabStep: b.rows * b.slabBytes, MinusZero: float32(-l.Zero)}
	if b.Scale != 0 {
		round, args.Scale, args.ZeroPoint = b.Table.RoundAffine, b.Scale, float32(b.ZeroPoint)
	}
	for col := 0; col < whole; col += callBlocks * blockSize {
		args.Out, args.X, args.Spans = b.roundedAt(col/micro.SlabSize, row), &b.X.Row(b.first + row)[col], min(callBlocks*blockSize, whole-col)/span
		round(args)
	}
	if whole < b.W.Cols { // codes of zero complete the last span
		padded := parallel.Take[float32](scratch, args.Rows*span)
		for i := range span {
			padded[i] = -args.ZeroPoint * args.Scale
		}
		for r := args.Rows - 1; r >= 0; r-- {
			copy(padded[r*span:], padded[:span])
			copy(padded[r*span:], b.X.Row(b.first + row + r)[whole:])
		}
		args.Out = unsafe.Add(b.roundedAt(whole/micro.SlabSize, row), whole%micro.SlabSize*b.slabBytes/micro.SlabSize)
		args.X, args.XStride, args.Spans = &padded[0], span, 1
		round(args)
	}
})
