// Package reduce drives the kernels that turn slices into one number.
package reduce

import (
	"math"
	"unsafe"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

const (
	blockElements   = 8192
	roundBlocks     = 1024 // whose results are kept at once
	nanosPerElement = 0.06
)

// Dot returns Σ x[i]·y[i] for slices of one length. The option is the caller's Threads.
func Dot(x, y []float32, option int) float32 {
	table := isa.Active()
	if len(x) <= blockElements {
		return float32(dotBlock(table, x, y))
	}
	total := 0.0
	eachBlock(job{table: table, reduce: dotBlock, x: x, y: y}, option, func(_ int, sum float64) { total += sum })
	return float32(total)
}

// dotBlock sums in runs that give each of the kernel's accumulators 16 terms, so that one large
// term can swallow only a few small ones.
func dotBlock(table *micro.Table, x, y []float32) (sum float64) {
	run := 1024
	if table.Lanes == 1 {
		run = 128
	}
	for start := 0; start < len(x); start += run {
		sum += float64(call(table.Dot, micro.ReduceArgs{X: &x[start], Y: &y[start], N: min(run, len(x)-start)}))
	}
	return sum
}

// Squares returns Σ x[i]², for any finite values. The option is the caller's Threads.
func Squares(x []float32, option int) (total float64) {
	eachBlock(job{table: isa.Active(), reduce: squaresOfBlock, x: x, y: x}, option, func(_ int, sum float64) { total += sum })
	return total
}

// squaresOfBlock sums again, at another scale, if the squares leave float32's range.
func squaresOfBlock(table *micro.Table, x, _ []float32) float64 {
	stats := micro.RowStats{Factor: 0x1p-80}
	switch sum := dotBlock(table, x, x); {
	case sum < 0x1p-80:
		stats.Factor = 0x1p86
	case !math.IsInf(sum, 0):
		return sum
	}
	table.Moments(micro.NormArgs{X: &x[0], Rows: 1, Cols: len(x), Stats: unescaped(&stats.Factor)})
	return float64(stats.Squares) / (float64(stats.Factor) * float64(stats.Factor))
}

// Argmax returns the index of the first NaN in x, or else of its first largest element. x is not empty.
func Argmax(x []float32, option int) int {
	table, best, bestStart := isa.Active(), math.Inf(-1), 0
	eachBlock(job{table: table, reduce: largestOfBlock, x: x, y: x}, option, func(start int, largest float64) {
		if !math.IsNaN(best) && !(largest <= best) {
			best, bestStart = largest, start
		}
	})
	return bestStart + int(call(table.Find, micro.ReduceArgs{X: &x[bestStart], N: min(blockElements, len(x)-bestStart), Target: float32(best)}))
}

func largestOfBlock(table *micro.Table, x, _ []float32) float64 {
	return float64(call(table.Largest, micro.ReduceArgs{X: &x[0], N: len(x)}))
}

// call returns a kernel's result. That stays on the stack, since borrowing scratch for it would
// cost a short call more than its arithmetic.
func call(kernel func(micro.ReduceArgs), args micro.ReduceArgs) (result float32) {
	args.Result = unescaped(&result)
	kernel(args)
	return result
}

// unescaped hides p from escape analysis, which cannot know that no microkernel keeps a pointer.
// The directives keep the stack from moving while p is an integer.
//
//go:nosplit
//go:nocheckptr
func unescaped(p *float32) *float32 {
	address := uintptr(unsafe.Pointer(p))
	return *(**float32)(unsafe.Pointer(&address))
}

type job struct {
	table   *micro.Table
	reduce  func(table *micro.Table, x, y []float32) float64
	x, y    []float32
	results []float64
}

var loop = parallel.NewLoop(func(j *job, block int, _ *parallel.Scratch) {
	start := block * blockElements
	n := min(blockElements, len(j.x)-start)
	j.results[block] = j.reduce(j.table, j.x[start:][:n], j.y[start:][:n])
})

// eachBlock reduces each block of the job's slices, and passes the results to combine in order.
func eachBlock(j job, option int, combine func(start int, result float64)) {
	parallel.Hold(func(scratch *parallel.Scratch) {
		j.results = parallel.Take[float64](scratch, roundBlocks)
		for start := 0; len(j.x) > 0; {
			n := min(roundBlocks*blockElements, len(j.x))
			blocks := parallel.Pieces(n, blockElements)
			loop.Run(&j, blocks, parallel.Threads(option, nanosPerElement*float64(n)))
			for block, result := range j.results[:blocks] {
				combine(start+block*blockElements, result)
			}
			start, j.x, j.y = start+n, j.x[n:], j.y[n:]
		}
	})
}
