package peers

import (
	"math"

	"github.com/heed/heed/bench/workload"
	"github.com/heed/heed/tensor"
)

type matrix = tensor.Matrix[float32]

// products is how a library computes the parts of attention.
type products struct {
	// scores prepares out = q·kᵀ for any out and q.
	scores   func(k matrix) func(out, q matrix)
	softmax  func(out, x []float32, scale float32)
	multiply func(out, a, b matrix)
}

// tiledAttention works on blocks of queries, each with only the keys that it can see.
func tiledAttention(output []float32, a workload.Attention, library products) *formulation {
	if a.Float16 || a.Relative.Distances.Data != nil {
		return nil
	}
	const block = 256
	queries, dim, group := a.Q.Tokens, a.Q.Dim, a.Q.Heads/a.K.Heads
	visible := a.Visible
	if queries == 1 { // the heads that share K and V become rows, so that those are read once
		queries, group, visible = group, 1, func(int) (int, int) { return a.Visible(0) }
	}
	rows := func(data []float32, first, count int) matrix {
		return tensor.RowMajor(data[first*dim:][:count*dim], count, dim)
	}
	scale, scratch := float32(1/math.Sqrt(float64(dim))), make([]float32, min(block, queries)*a.K.Tokens)

	var tiles []func()
	for kvHead := range a.K.Heads {
		for first := 0; first < queries; first += block {
			count := min(block, queries-first)
			start, _ := visible(first)
			_, end := visible(first + count - 1)
			score := library.scores(rows(a.K.Data, kvHead*a.K.Tokens+start, end-start))
			values := rows(a.V.Data, kvHead*a.K.Tokens+start, end-start)
			weights := tensor.RowMajor(scratch[:count*(end-start)], count, end-start)
			tiles = append(tiles, func() {
				for head := kvHead * group; head < (kvHead+1)*group; head++ {
					score(weights, rows(a.Q.Data, head*queries+first, count))
					for r := range count {
						from, to := visible(first + r)
						row := weights.Row(r)
						seen := row[from-start : to-start]
						library.softmax(seen, seen, scale)
						clear(row[:from-start])
						clear(row[to-start:])
					}
					library.multiply(rows(output, head*queries+first, count), weights, values)
				}
			})
		}
	}
	return &formulation{call: func() {
		for _, tile := range tiles {
			tile()
		}
	}}
}
