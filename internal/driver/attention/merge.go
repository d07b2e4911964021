package attention

import (
	"unsafe"

	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

// mergeRows is the most rows that one task merges.
const mergeRows = 16

// runMerge combines the splits of some rows. That is attention once more: each split is a key whose
// score is its maximum and whose value is its result, and which counts as often as its sum says.
func (w *wave) runMerge(index int, scratch *parallel.Scratch) {
	s, index := w.find(index, func(s *sequence) int { return s.firstMerge })
	chunks := parallel.Pieces(s.rows, mergeRows)
	row := index % chunks * mergeRows

	t := task{wave: w, seq: *s, scratch: scratch}
	t.listRows(index/chunks, 1, row, min(mergeRows, s.rows-row), 1)
	if w.layout != nil {
		t.joinSplits()
		return
	}
	rows, size, first := len(t.head), padded(w.valueDim), t.partial(0)
	weights, total := t.floats(rows*micro.RowBlock), t.floats(rows*size)
	noAhead := parallel.Take[micro.Lookahead](scratch, 1)
	clear(noAhead)
	clear(total)
	clear(t.sum)
	fill(t.max, minusInf)

	for r := range rows {
		copy(weights[r*micro.RowBlock:], w.partialMax[first+r*s.splits:][:s.splits])
	}
	w.table.WeighRows(micro.WeighArgs{Scores: &weights[0], Max: &t.max[0], Sum: &t.sum[0], Decay: &t.decay[0], Rows: rows, Keys: s.splits})
	for r := range rows {
		partial, sum := first+r*s.splits, float32(0)
		for split, count := range w.partialSum[partial:][:s.splits] {
			weight := &weights[r*micro.RowBlock+split]
			*weight = float32(*weight * count) // the conversion keeps the sum from being fused
			sum += *weight
		}
		t.sum[r] = sum
		if size > 0 {
			w.table.Mix[micro.Float32](micro.RowProductArgs{
				Scores: &weights[r*micro.RowBlock], Packed: &total[r*size], Data: unsafe.Pointer(&w.partialOut[partial*size]), Stride: size,
				Rows: 1, Keys: s.splits, Cols: size, Dim: size, Decay: &t.decay[r], Ahead: &noAhead[0][0],
			})
		}
	}
	w.table.StoreRows(micro.PackedRowsArgs{
		Packed: unsafe.SliceData(total), PackedStride: size, Data: unsafe.SliceData(w.Out.Data), Offsets: &offsets(&t, &w.Out)[0],
		Rows: rows, Cols: w.valueDim, Sum: &t.sum[0], Probe: &weights[0],
	})
	t.storeLogSumExp()
}
