package quant

import (
	"unsafe"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// A task makes rows × cols elements of a band, from (row, col) on.
type task struct {
	*band
	row, col   int
	rows, cols int
}

var multiplyLoop = parallel.NewLoop(func(b *band, index int, scratch *parallel.Scratch) {
	t := task{band: b, row: index / b.strips() * b.tileRows, col: index % b.strips() * b.stripCols}
	t.rows, t.cols = min(b.tileRows, b.rows-t.row), min(b.stripCols, b.Out.Cols-t.col)
	var room []byte
	if b.rows > b.Table.FewRows() {
		room = parallel.Take[byte](scratch, micro.StripPanels*b.Table.UnpackedBytes(b.W.layout())+micro.SpareBytes)
	}
	multiply := func(col, next int) *float32 {
		s := strip{t, b.First + col, b.First + next, parallel.Take[float32](scratch, t.rows*micro.StripWidth)}
		if s.start(); room == nil {
			s.multiplyPacked()
		} else {
			s.multiplyUnpacked(room)
		}
		return &s.sums[0]
	}
	next := (t.col + t.cols) % b.Out.Cols
	if b.Gated {
		t.gate(multiply(t.col, b.Out.Cols+t.col), multiply(b.Out.Cols+t.col, next))
	} else {
		t.finish(multiply(t.col, next))
	}
})

// A strip is a task's sums with the weights from one of their rows on.
type strip struct {
	task
	from, next int // and where the strip starts that is likely to follow
	sums       []float32
}

// start sets each row of sums to the bias, less what the inputs' zero point will add.
func (s *strip) start() {
	clear(s.sums[:micro.StripWidth])
	if s.Bias != nil {
		copy(s.sums, s.Bias[s.from:][:s.cols])
	}
	if s.rowSums != nil {
		s.Table.AddScaled(micro.ElementArgs{
			Out: &s.sums[0], X: &s.rowSums[s.from], Y: &s.sums[0], Rows: 1, Cols: s.cols, Alpha: -float32(s.ZeroPoint) * s.Scale,
		})
	}
	for done := micro.StripWidth; done < len(s.sums); done *= 2 {
		copy(s.sums[done:], s.sums[:done])
	}
}

// callWork bounds one call's rows times its slabs times its panels, for each lane.
const callWork = 72

// multiplyPacked takes one panel at a time, so that memory is read in one stream.
func (s *strip) multiplyPacked() {
	most := max(callWork*s.Table.Lanes/(s.rows+4), 1)
	args := micro.BlockArgs{Rows: s.rows, SlabStep: s.band.rows * s.slabBytes, Prefetch: isa.StreamPrefetch, Table: unsafe.Pointer(s.W.layout().Table)}
	for col := 0; col < s.cols; col += panelWidth {
		for slab := 0; slab < s.slabs; slab += most {
			args.Sums, args.X, args.W = &s.sums[col], s.roundedAt(slab, s.row), s.W.at(s.from+col, slab)
			args.Blocks = min(most*micro.SlabBlocks, s.W.blocks()-slab*micro.SlabBlocks)
			s.Table.MultiplyPacked[s.W.Format](args)
		}
	}
}

// multiplyUnpacked unpacks each slab of the strip once for all rows, while the next is prefetched.
func (s *strip) multiplyUnpacked(unpacked []byte) {
	l, w := s.W.layout(), s.W
	size, most := s.Table.UnpackedBytes(l), callWork*s.Table.Lanes/micro.StripPanels
	args := micro.BlockArgs{W: unsafe.Pointer(&unpacked[0]), Spare: unsafe.Pointer(&unpacked[micro.StripPanels*size]), Cols: s.cols, PanelBytes: w.panelBytes}
	for slab := range s.slabs {
		args.Blocks = min(micro.SlabBlocks, w.blocks()-slab*micro.SlabBlocks)
		for panel := range micro.StripPanels { // the last one repeats, since a tile may be wider than what is left
			from := w.at(s.from+min(panel*panelWidth, s.cols-1), slab)
			s.Table.UnpackSlab[w.Format](micro.UnpackArgs{Out: unsafe.Pointer(&unpacked[panel*size]), W: from, Table: unsafe.Pointer(l.Table), Blocks: args.Blocks})
		}

		var soon *tensor.Matrix[float32]
		if args.NextEnd = w.slabBytes; slab+1 < s.slabs {
			args.Next = w.at(s.from, slab+1)
			if slab+2 == s.slabs && s.Residual.Data != nil {
				soon = &s.Residual
			}
		} else {
			args.Next, soon = w.at(s.next, 0), &s.Out
		}
		for r := 0; r < s.rows; r += most {
			args.Sums, args.X, args.Rows = &s.sums[r*micro.StripWidth], s.roundedAt(slab, s.row+r), min(most, s.rows-r)
			if args.LaterStride = 0; soon != nil {
				args.Later, args.LaterStride = s.first(soon, r), soon.Stride
			}
			s.Table.MultiplyUnpacked[w.Format](args)
			args.NextEnd = 0
		}
	}
}

// first returns the task's first element in its row r of a matrix of Out's shape.
func (t *task) first(m *tensor.Matrix[float32], r int) *float32 {
	return &m.Data[(t.band.first+t.row+r)*m.Stride+t.col]
}

// finish applies the activation, adds the residual, and writes the result.
func (t *task) finish(sums *float32) {
	args := micro.ElementArgs{
		Out: t.first(&t.Out, 0), OutStride: t.Out.Stride, X: sums, XStride: micro.StripWidth, Rows: t.rows, Cols: t.cols, Alpha: 1,
	}
	if t.Before.Data != nil {
		before := args
		before.Out, before.OutStride = t.first(&t.Before, 0), t.Before.Stride
		t.Table.Activate[micro.Identity](before)
	}
	if t.Residual.Data == nil {
		t.Table.Activate[t.Activation](args)
		return
	}
	if t.Activation != micro.Identity {
		inPlace := args
		inPlace.Out, inPlace.OutStride = args.X, args.XStride
		t.Table.Activate[t.Activation](inPlace)
	}
	args.Y, args.YStride = t.first(&t.Residual, 0), t.Residual.Stride
	t.Table.AddScaled(args)
}

func (t *task) gate(gates, values *float32) {
	t.Table.Gated[t.Activation](micro.ElementArgs{
		Out: t.first(&t.Out, 0), OutStride: t.Out.Stride, X: gates, XStride: micro.StripWidth, Y: values, YStride: micro.StripWidth, Rows: t.rows, Cols: t.cols,
	})
}
