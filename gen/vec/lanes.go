package vec

import "slices"

// Group returns how many vectors hold the 16 lanes that every reduction runs in.
//
// Element i of a row is added to lane i mod 16, and the lanes are then folded in one fixed order,
// so the bits do not depend on the vector's width. Portable code makes do with four lanes.
func (e Emitter) Group() int { return min(16/e.Lanes, 4) }

// Accumulate combines each of xs into its vector of totals, cyclically.
func (e Emitter) Accumulate(op func(a, b Vec) Vec, totals, xs []Vec) {
	for i, x := range xs {
		total := totals[i%len(totals)]
		e.Set(total, op(total, x))
	}
}

// Fold combines a power of two of vectors into one, lane by lane: each half with the other, in turn.
func Fold(op func(a, b Vec) Vec, xs []Vec) Vec {
	for len(xs) > 1 {
		xs = Zip(op, xs[:len(xs)/2], xs[len(xs)/2:])
	}
	return xs[0]
}

// spans returns the steps of Unzip that take a vector apart: halves down to four lanes, then neighbours twice.
func (e Emitter) spans() []int {
	return map[int][]int{16: {8, 4, 1, 1}, 8: {4, 1, 1}, 4: {1, 1}}[e.Lanes]
}

// Reduce combines all lanes of all xs, and returns the result in every lane. Of 16 lanes x, it takes
// t[i] = (x[i] + x[i+8]) + (x[i+4] + x[i+12]), and then (t[0] + t[1]) + (t[2] + t[3]).
func (e Emitter) Reduce(op func(a, b Vec) Vec, xs []Vec) Vec {
	return e.ReduceEach(op, []Vec{Fold(op, xs)})[0]
}

// ReduceEach applies Reduce to each vector by itself, a step at a time.
func (e Emitter) ReduceEach(op func(a, b Vec) Vec, xs []Vec) []Vec {
	for _, span := range e.spans() {
		xs = Map(xs, func(x Vec) Vec { return op(e.Unzip(x, x, span)) })
	}
	return xs
}

// SumEach returns a vector whose lane i is the sum of the lanes of vector(i), added as Reduce does.
func (e Emitter) SumEach(vector func(i int) Vec) Vec {
	spans, quads := e.spans(), max(e.Lanes/4, 1)
	var merge func(level, first int) Vec
	merge = func(level, first int) Vec {
		if level == 0 {
			return vector(first%quads*4 + first/quads) // undoes the order in which Unzip deals them
		}
		return e.Add(e.Unzip(merge(level-1, first), merge(level-1, first+1<<(level-1)), spans[level-1]))
	}
	return merge(len(spans), 0)
}

// Transpose returns the columns of a square of Lanes rows.
func (e Emitter) Transpose(rows []Vec) []Vec {
	rows = slices.Clone(rows)
	for distance := 1; distance < e.Lanes; distance *= 2 {
		span := 1
		if block := 16 / e.Number.Size(); distance >= block {
			span = block
		}
		for i := range rows {
			if i&distance == 0 {
				rows[i], rows[i+distance] = e.Unzip(rows[i], rows[i+distance], span)
			}
		}
	}
	return rows
}
