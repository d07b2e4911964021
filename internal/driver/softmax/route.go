package softmax

import (
	"slices"

	"github.com/heed/heed/internal/driver/reduce"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

type routing struct {
	chosen          []int
	weights, logits tensor.Matrix[float32]
	amongAll        bool
}

// Route lists the largest logits of each row in the order of their columns, with their softmax among
// themselves or among all. The option is the caller's Threads.
func Route(chosen []int, weights, logits tensor.Matrix[float32], amongAll bool, option int) {
	const nanosPerLogit = 10
	routeLoop.Run(&routing{chosen, weights, logits, amongAll}, logits.Rows, parallel.Threads(option, nanosPerLogit*float64(logits.Rows*logits.Cols)))
}

var routeLoop = parallel.NewLoop(func(j *routing, row int, scratch *parallel.Scratch) {
	weights, scores := j.weights.Row(row), j.logits.Row(row)
	chosen := j.chosen[row*len(weights):][:len(weights)]
	softmax := func(out, x []float32) {
		Run(Probabilities, tensor.RowMajor(out, 1, len(out)), tensor.RowMajor(x, 1, len(x)), 0, 1)
	}
	reduce.TopK(chosen, scores)
	slices.Sort(chosen)
	if j.amongAll {
		scores = parallel.Take[float32](scratch, len(scores))
		softmax(scores, j.logits.Row(row))
	}
	for i, expert := range chosen {
		weights[i] = scores[expert]
	}
	if !j.amongAll {
		softmax(weights, weights)
	}
})
