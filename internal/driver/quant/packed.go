package quant

import (
	"unsafe"

	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

const (
	panelWidth = micro.PanelWidth
	blockSize  = micro.BlockSize
)

// Packed is a matrix of quantised weights, in panels as [micro.Layout] describes them.
type Packed struct {
	Rows, Cols int
	Format     micro.Format
	first      unsafe.Pointer
}

// NewPacked returns zeros. cols is a multiple of the format's group.
func NewPacked(format micro.Format, rows, cols int) *Packed {
	const cacheLine = 64
	p := &Packed{Rows: rows, Cols: cols, Format: format}
	memory := make([]byte, p.Bytes()+cacheLine)
	p.first = unsafe.Pointer(&memory[-uintptr(unsafe.Pointer(&memory[0]))%cacheLine])
	return p
}

// Bytes returns the size of the panels.
func (p *Packed) Bytes() int { return parallel.Pieces(p.Rows, panelWidth) * p.panelBytes() }

func (p *Packed) layout() *micro.Layout { return &micro.Layouts[p.Format] }
func (p *Packed) groups() int           { return p.Cols / p.layout().GroupSize() }
func (p *Packed) panelBytes() int       { return p.groups() * p.layout().GroupBytes() }

// at returns a group of the panel that holds a row.
func (p *Packed) at(row, group int) unsafe.Pointer {
	return unsafe.Add(p.first, row/panelWidth*p.panelBytes()+group*p.layout().GroupBytes())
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
