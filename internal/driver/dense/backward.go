package dense

import (
	"sync"
	"unsafe"

	"github.com/heed/heed/internal/driver/elementwise"
	"github.com/heed/heed/internal/driver/quant"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// A Layer is the checked arguments of activate(X·Wᵀ + Bias), and the gradients that are wanted of it.
type Layer struct {
	Table      *micro.Table
	X          tensor.Matrix[float32]
	W          *Packed
	Blocks     *quant.Packed          // if not nil, it takes the place of W
	Bias       []float32              // may be nil
	Activation int                    // an index of the table's Activate
	Before     tensor.Matrix[float32] // what was activated; if it has no rows, that is computed again

	DX, DW tensor.Matrix[float32] // not wanted if they have no rows
	DBias  []float32              // not wanted if empty
}

// Sums sets out to X·Wᵀ + Bias. The option is the caller's Threads.
func (l *Layer) Sums(out tensor.Matrix[float32], option int) {
	if l.Blocks != nil {
		p := quant.Product{Table: l.Table, Out: out, X: l.X, W: l.Blocks, Bias: l.Bias}
		p.Run(option)
		return
	}
	p := Product{
		Table: l.Table, Rows: l.X.Rows, Cols: l.W.Rows, Depth: l.W.Cols, Alpha: 1,
		Out: View(out, false), A: View(l.X, false), Packed: l.W, Bias: l.Bias,
	}
	p.Run(option)
}

// bandRows is how many rows go through an activation's backward pass at once. They are whole blocks of
// the sums over rows, so the cut changes no bit.
const bandRows = 2 * blockDepth

// Backward sets DX, and adds to DW and DBias. The option is the caller's Threads.
func (l *Layer) Backward(dout tensor.Matrix[float32], option int) {
	if l.Activation == micro.Identity || dout.Cols == 0 {
		l.backFromSums(dout, option)
		return
	}
	parallel.Hold(func(scratch *parallel.Scratch) {
		memory := Spaced(scratch, min(bandRows, dout.Rows), dout.Cols)
		for first := 0; first < dout.Rows; first += bandRows {
			last := min(first+bandRows, dout.Rows)
			band, dsums := l.rows(first, last), memory.SliceRows(0, last-first)
			if band.Before.Rows == 0 {
				band.Sums(dsums, option)
				band.Before = dsums
			}
			j := elementwise.Job{Kernel: l.Table.ActivateBackward[l.Activation], Out: dsums, X: band.Before, Y: dout.SliceRows(first, last)}
			j.Run(option, elementwise.Transcendental)
			band.backFromSums(dsums, option)
		}
	})
}

// rows returns the layer for some of its rows.
func (l *Layer) rows(first, last int) Layer {
	slice := func(m tensor.Matrix[float32]) tensor.Matrix[float32] {
		if m.Rows == 0 {
			return m
		}
		return m.SliceRows(first, last)
	}
	band := *l
	band.X, band.DX, band.Before = slice(l.X), slice(l.DX), slice(l.Before)
	return band
}

func (l *Layer) backFromSums(dsums tensor.Matrix[float32], option int) {
	if dsums.Rows == 0 {
		return
	}
	inputs := Product{
		Table: l.Table, Rows: l.DX.Rows, Cols: l.X.Cols, Depth: dsums.Cols, Alpha: 1,
		Out: View(l.DX, false), A: View(dsums, false), Packed: l.W, Flipped: true,
	}
	if l.Blocks == nil || inputs.Rows == 0 || inputs.Cols == 0 || inputs.Depth == 0 {
		inputs.Run(option)
	} else {
		l.throughBlocks(inputs, option)
	}
	weights := Product{
		Table: l.Table, Rows: l.DW.Rows, Cols: l.W.Cols, Depth: dsums.Rows, Alpha: 1, Beta: 1,
		Out: View(l.DW, false), A: View(dsums, true), B: View(l.X, false),
	}
	weights.Run(option)
	AddRows(l.Table, l.DBias, dsums, option)
}

// throughBlocks computes a product with flipped weights that are quantised. It widens a block of their rows
// at a time, and so gives the bits that floats of the same values would.
func (l *Layer) throughBlocks(p Product, option int) {
	parallel.Hold(func(scratch *parallel.Scratch) {
		wide := widened.Get().(*Packed)
		defer func() { wide.first = nil; widened.Put(wide) }()
		wide.Rows, wide.Cols, p.Packed = min(blockDepth, l.Blocks.Rows), roundUp(l.Blocks.Cols, micro.SlabSize), wide
		memory, a := parallel.Take[float32](scratch, wide.Bytes()/single), p.A
		wide.first = unsafe.Pointer(&memory[0])
		for first := 0; first < l.Blocks.Rows; first += blockDepth {
			p.A, p.Depth, p.Beta = a.from(0, first), min(blockDepth, l.Blocks.Rows-first), float64(min(first, 1))
			widening := quant.Widening{Table: l.Table, Out: memory, PanelStride: wide.panelStride(), W: l.Blocks, First: first, Rows: p.Depth}
			widening.Run(option)
			p.Run(option)
		}
	})
}

var widened = sync.Pool{New: func() any { return new(Packed) }}

var one = []float32{1}

// AddRows adds all the rows of m to total, which is as long as one or else empty. The option is the caller's Threads.
func AddRows(table *micro.Table, total []float32, m tensor.Matrix[float32], option int) {
	p := Product{
		Table: table, Rows: 1, Cols: len(total), Depth: m.Rows, Alpha: 1, Beta: 1,
		Out: View(tensor.RowMajor(total, 1, len(total)), false), A: view(one, 0, true), B: View(m, false),
	}
	p.Run(option)
}

// Spaced takes a matrix from scratch. Its rows are an odd number of cache lines apart, so a column spreads over all the cache's sets.
func Spaced(scratch *parallel.Scratch, rows, cols int) tensor.Matrix[float32] {
	stride := roundUp(cols, panelWidth) | panelWidth
	return tensor.Matrix[float32]{Data: parallel.Take[float32](scratch, rows*stride), Rows: rows, Cols: cols, Stride: stride}
}
