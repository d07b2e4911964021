// Package pool drives pooling over whole sequences, segments and windows.
//
// Its functions take checked arguments and an output that is not empty. A mask is nil, or true for
// each real token, and threads is the caller's Threads.
package pool

import (
	"math"
	"unsafe"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

const (
	widestTile    = 1024 // channels; a few such rows fit the first-level cache
	narrowestTile = 64
	lineFloats    = 16
	taskElements  = 32768
	bandElements  = 4096 // of a result that is to be read again from the first-level cache

	nanosPerElement = 0.15
	nanosPerRow     = 4
)

// A tileRow is room for any tile's part of a row.
type tileRow [widestTile]float32

var (
	zeros    tileRow
	infinite = filled(float32(math.Inf(-1)))
)

func filled(x float32) *tileRow {
	row := new(tileRow)
	for i := range row {
		row[i] = x
	}
	return row
}

// LeastStreamed is the size, in elements, from which an output and its input crowd a last-level cache.
// Tests lower it.
var LeastStreamed = 2 << 20

// streams reports whether out is better written past the caches, which saves reading each line
// before it is overwritten. That pays only if its rows are whole lines.
func streams(out tensor.Matrix[float32]) bool {
	aligned := uintptr(unsafe.Pointer(&out.Data[0]))%(4*lineFloats) == 0 && (out.Stride|out.Cols)%lineFloats == 0
	return aligned && out.Rows*out.Cols >= LeastStreamed
}

// A tiling cuts tokens and channels into tasks. Channels never meet, so only the cut between
// tokens can affect rounding.
type tiling struct {
	kernels            *micro.Table
	tokens, channels   int
	tileRows, tileCols int
	threads            int
}

// newTiling returns a tiling of at least one task. It cuts the channels finely if the tokens give
// too few tasks: some task has to take together of them.
func newTiling(tokens, channels, tileRows, together, threadsOption int) tiling {
	threads := parallel.Threads(threadsOption, float64(tokens)*(nanosPerRow+nanosPerElement*float64(channels)))
	strips := parallel.Pieces(channels, widestTile)
	if pieces := max(tokens/max(tileRows, together), 1); pieces < 2*threads {
		strips = max(strips, min(threads, channels/narrowestTile))
	}
	tileCols := parallel.Pieces(parallel.Pieces(channels, strips), lineFloats) * lineFloats
	return tiling{isa.Active(), tokens, channels, tileRows, tileCols, threads}
}

// rowsPerTask returns how many tokens make a task of the usual size.
func rowsPerTask(channels int) int {
	return taskElements / min(max(channels, narrowestTile), widestTile)
}

func (g *tiling) tasks() int {
	return max(parallel.Pieces(g.tokens, g.tileRows), 1) * parallel.Pieces(g.channels, g.tileCols)
}

func (g *tiling) tile(task int) tile {
	strips := parallel.Pieces(g.channels, g.tileCols)
	first, col := task/strips*g.tileRows, task%strips*g.tileCols
	return tile{g.kernels, first, first + min(g.tileRows, g.tokens-first), col, min(g.tileCols, g.channels-col)}
}

// A tile is one task: some channels of the tokens from first up to end.
type tile struct {
	kernels    *micro.Table
	first, end int
	col, cols  int
}

// rows returns the tile's part of m, from row r on.
func (t *tile) rows(m *tensor.Matrix[float32], r int) band {
	return band{m.Data[r*m.Stride+t.col:], m.Stride}
}

// tokens is rows for a run of tokens, which may be hidden.
func (t *tile) tokens(x *sequence, first int) band {
	if x.hidden(first) {
		return repeated(x.filler[:])
	}
	return t.rows(&x.Matrix, first)
}

// bandRows returns how many of the tile's rows make bandElements.
func (t *tile) bandRows() int { return bandElements / max(t.cols, lineFloats) }

// args returns a kernel's arguments for n rows of out and of up to micro.PoolInputs inputs.
func (t *tile) args(n int, out band, inputs ...band) (a micro.PoolArgs) {
	a.Out, a.OutStride, a.Count, a.Rows, a.Cols = &out.data[0], out.stride, len(inputs), n, t.cols
	starts := [...]**float32{&a.A, &a.B, &a.C, &a.D, &a.E}
	strides := [...]*int{&a.AStride, &a.BStride, &a.CStride, &a.DStride, &a.EStride}
	for i := range inputs {
		*starts[i], *strides[i] = &inputs[i].data[0], inputs[i].stride
	}
	return a
}

// max sets n rows of out to the maximum of the inputs. With one input, that is a copy.
func (t *tile) max(n int, out band, inputs ...band) { t.kernels.PoolMax(t.args(n, out, inputs...)) }

// stream is max past the caches. Meanwhile it fetches as many rows of next.
func (t *tile) stream(n int, out, next band, inputs ...band) {
	args := t.args(n, out, inputs...)
	args.Next, args.NextStride = &next.data[0], next.stride
	t.kernels.PoolStream(args)
}
