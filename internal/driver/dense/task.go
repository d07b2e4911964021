package dense

import (
	"unsafe"

	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

// A task makes rows × cols elements of Out, from (row, col) on.
//
// For each block of depth it holds that block of B in cache, and takes a few rows of A at a time
// across it. Kernels write whole panels, so the sums wait in scratch of that width. The last block
// goes straight to Out if it fits.
type task struct {
	*job
	row, col   int
	rows, cols int
	width      int // cols, rounded up to whole panels

	start, sums, last Operand // where the first block adds to, the others do, and the last one writes
	gathered          Operand // rows of A, if those are not contiguous
	panels            Operand // a block of B, if that needs packing
	partial           Operand // for CombineRows
}

// gatherRows is how many rows of a transposed A are copied at once: whole vectors and whole tiles.
const gatherRows = 48

func (t *task) run(scratch *parallel.Scratch) {
	t.prepare(scratch)
	for k := 0; k == 0 || k < t.Depth; k += blockDepth {
		t.addBlock(k, min(blockDepth, t.Depth-k))
	}
}

// prepare takes the task's scratch, and decides where its sums start and end.
func (t *task) prepare(scratch *parallel.Scratch) {
	take := func(rows, cols int) Operand {
		memory := parallel.Take[byte](scratch, rows*cols*t.Out.size)
		return Operand{unsafe.Pointer(unsafe.SliceData(memory)), cols, 1, t.Out.size}
	}
	t.width = roundUp(t.cols, t.panel)
	depth, out := min(t.Depth, blockDepth), t.Out.from(t.row, t.col)
	inPlace := t.cols == t.width && out.colStep == 1 && t.Residual.first == nil
	if !inPlace || t.Depth > blockDepth {
		t.sums = take(t.rows, t.width)
	}
	if t.last = t.sums; inPlace {
		t.last = out
	}

	switch {
	case t.Beta == 0:
		t.start = take(1, t.width)
		t.start.clear(t.width)
		if t.Bias != nil {
			copy(t.start.floats(t.cols), t.Bias[t.First+t.col:][:t.cols])
		}
		t.start.rowStep = 0
	case inPlace:
		t.start = out
	default:
		t.start = t.sums
		t.sums.clear(t.rows * t.width)
		t.sums.copyFrom(t.Table, out, t.rows, t.cols)
	}

	if t.A.colStep != 1 {
		t.gathered = take(gatherRows, depth)
	}
	switch {
	case t.Packed != nil && !t.Flipped && !t.widens():
	case t.combinesRows():
		t.partial = take(min(t.rows, t.tileRows), t.width+t.panel) // a spare line keeps the rows in different sets
	case !t.combinesColumns() || t.cols != t.width:
		t.panels = take(t.width/t.panel*(roundUp(depth, panelWidth)+1), t.panel)
	}
}

// addBlock adds the terms from k to k+depth.
func (t *task) addBlock(k, depth int) {
	from, to, isLast := t.sums, t.sums, k+depth == t.Depth
	args := micro.ProductArgs{Cols: t.width, Depth: depth, Alpha64: t.Alpha, Beta64: 1}
	if k == 0 {
		if from = t.start; t.Beta != 0 {
			args.Beta64 = t.Beta
		}
	}
	if isLast {
		to = t.last
	}
	args.Alpha, args.Beta = float32(args.Alpha64), float32(args.Beta64)
	args.OutStride, args.FromStride = to.rowStep, from.rowStep
	multiply, next := t.readyB(&args, k)

	for r := 0; r < t.rows; r += args.Rows {
		args.Rows = tileHeight(t.rows-r, t.tileRows)
		args.Out, args.From = to.from(r, 0).first, from.from(r, 0).first
		if depth > 0 {
			args.A, args.AStride = t.rowsOfA(r, k, depth, &args.Rows)
		}
		args.Ahead, args.AheadStep = next.share(depth)
		multiply(args)
		if isLast {
			t.finish(r, args.Rows)
		}
	}
}

// tileHeight returns how many of the rows left make the next tile. The last two tiles share evenly,
// since one of very few rows spends more time on loads than on arithmetic.
func tileHeight(left, most int) int {
	if most < left && left < 2*most {
		return (left + 1) / 2
	}
	return min(left, most)
}

// rowsOfA returns a tile's rows of A, contiguous. It may lower their number.
func (t *task) rowsOfA(r, k, depth int, rows *int) (first unsafe.Pointer, stride int) {
	a := t.A.from(t.row+r, k)
	if t.gathered.first == nil {
		return a.first, a.rowStep
	}
	done := r % gatherRows
	if done == 0 {
		t.gathered.copyFrom(t.Table, a, min(gatherRows, t.rows-r), depth)
	}
	*rows = min(*rows, gatherRows-done)
	return t.gathered.from(done, 0).first, t.gathered.rowStep
}

// finish completes some rows while they are in cache.
func (t *task) finish(r, rows int) {
	sums, out := t.last.from(r, 0), t.Out.from(t.row+r, t.col)
	if t.Before.first != nil {
		t.Before.from(t.row+r, t.col).copyFrom(t.Table, sums, rows, t.cols)
	}
	args := micro.ElementArgs{
		Out: (*float32)(out.first), OutStride: out.rowStep, X: (*float32)(sums.first), XStride: sums.rowStep, Rows: rows, Cols: t.cols, Alpha: 1,
	}
	switch {
	case t.Residual.first != nil:
		if t.Activation != micro.Identity {
			inPlace := args
			inPlace.Out, inPlace.OutStride = args.X, args.XStride
			t.Table.Activate[t.Activation](inPlace)
		}
		args.Y, args.YStride = (*float32)(t.Residual.from(t.row+r, t.col).first), t.Residual.rowStep
		t.Table.AddScaled(args)
	case t.Activation != micro.Identity:
		t.Table.Activate[t.Activation](args)
	case sums != out:
		out.copyFrom(t.Table, sums, rows, t.cols)
	}
}
