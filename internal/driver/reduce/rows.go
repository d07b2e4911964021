package reduce

import (
	"math"
	"slices"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// RowSums writes the sum of each row. The option is the caller's Threads.
func RowSums(out []float32, x tensor.Matrix[float32], option int) {
	eachRow(rowJob{reduce: sumOfRow, out: out, x: x}, option)
}

// RowMaxima writes the maximum of each row. The option is the caller's Threads.
func RowMaxima(out []float32, x tensor.Matrix[float32], option int) {
	eachRow(rowJob{reduce: maximumOfRow, out: out, x: x}, option)
}

// RowMinima writes the minimum of each row. The option is the caller's Threads.
func RowMinima(out []float32, x tensor.Matrix[float32], option int) {
	eachRow(rowJob{reduce: minimumOfRow, out: out, x: x}, option)
}

var ones = slices.Repeat([]float32{1}, 1024)

func sumOfRow(table *micro.Table, row []float32) (sum float64) {
	for run := range slices.Chunk(row, len(ones)) {
		sum += dotBlock(table, run, ones)
	}
	return sum
}

func maximumOfRow(table *micro.Table, row []float32) float64 {
	return extremeOfRow(table.Largest, func(a, b float64) float64 { return max(a, b) }, math.Inf(-1), row)
}

func minimumOfRow(table *micro.Table, row []float32) float64 {
	return extremeOfRow(table.Smallest, func(a, b float64) float64 { return min(a, b) }, math.Inf(1), row)
}

func extremeOfRow(kernel func(micro.ReduceArgs), pick func(a, b float64) float64, extreme float64, row []float32) float64 {
	for block := range slices.Chunk(row, blockElements) {
		extreme = pick(extreme, float64(call(kernel, micro.ReduceArgs{X: &block[0], N: len(block)})))
	}
	if extreme == 0 {
		return 0 // the instruction sets differ on its sign
	}
	return extreme
}

type rowJob struct {
	table    *micro.Table
	reduce   func(table *micro.Table, row []float32) float64
	out      []float32
	x        tensor.Matrix[float32]
	taskRows int
}

func eachRow(j rowJob, option int) {
	const rowCost = 128 // a row's call takes as long as this many elements
	cost := min(j.x.Cols, math.MaxInt-rowCost) + rowCost
	j.table, j.taskRows = isa.Active(), max(blockElements/cost, 1)
	rowLoop.Run(&j, parallel.Pieces(j.x.Rows, j.taskRows), parallel.Threads(option, nanosPerElement*float64(j.x.Rows)*float64(cost)))
}

var rowLoop = parallel.NewLoop(func(j *rowJob, task int, _ *parallel.Scratch) {
	for r := task * j.taskRows; r < min((task+1)*j.taskRows, j.x.Rows); r++ {
		j.out[r] = float32(j.reduce(j.table, j.x.Row(r)))
	}
})
