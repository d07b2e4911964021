package dense

import (
	"unsafe"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

// readyB points args at the task's block of B that starts at depth k, packing it if need be.
// It returns the kernel that reads the block, and what that kernel should prefetch.
func (t *task) readyB(args *micro.ProductArgs, k int) (func(micro.ProductArgs), lookahead) {
	panels, rows, columns := t.Table.MultiplyPanels[micro.Float32], t.Table.CombineRows, t.Table.CombineColumns
	if t.Out.size == double {
		panels, rows, columns = t.Table.MultiplyPanels64, t.Table.CombineRows64, t.Table.CombineColumns64
	}
	if args.Depth == 0 {
		return panels, lookahead{}
	}
	if t.Flipped {
		args.B, args.BStride = t.panels.first, t.flip(k, args.Depth)
		return t.Table.MultiplyPanels[t.Packed.Storage], lookahead{}
	}
	if t.widens() {
		args.B, args.BStride = t.panels.first, t.widen(k, args.Depth)
		return panels, lookahead{}
	}
	if p := t.Packed; p != nil {
		args.B, args.BStride = p.at(t.First+t.col, k), p.panelStride()
		return t.Table.MultiplyPanels[p.Storage], t.lookAhead(k)
	}
	b := t.B.from(k, t.col)
	args.B = b.first
	switch {
	case t.partial.first != nil:
		args.BStride, args.Cols, args.Partial = b.rowStep, t.cols, t.partial.first
		args.PartialStride = t.partial.rowStep
		return rows, lookahead{}
	case t.panels.first == nil:
		args.BStride = b.colStep
		return columns, lookahead{}
	}
	args.B, args.BStride = t.panels.first, t.pack(b, args.Depth)
	return panels, lookahead{}
}

// pack copies a block of B to the task's panels, and returns their stride.
func (t *task) pack(b Operand, depth int) int {
	stride := (depth + 1) * t.panel // the spare row keeps the panels in different sets of the cache
	if words := b.size / single; b.colStep == 1 {
		t.Table.PackPanels(micro.CopyArgs{
			Out: t.panels.first, OutStride: words * stride, X: b.first, XStride: words * b.rowStep, Rows: depth, Cols: words * t.cols,
		})
		return stride
	}
	for col := 0; col < t.cols; col += t.panel {
		panel, cols := t.panels.from(col/t.panel*(depth+1), 0), min(t.panel, t.cols-col)
		if cols < t.panel {
			panel.clear(stride) // idle lanes must hold no subnormals, which are slow
		}
		panel.copyFrom(t.Table, b.from(0, col), depth, cols)
	}
	return stride
}

// widens reports whether the task has rows enough to repay a float32 copy of 16-bit weights.
// Otherwise each tile widens them again, on pipes that many processors also multiply with.
func (t *task) widens() bool {
	return t.Packed != nil && t.Packed.Storage != micro.Float32 && t.rows >= manyRows
}

// widen is pack for a block of 16-bit weights.
func (t *task) widen(k, depth int) int {
	p, stride := t.Packed, (depth+1)*panelWidth
	t.Table.Widen[p.Storage](micro.CopyArgs{
		Out: t.panels.first, OutStride: stride, X: p.at(t.First+t.col, k), XStride: p.panelStride(), Rows: t.width / panelWidth, Cols: depth * panelWidth,
	})
	return stride
}

// flip is pack for a block of packed weights, which keep their type. Each square of them is transposed.
func (t *task) flip(k, depth int) int {
	p, stride := t.Packed, (roundUp(depth, panelWidth)+1)*panelWidth
	panels := t.panels.first
	if t.cols < t.width {
		clear(unsafe.Slice((*byte)(p.Storage.Skip(panels, t.cols/panelWidth*stride)), stride*p.Storage.Size()))
	}
	whole := t.cols / panelWidth
	for row := 0; row < depth; row += panelWidth {
		out := p.Storage.Skip(panels, row*panelWidth)
		if whole > 0 {
			t.Table.FlipSquares[p.Storage](micro.CopyArgs{Out: out, OutStride: stride, X: p.at(k+row, t.col), XStride: p.panelStride(), Rows: whole})
		}
		if t.cols < t.width {
			t.Table.Transpose[p.Storage](micro.CopyArgs{
				Out: p.Storage.Skip(out, whole*stride), OutStride: panelWidth,
				X: p.at(k+row, t.col+whole*panelWidth), XStride: panelWidth, Rows: t.cols % panelWidth, Cols: panelWidth,
			})
		}
	}
	return stride
}

// A lookahead tells each tile that crosses a block of B what to prefetch. The last few tiles each
// fetch a share of the next block, so that memory works while they compute. The others, and all of
// them for the zero value, only run a little ahead of their own loads.
type lookahead struct {
	next   int // the distance to the next block, or to the rows a little further on
	depth  int // of that block
	shares int
	tile   int // counted from the first that has a share
}

const (
	mostShares  = 16
	streamAhead = 64 * panelWidth
	wholeRound  = micro.AheadRound * panelWidth
)

// lookAhead plans the prefetching while the task reads packed weights at depth k.
func (t *task) lookAhead(k int) lookahead {
	if t.rows <= t.tileRows/2 {
		// So short a tile waits on memory, and reads each of its panels from end to end.
		if isa.StreamsNear && t.Packed.Storage == micro.Float32 { // 16-bit weights gain nothing
			return lookahead{} // which leaves the kernel's own prefetches, into the first level
		}
		return lookahead{next: streamAhead, depth: blockDepth, shares: 1}
	}
	tiles, nextTask := parallel.Pieces(t.rows, t.tileRows), t.width/panelWidth*t.Packed.panelStride()
	l := lookahead{shares: min(tiles, mostShares), tile: min(mostShares-tiles, 0)}
	switch left := t.Depth - k; {
	case t.Depth*t.width*t.Packed.Storage.Size() <= blockBytes:
		l.next, l.depth = nextTask, min(left, blockDepth) // the same block of the next task, so that memory works evenly
	case left <= blockDepth:
		l.next, l.depth = nextTask-k*panelWidth, min(t.Depth, blockDepth)
	default:
		l.next, l.depth = blockDepth*panelWidth, min(left-blockDepth, blockDepth)
	}
	return l
}

// share returns the Ahead and AheadStep of the next tile.
func (l *lookahead) share(depth int) (ahead, step int) {
	tile := l.tile
	if l.tile++; tile < 0 || tile >= l.shares {
		return 0, 0
	}
	step = min(parallel.Pieces(wholeRound*l.depth, l.shares*depth), wholeRound)
	return l.next + tile*step*(depth/micro.AheadRound), step
}
