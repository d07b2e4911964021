// Package quant keeps matrices of quantised weights, and drives the integer products with them.
//
// Every element starts from its bias, and adds one term for each block of 32 inputs, in order. That
// leaves the driver free to cut the work by shape, instruction set and thread count without changing a bit.
package quant

import (
	"unsafe"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

const (
	// mostTileRows share each unpacking of the weights. Their sums fill half the first-level cache.
	mostTileRows = 64
	// bandBytes bounds the rounded activations that exist at once, unless one row has more.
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
	Bias       []float32              // may be nil
	Activation int                    // an index of the table's Activate
	Residual   tensor.Matrix[float32] // may be zero, or Out
	Before     tensor.Matrix[float32] // if not zero, it gets what is about to be activated
}

// Run computes the product. The option is the caller's Threads.
func (p *Product) Run(option int) {
	if p.X.Rows == 0 || p.W.Rows == 0 {
		return
	}
	b := band{Product: *p, blocks: p.W.Cols / blockSize, blockBytes: p.Table.RoundedBytes(p.W.layout())}
	most := evenly(p.X.Rows, max(bandBytes/max(b.blocks*b.blockBytes, 1), 1))
	parallel.Hold(func(scratch *parallel.Scratch) {
		b.rounded = parallel.Take[byte](scratch, most*b.blocks*b.blockBytes)
		for ; b.first < p.X.Rows; b.first += most {
			b.rows = min(most, p.X.Rows-b.first)
			b.run(option)
		}
	})
}

// evenly returns the size, up to most, that cuts n rows into the fewest and most equal pieces.
func evenly(n, most int) int {
	const unit = 4 // the kernels' tallest tile
	return min(parallel.Pieces(parallel.Pieces(n, parallel.Pieces(n, most)), unit)*unit, most, n)
}

// A band is some rows of a product. They are rounded once, a tile of rows at a time, and then each
// task multiplies one tile by one strip of panels.
type band struct {
	Product
	first, rows int
	blocks      int // in a row
	tileRows    int
	rounded     []byte // a micro.Rounded for each tile, block and row
	blockBytes  int    // of each of those
}

func (b *band) run(option int) {
	const (
		nanosToRound    = 10 // a block
		unpacking       = 2  // costs as much as this many rows of arithmetic
		tasksPerThread  = 4
		fewestTileRows  = 16
		nanosPerProduct = 3 // of a block and a vector
	)
	vectors := float64(parallel.Pieces(b.W.Rows, b.Table.Lanes))
	threads := parallel.Threads(option, nanosPerProduct*float64(b.rows+unpacking)*float64(b.blocks+1)*vectors)
	b.tileRows = evenly(b.rows, mostTileRows)
	for threads > 1 && b.tiles()*b.strips() < tasksPerThread*threads && b.tileRows >= 2*fewestTileRows {
		b.tileRows = evenly(b.rows, b.tileRows/2)
	}
	roundLoop.Run(b, b.tiles()*b.stretches(), parallel.Threads(option, nanosToRound*float64(b.rows*b.blocks)))
	multiplyLoop.Run(b, b.tiles()*b.strips(), threads)
}

func (b *band) tiles() int  { return parallel.Pieces(b.rows, b.tileRows) }
func (b *band) strips() int { return parallel.Pieces(b.W.Rows, micro.StripWidth) }

// stretches returns into how many tasks the rounding of a tile is cut, along its rows.
func (b *band) stretches() int { return parallel.Pieces(b.blocks, callBlocks/b.tileRows) }

// tile returns the first row of a tile within the product, its height, and its rounded blocks.
func (b *band) tile(index int) (row, rows int, rounded []byte) {
	row = index * b.tileRows
	return b.first + row, min(b.tileRows, b.rows-row), b.rounded[row*b.blocks*b.blockBytes:]
}

var roundLoop = parallel.NewLoop(func(b *band, task int, _ *parallel.Scratch) {
	row, rows, rounded := b.tile(task / b.stretches())
	l, blocks := b.W.layout(), callBlocks/b.tileRows
	block := task % b.stretches() * blocks
	args := micro.RoundArgs{
		Out: unsafe.Pointer(&rounded[block*rows*b.blockBytes]), X: &b.X.Row(row)[block*blockSize], XStride: b.X.Stride,
		Rows: rows, Blocks: min(blocks, b.blocks-block), Bytes: b.blockBytes, MinusZero: float32(-l.Zero),
	}
	if l.Halves {
		args.Halves = 1
	}
	b.Table.RoundBlocks(args)
})

var multiplyLoop = parallel.NewLoop(func(b *band, task int, scratch *parallel.Scratch) {
	row, rows, rounded := b.tile(task / b.strips())
	col := task % b.strips() * micro.StripWidth
	cols := min(micro.StripWidth, b.W.Rows-col)
	sums := parallel.Take[float32](scratch, rows*micro.StripWidth)
	b.start(sums, col, cols)
	b.multiply(sums, rounded, rows, col, cols)
	b.finish(sums, row, rows, col, cols)
})

// start sets each row of sums to the bias.
func (b *band) start(sums []float32, col, cols int) {
	clear(sums[:micro.StripWidth])
	if b.Bias != nil {
		copy(sums, b.Bias[col:][:cols])
	}
	for done := micro.StripWidth; done < len(sums); done *= 2 {
		copy(sums[done:], sums[:done])
	}
}

func (b *band) multiply(sums []float32, rounded []byte, rows, col, cols int) {
	const callWork = 192 // bounds one call's rows times its blocks, for each lane
	l, groups := b.W.layout(), b.W.groups()
	most := max(callWork*b.Table.Lanes/(rows+4)/l.Blocks, 1)
	args := micro.BlockArgs{Sums: &sums[0], PanelBytes: b.W.panelBytes(), Rows: rows, Panels: parallel.Pieces(cols, panelWidth)}
	if isa.StreamsNear {
		args.Near = 1
	}
	for g := 0; g < groups; g += most {
		args.X, args.W, args.Groups = unsafe.Pointer(&rounded[g*l.Blocks*rows*b.blockBytes]), b.W.at(col, g), min(most, groups-g)
		b.Table.MultiplyBlocks[b.W.Format](args)
	}
}

// finish applies the activation, adds the residual, and writes the result.
func (b *band) finish(sums []float32, row, rows, col, cols int) {
	args := micro.ElementArgs{
		Out: &b.Out.Row(row)[col], OutStride: b.Out.Stride, X: &sums[0], XStride: micro.StripWidth, Rows: rows, Cols: cols, Alpha: 1,
	}
	if b.Before.Data != nil {
		before := args
		before.Out, before.OutStride = &b.Before.Row(row)[col], b.Before.Stride
		b.Table.Activate[micro.Identity](before)
	}
	if b.Residual.Data == nil {
		b.Table.Activate[b.Activation](args)
		return
	}
	if b.Activation != micro.Identity {
		inPlace := args
		inPlace.Out, inPlace.OutStride = args.X, args.XStride
		b.Table.Activate[b.Activation](inPlace)
	}
	args.Y, args.YStride = &b.Residual.Row(row)[col], b.Residual.Stride
	b.Table.AddScaled(args)
}
