// Package mask drives the hiding of scores outside a window.
package mask

import (
	"math"
	"slices"

	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// Run hides the keys that lie more than left before or right after each query, the first of which
// has the given position. A side of math.MaxInt hides nothing. The option is the caller's Threads.
func Run(scores tensor.View[float32], position, left, right, option int) {
	rows := scores.Batch * scores.Heads * scores.Tokens
	j := job{scores: scores, grid: parallel.NewGrid(rows, scores.Dim, blockElements), first: -scores.Tokens, last: scores.Dim}
	if left != math.MaxInt {
		j.first = clampedSum(position, -left, -scores.Tokens, scores.Dim)
	}
	if right != math.MaxInt {
		j.last = clampedSum(position, right, -scores.Tokens, scores.Dim)
	}
	loop.Run(&j, j.grid.Tasks(), parallel.Threads(option, nanosPerScore*float64(rows*scores.Dim)))
}

// clampedSum returns a + b, limited to a range around zero, also where the sum would overflow.
func clampedSum(a, b, least, most int) int {
	switch {
	case b > 0 && a > most-b:
		return most
	case b < 0 && a < least-b:
		return least
	}
	return min(max(a+b, least), most)
}

const (
	blockElements = 16384
	nanosPerScore = 0.04
)

type job struct {
	scores      tensor.View[float32]
	grid        parallel.Grid
	first, last int // the keys that query 0 would see, if they existed
}

var loop = parallel.NewLoop(func(j *job, task int, _ *parallel.Scratch) {
	s, block := &j.scores, j.grid.Block(task)
	for r := block.Row; r < block.Row+block.Rows; r++ {
		query, head := r%s.Tokens, r/s.Tokens
		row := s.Row(head/s.Heads, head%s.Heads, query)[block.Col:][:block.Cols]
		hide(row[:min(max(j.first+query-block.Col, 0), len(row))])
		hide(row[min(max(j.last+1+query-block.Col, 0), len(row)):])
	}
})

// hiddenScores is small enough to stay in cache, and for copy to use plain vector stores.
var hiddenScores = slices.Repeat([]float32{float32(math.Inf(-1))}, 256)

func hide(scores []float32) {
	for len(scores) > 0 {
		scores = scores[copy(scores, hiddenScores):]
	}
}
