package workload

import (
	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/pool"
	"github.com/heed/heed/tensor"
)

func init() {
	register(localMax("localmax-4k", 4096, 768, 3))
	register(segmentMax("segmax-4k", 4096, 768, 64))
}

func localMax(name string, rows, cols, window int) Workload {
	return pooling(name, rows, cols, func(out, x tensor.Matrix[float32]) *Problem {
		around := func(token int) tensor.Matrix[float32] {
			return x.SliceRows(max(token-window/2, 0), min(token+window/2+1, rows))
		}
		return &Problem{
			Call:  func(threads int) error { return pool.LocalMax(out, x, window, pool.Options{Threads: threads}) },
			Want:  func(token int) []float64 { return referenceMax(around(token)) },
			Plain: func(token int) { plainMax(out.Row(token), around(token)) },
			Parts: rows,

			Operands: LocalMax{x, window},
		}
	})
}

func segmentMax(name string, rows, cols, segments int) Workload {
	return pooling(name, rows, cols, func(out, x tensor.Matrix[float32]) *Problem {
		ids, length := make([]int, rows), rows/segments
		for token := range ids {
			ids[token] = token / length
		}
		segment := func(id int) tensor.Matrix[float32] { return x.SliceRows(id*length, (id+1)*length) }
		return &Problem{
			Call: func(threads int) error { return pool.SegmentMaxPerToken(out, x, ids, pool.Options{Threads: threads}) },
			Want: func(token int) []float64 { return referenceMax(segment(ids[token])) },
			Plain: func(id int) {
				best := out.Row(id * length)
				plainMax(best, segment(id))
				for i := 1; i < length; i++ {
					copy(out.Row(id*length+i), best)
				}
			},
			Parts: segments,

			Operands: SegmentMax{x, length},
		}
	})
}

func pooling(name string, rows, cols int, problem func(out, x tensor.Matrix[float32]) *Problem) Workload {
	return Workload{Name: name, Limit: Copy, Bytes: int64(2 * 4 * rows * cols), Prepare: func() (*Problem, error) {
		out := output(rows * cols)
		p := problem(tensor.RowMajor(out, rows, cols), tensor.RowMajor(normal(1, rows*cols), rows, cols))
		p.Out, p.Rows = out, rows
		return p, nil
	}}
}

func referenceMax(x tensor.Matrix[float32]) []float64 {
	return reference.MaxOver(reference.Sequence(x), x.Cols, func(int) bool { return true })
}

func plainMax(out []float32, x tensor.Matrix[float32]) {
	copy(out, x.Row(0))
	for r := 1; r < x.Rows; r++ {
		for c, v := range x.Row(r) {
			out[c] = max(out[c], v)
		}
	}
}
