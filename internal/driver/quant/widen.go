package quant

import (
	"cmp"
	"unsafe"

	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

// A Widening writes the float32 panels that some rows of weights stand for, with their columns in whole slabs.
type Widening struct {
	Table       *micro.Table
	Out         []float32
	PanelStride int
	W           *Packed
	First, Rows int // the first starts a panel
}

// Run does that. The option is the caller's Threads.
func (j *Widening) Run(option int) {
	const nanosPerWeight = 0.1
	j.Table = cmp.Or(j.Table.Base, j.Table) // tiers may unpack in orders of their own
	tasks := parallel.Pieces(j.Rows, panelWidth) * parallel.Pieces(j.W.Cols, micro.SlabSize)
	widenLoop.Run(j, tasks, parallel.Threads(option, nanosPerWeight*float64(j.Rows)*float64(j.W.Cols)))
}

var noOffsets [panelWidth]float32

var widenLoop = parallel.NewLoop(func(j *Widening, task int, scratch *parallel.Scratch) {
	l, slabs := j.W.layout(), parallel.Pieces(j.W.Cols, micro.SlabSize)
	panel, slab := task/slabs, task%slabs
	out, blocks := j.Out[panel*j.PanelStride+slab*micro.SlabSize*panelWidth:], min(micro.SlabBlocks, j.W.blocks()-slab*micro.SlabBlocks)
	items := out // unpacked bfloat16 is float32 already
	if !l.Floats() {
		items = parallel.Take[float32](scratch, j.Table.UnpackedBytes(l)/4)
	}
	from := j.W.at(j.First+panel*panelWidth, slab)
	j.Table.UnpackSlab[j.W.Format](micro.UnpackArgs{Out: unsafe.Pointer(&items[0]), W: from, Table: unsafe.Pointer(l.Table), Blocks: blocks})

	args := micro.ScaleArgs{Offsets: &noOffsets[0], Zero: float32(l.Zero)}
	if j.Table.SignedBytes && l.CodeBits() == 8 {
		args.Signed = 1
	}
	for item := 0; blocks > 0 && !l.Floats(); blocks -= l.Span() / blockSize {
		numbers := items[item*panelWidth:]
		item += l.Numbers()
		args.Quads = min(blocks*blockSize, l.Span()) / 4 / l.Parts()
		for part := range l.Parts() {
			args.Out, args.Codes, args.Scales = &out[0], (*uint32)(unsafe.Pointer(&items[item*panelWidth])), &numbers[part*panelWidth]
			if l.Offset {
				args.Offsets = &numbers[(l.Parts()+part)*panelWidth]
			}
			j.Table.ScaleCodes(args)
			out, item = out[4*args.Quads*panelWidth:], item+args.Quads
		}
	}
})
