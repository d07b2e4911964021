package dense

import (
	"math"
	"unsafe"

	"github.com/heed/heed/internal/memory"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

// Packed is a matrix of weights, laid out to be a product's B. Each panel holds 16 of its rows,
// transposed: element (r, c) is in panel r/16, at c·16 + r%16.
type Packed struct {
	Rows, Cols int
	Storage    micro.Storage
	first      unsafe.Pointer
	aside      *subnormals
}

// MaxPacked is the most elements in a packed matrix: 2³², or 2²⁸ where an int has 32 bits.
const MaxPacked = min(1<<32, math.MaxInt/8+1)

// Fits reports whether a shape, with its rows rounded up to whole panels, is within MaxPacked.
func Fits(rows, cols int) bool {
	return max(rows, cols) <= MaxPacked && parallel.Pieces(rows, panelWidth) <= MaxPacked/panelWidth/max(cols, 1)
}

// NewPacked returns zeros, in a shape that fits.
func NewPacked(storage micro.Storage, rows, cols int) Packed {
	p := Packed{Rows: rows, Cols: cols, Storage: storage, aside: new(subnormals)}
	p.first = unsafe.Pointer(&memory.Streamed[byte](p.Bytes() + micro.UnpackSlack*storage.Size())[0])
	return p
}

// Bytes returns the size of the panels.
func (p *Packed) Bytes() int {
	return parallel.Pieces(p.Rows, panelWidth) * p.panelStride() * p.Storage.Size()
}

// panelStride avoids multiples of 4 KiB, at which the panels that a tile reads at once would all
// use the same set of the first-level cache. Short panels are not worth the room.
func (p *Packed) panelStride() int {
	const way, spare = 4096, micro.AheadRound * cacheLine
	if size := p.Storage.Size(); p.Cols*size >= 1024 && p.Cols*panelWidth*size%way == 0 {
		return p.Cols*panelWidth + spare/size
	}
	return p.Cols * panelWidth
}

func (p *Packed) at(row, col int) unsafe.Pointer {
	return p.Storage.Skip(p.first, row/panelWidth*p.panelStride()+col*panelWidth+row%panelWidth)
}

// copyCols bounds one call that packs or unpacks.
const copyCols = 2048

// SetRows copies rows of p's own type, which lie stride apart from x on, to p's rows from first on.
func (p *Packed) SetRows(table *micro.Table, first, rows int, x unsafe.Pointer, stride int) {
	parallel.Hold(func(scratch *parallel.Scratch) {
		found := &parallel.Take[float32](scratch, 1)[0]
		args := micro.CopyArgs{OutStride: panelWidth, XStride: stride}
		for r := 0; r < rows && p.Cols > 0; r += args.Rows {
			args.Rows = min(rows-r, panelWidth-(first+r)%panelWidth)
			*found = 0
			for col := 0; col < p.Cols; col += copyCols {
				args.Out, args.X, args.Cols = p.at(first+r, col), p.Storage.Skip(x, r*stride+col), min(copyCols, p.Cols-col)
				table.Transpose[p.Storage](args)
				if args.Out = unsafe.Pointer(found); *found == 0 {
					table.FindSubnormal[p.Storage](args)
				}
			}
			for row := r; row < r+args.Rows; row++ {
				var list []subnormal
				if *found != 0 {
					list = p.takeSubnormals(first+row, p.Storage.Skip(x, row*stride))
				}
				p.aside.set(first+row, list)
			}
		}
	})
}

// Gather copies row ids[i] of p to row i of out. The option is the caller's Threads.
func (p *Packed) Gather(table *micro.Table, out Operand, ids []int, option int) {
	const nanosPerElement = 1 // each comes from a cache line of its own
	if p.Cols == 0 {
		return
	}
	j := gatherJob{p, table.UnpackColumn[p.Storage], out, ids, parallel.NewGrid(len(ids), p.Cols, copyCols)}
	gatherLoop.Run(&j, j.grid.Tasks(), parallel.Threads(option, nanosPerElement*float64(len(ids)*p.Cols)))
}

type gatherJob struct {
	packed *Packed
	unpack func(micro.CopyArgs)
	out    Operand
	ids    []int
	grid   parallel.Grid
}

var gatherLoop = parallel.NewLoop(func(j *gatherJob, task int, _ *parallel.Scratch) {
	block := j.grid.Block(task)
	for r := block.Row; r < block.Row+block.Rows; r++ {
		out := j.out.from(r, block.Col)
		j.unpack(micro.CopyArgs{Out: out.first, X: j.packed.at(j.ids[r], block.Col), Cols: block.Cols})
		j.packed.restore(out.floats(block.Cols), j.ids[r], block.Col)
	}
})
