package quant

import (
	"unsafe"

	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

// Floats is rows of unquantised weights, as wide as the matrix that they are for.
type Floats struct {
	First        unsafe.Pointer
	Storage      micro.Storage
	Rows, Stride int
}

func (x Floats) at(row, col int) unsafe.Pointer { return x.Storage.Skip(x.First, row*x.Stride+col) }

// Limit returns the largest magnitude that p's format can be made from. GGUF's scales are float16.
func (p *Packed) Limit() float32 {
	const largestHalf, largestBrain = 65504, 0x1.FEp127
	switch l := p.layout(); {
	case l.Floats():
		return largestBrain
	case l.Long:
		return 0x1p114 // a span's sum gets the weights' scale before the inputs', and must not overflow in between
	case l.Bits < 8:
		return largestHalf * float32(l.Zero)
	}
	return largestHalf * 127
}

// FirstUnfit returns the first value of x that is NaN or past the limit.
func (p *Packed) FirstUnfit(table *micro.Table, x Floats) (row, col int, value float32, found bool) {
	const callCols = 1 << 16
	parallel.Hold(func(scratch *parallel.Scratch) {
		out := &parallel.Take[float32](scratch, 1)[0]
		fit := func(cols int) bool {
			table.LargestMagnitude[x.Storage](micro.CopyArgs{Out: unsafe.Pointer(out), X: x.at(row, col), Cols: cols})
			return *out <= p.Limit()
		}
		for row = 0; row < x.Rows && p.Cols > 0; row++ {
			for col = 0; col < p.Cols; col += callCols {
				if fit(min(callCols, p.Cols-col)) {
					continue
				}
				for fit(1) {
					col++
				}
				table.Widen[x.Storage](micro.CopyArgs{Out: unsafe.Pointer(out), X: x.at(row, col), Rows: 1, Cols: 1})
				value, found = *out, true
				return
			}
		}
	})
	return row, col, value, found
}

// SetRows quantises x, which is fit for that, to p's rows from first on.
func (p *Packed) SetRows(table *micro.Table, first int, x Floats) {
	const callCols = micro.SlabSize // keeps the copies below in the first-level cache
	l := p.layout()
	p.sums.Store(nil)
	parallel.Hold(func(scratch *parallel.Scratch) {
		wide, panel := parallel.Take[float32](scratch, panelWidth*callCols), parallel.Take[float32](scratch, panelWidth*callCols)
		spare := unsafe.Pointer(&parallel.Take[byte](scratch, l.Bytes(callCols/blockSize))[0])
		clear(panel)
		eachPanel(first, x.Rows, func(done, rows int) {
			row := first + done
			for col := 0; col < p.Cols; col += callCols {
				cols := min(callCols, p.Cols-col)
				copying := micro.CopyArgs{X: x.at(done, col), XStride: x.Stride, Rows: rows, Cols: cols}
				if x.Storage != micro.Float32 {
					copying.Out, copying.OutStride = unsafe.Pointer(&wide[0]), callCols
					table.Widen[x.Storage](copying)
					copying.X, copying.XStride = copying.Out, callCols
				}
				copying.Out, copying.OutStride = unsafe.Pointer(&panel[row%panelWidth]), panelWidth
				table.Transpose[micro.Float32](copying)

				to := p.at(row, col/micro.SlabSize)
				args := micro.QuantizeArgs{Out: to, X: &panel[0], Blocks: parallel.Pieces(cols, blockSize)}
				clear(panel[cols*panelWidth : args.Blocks*blockSize*panelWidth])
				if rows < panelWidth { // the panel's other rows may be another goroutine's
					args.Out = spare
				}
				table.QuantizePanel[p.Format](args)
				if rows < panelWidth {
					copyRows(l, to, spare, args.Blocks, row, rows)
				}
			}
		})
	})
}

// copyRows copies some rows of the first blocks from one panel to another, in a format without factors or offsets.
func copyRows(l *micro.Layout, to, from unsafe.Pointer, blocks, first, rows int) {
	for at, end := 0, l.Bytes(blocks); at < end; {
		to, from := unsafe.Add(to, at), unsafe.Add(from, at)
		if !l.Long && at%l.GroupBytes() == 0 {
			copy(unsafe.Slice(lane[uint16](to, 0, first), rows), unsafe.Slice(lane[uint16](from, 0, first), rows))
			at += halfItem
		} else {
			copy(unsafe.Slice(lane[uint32](to, 0, first), rows), unsafe.Slice(lane[uint32](from, 0, first), rows))
			at += wordItem
		}
	}
}
