package quant

import (
	"sync/atomic"
	"unsafe"

	"github.com/heed/heed/internal/memory"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

const (
	panelWidth = micro.PanelWidth
	blockSize  = micro.BlockSize
)

// Packed is a matrix of quantised weights, in panels as [micro.Layout] describes them.
type Packed struct {
	Rows, Cols            int
	Format                micro.Format
	first                 unsafe.Pointer
	panelBytes, slabBytes int
	sums                  atomic.Pointer[[]float32] // of each row, once a product has needed them
}

// NewPacked returns zeros. Unless the format is Long, cols is a multiple of its group.
func NewPacked(format micro.Format, rows, cols int) *Packed {
	p := &Packed{Rows: rows, Cols: cols, Format: format}
	p.panelBytes, p.slabBytes = p.layout().Bytes(p.blocks()), p.layout().Bytes(micro.SlabBlocks)
	p.first = unsafe.Pointer(unsafe.SliceData(memory.Streamed[byte](p.Bytes())))
	return p
}

// Bytes returns the size of the panels.
func (p *Packed) Bytes() int { return parallel.Pieces(p.Rows, panelWidth) * p.panelBytes }

func (p *Packed) layout() *micro.Layout { return &micro.Layouts[p.Format] }
func (p *Packed) blocks() int           { return parallel.Pieces(p.Cols, blockSize) }
func (p *Packed) groups() int           { return parallel.Pieces(p.blocks(), p.layout().Blocks) }

// at returns a slab of the panel that holds a row.
func (p *Packed) at(row, slab int) unsafe.Pointer {
	return unsafe.Add(p.first, row/panelWidth*p.panelBytes+slab*p.slabBytes)
}

// eachPanel cuts rows from first on where panels end. done counts the rows before each piece.
func eachPanel(first, rows int, do func(done, rows int)) {
	for done := 0; done < rows; {
		n := min(rows-done, panelWidth-(first+done)%panelWidth)
		do(done, n)
		done += n
	}
}

// lane returns one row's value in an item of a panel: the index-th of type T from p on.
func lane[T any](p unsafe.Pointer, index, row int) *T {
	return (*T)(unsafe.Add(p, (index*panelWidth+row&(panelWidth-1))*int(unsafe.Sizeof(*new(T)))))
}
