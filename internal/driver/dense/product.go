// Package dense drives the matrix products, and keeps matrices packed for them.
//
// Every element is summed in one order: blocks of 256 terms, each from zero, which are then added
// in turn to the starting value. That keeps long sums accurate, and it leaves the driver free to
// choose kernels and cut tasks by shape, instruction set and thread count without changing a bit.
package dense

import (
	"github.com/klauspost/cpuid/v2"

	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

const (
	panelWidth = micro.PanelWidth
	blockDepth = 256 // the one size here that results depend on
	blockRows  = 576 // bounds a task's scratch
	// stripPanels is the widest tile's panels.
	stripPanels = 4
	// With up to fewRows rows, reading B costs about as much as the arithmetic.
	fewRows = 18
	// From manyRows rows on, a pass over B costs little beside the arithmetic.
	manyRows = 128
	// sweepCols is the most columns in a task that combines rows of B.
	sweepCols = 1024
)

// blockBytes is the size of a block of B. The second-level cache holds it, the next one as it arrives,
// and the rows of A and Out that pass by.
var blockBytes = blockBytesFor(cpuid.CPU.Cache.L2)

// blockBytesFor takes the size of that cache, which is not positive if unknown.
func blockBytesFor(cache int) int {
	const least, usual, most = 64 << 10, 128 << 10, 256 << 10
	if cache <= 0 {
		return usual
	}
	return min(max(cache/4/least*least, least), most)
}

// A Product is the checked arguments of
//
//	Out = activate(Alpha·A·B + Beta·Out + Bias) + Residual
//
// Only one with a Packed that is not Flipped has a Bias, Activation, Residual or Before, and it has no Beta.
// Without a Packed, the operands may all be float64.
type Product struct {
	Table             *micro.Table
	Rows, Cols, Depth int
	Out, A, B         Operand
	Packed            *Packed // if not nil, it takes the place of B
	First             int     // the row of a Packed that is not Flipped, and of Bias, that makes Out's first column; it starts a panel
	Flipped           bool    // Packed's rows run along the depth, as in a backward pass
	Alpha, Beta       float64 // with a Beta of zero, Out is not read
	Bias              []float32
	Activation        int     // an index of the table's Activate
	Residual          Operand // may be zero, or Out
	Before            Operand // if not zero, it gets what is about to be activated
}

// Run computes the product. The option is the caller's Threads.
func (p *Product) Run(option int) {
	if p.Rows == 0 || p.Cols == 0 {
		return
	}
	j := job{Product: *p, panel: cacheLine / p.Out.size}
	if j.betterTransposed() {
		j.Rows, j.Cols = j.Cols, j.Rows
		j.Out, j.A, j.B = j.Out.transposed(), j.B.transposed(), j.A.transposed()
	}
	threads := parallel.Threads(option, j.nanoseconds())
	j.cut(threads)
	productLoop.Run(&j, j.tasks(), threads)
}

// A job is a product cut into tasks, each of which makes one block of Out from start to finish.
type job struct {
	Product
	panel              int // its columns
	taskRows, taskCols int
	tileRows           int // the most that one call of a kernel takes
}

var productLoop = parallel.NewLoop(func(j *job, index int, scratch *parallel.Scratch) {
	across := parallel.Pieces(j.Cols, j.taskCols)
	t := task{job: j, row: index / across * j.taskRows, col: index % across * j.taskCols}
	t.rows, t.cols = min(j.taskRows, j.Rows-t.row), min(j.taskCols, j.Cols-t.col)
	if whole := t.cols - t.cols%j.panel; j.combinesColumns() && 0 < whole && whole < t.cols {
		edge := t // only the columns that fill no panel need packing
		edge.col, edge.cols, t.cols = t.col+whole, t.cols-whole, whole
		edge.run(scratch)
	}
	t.run(scratch)
})

func (j *job) tasks() int {
	return parallel.Pieces(j.Rows, j.taskRows) * parallel.Pieces(j.Cols, j.taskCols)
}

// betterTransposed reports whether to compute Bᵀ·Aᵀ. A few columns would leave most lanes idle, and
// would not repay the gathering of a transposed A.
func (j *job) betterTransposed() bool {
	most := j.panel / 4
	if j.A.colStep != 1 {
		most = fewRows
	}
	return j.Packed == nil && j.Cols < j.Rows && j.Cols <= most
}

// combinesRows reports whether B is row-major, and has too few rows of A to repay its packing.
func (j *job) combinesRows() bool { return j.Packed == nil && j.B.colStep == 1 && j.Rows <= fewRows }

// combinesColumns reports the same of a B whose columns are contiguous.
func (j *job) combinesColumns() bool { return j.Packed == nil && j.B.colStep != 1 && j.Rows == 1 }

// nanoseconds estimates one thread's time.
func (j *job) nanoseconds() float64 {
	loadingB := 3.0 // costs as much as this many rows of arithmetic
	if j.Packed != nil {
		loadingB = 8 // a model's weights come from memory
	}
	perTerm := 2 / float64(j.Table.Lanes*j.panel)
	return (float64(j.Rows) + loadingB) * float64(j.Cols) * (float64(j.Depth) + 1) * perTerm
}

// cut chooses the size of a task: as large as the caches like, but leaving several for each thread.
func (j *job) cut(threads int) {
	const fewestTiles = 4
	stripCols := stripPanels * j.panel
	blockCols := blockBytes / (blockDepth * cacheLine) * j.panel
	tileRows, leastCols := j.Table.TileRows, stripCols
	rowUnit, gathers := tileRows, false
	j.tileRows = tileRows
	switch {
	case j.combinesRows():
		j.taskCols, leastCols = sweepCols, sweepCols/4
		if j.Rows > tileRows {
			j.taskCols = 2 * blockCols // later tiles read the block again
		}
	case j.combinesColumns() && j.A.colStep == 1 && j.Depth > blockDepth:
		j.taskCols = j.panel // each column of B is a stream, and these are enough at once
	case j.Rows <= fewRows && j.Depth >= blockDepth:
		j.taskCols = stripCols // so that each panel is read from end to end
	case j.A.colStep != 1: // each task transposes its rows of A anew, so wide ones are cheaper
		j.taskCols, rowUnit, gathers = evenly(j.Cols, 3*blockCols/2, stripCols), gatherRows, true
	default:
		j.taskCols = evenly(j.Cols, blockCols, stripCols)
	}
	j.taskRows = evenly(j.Rows, blockRows, rowUnit)

	tasksPerThread := 4
	if j.Flipped || gathers {
		tasksPerThread = 2 // each cut repeats some transposing
	}
	for threads > 1 && j.tasks() < tasksPerThread*threads {
		tall := j.taskRows >= 2*max(fewestTiles*tileRows, rowUnit)
		switch {
		case j.taskCols > leastCols && (!gathers || !tall || j.taskCols > 2*j.taskRows):
			j.taskCols = roundUp(j.taskCols/2, stripCols)
		case tall:
			j.taskRows = roundUp(j.taskRows/2, rowUnit)
		case j.Rows <= fewRows && j.taskCols > j.panel && !j.combinesRows() && j.tasks() < threads: // slower tiles beat idle cores
			j.taskCols = roundUp(j.taskCols/2, j.panel)
		default:
			return
		}
	}
}

// evenly returns the multiple of unit that cuts n into the fewest and most equal pieces of up to most.
func evenly(n, most, unit int) int {
	return roundUp(parallel.Pieces(n, parallel.Pieces(n, most)), unit)
}

func roundUp(n, unit int) int { return parallel.Pieces(n, unit) * unit }
