package attention

import (
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

// Over pages, the softmax starts afresh at every multiple of spanKeys, and the spans are joined in
// order. One task can do that as it goes, or each span can be a task, with the same bits.
const spanKeys = 8 * micro.PageTokens

// A softmaxState is that of some rows over some keys.
type softmaxState struct{ total, max, sum []float32 }

func (s *softmaxState) joinArgs(earlier *softmaxState, row, rows, size int) micro.JoinArgs {
	return micro.JoinArgs{
		Total: &s.total[row*size], Max: &s.max[row], Sum: &s.sum[row],
		EarlierTotal: &earlier.total[row*size], EarlierMax: &earlier.max[row], EarlierSum: &earlier.sum[row],
		Rows: rows, Dim: size,
	}
}

// splitSpans makes each span a task of its own, if the sequence has too few without that.
func (w *wave) splitSpans(s *sequence, wanted int) {
	const (
		mostPartials = 1 << 15 // rows
		shortTask    = 50e3    // nanoseconds; threads that end this far apart have lost little
	)
	seen := w.seenByAny(s, 0, s.queries-1)
	first := seen.first / spanKeys
	spans := parallel.Pieces(seen.end, spanKeys) - first
	tasks := w.groups * max(parallel.Pieces(s.tiledRows, w.table.TileWidth()), 1)
	if s.rows == 0 || tasks >= wanted || spans < 2 || spans > mostPartials/(w.groups*s.rows) {
		return
	}
	if tasks < w.threads || w.nanoseconds(s) > shortTask*float64(tasks) {
		s.firstSpan, s.span, s.splits = first, spanKeys, spans
	}
}

// sumSpans runs sumValues on each span of the task's keys, and join to take in those before it.
func (t *task) sumSpans(sumValues, join func()) {
	all, hasEarlier := t.keys, t.hasSinks()
	if hasEarlier {
		t.startSoftmax()
		t.addSinks()
	}
	for first := all.first; first == all.first || first < all.end && !t.cancelled(); first = first&^(spanKeys-1) + spanKeys {
		if hasEarlier {
			t.setAside()
		}
		t.keys = keyRange{first, min(first&^(spanKeys-1)+spanKeys, all.end)}
		if sumValues(); hasEarlier {
			join()
		}
		hasEarlier = true
	}
	t.keys = all
}

func (t *task) setAside() {
	e := &t.earlier
	if e.max == nil {
		*e = softmaxState{t.floats(len(t.total)), t.floats(len(t.max)), t.floats(len(t.sum))}
	}
	copy(e.total, t.total)
	copy(e.max, t.max)
	copy(e.sum, t.sum)
}

func (t *rowTask) joinRows() {
	state := softmaxState{t.total, t.max, t.sum}
	t.table.JoinRows(state.joinArgs(&t.earlier, 0, len(t.head), t.valueSize))
}

func (t *tileTask) joinTiles() {
	state := softmaxState{t.total, t.max, t.sum}
	for i := range t.tileCount {
		t.table.JoinTile(state.joinArgs(&t.earlier, t.tiles[i].row, t.tiles[i].width, padded(t.valueDim)))
	}
}

// divisors returns what to divide each row's total by as it is stored. A lone span's is stored as it is.
func (t *task) divisors() []float32 {
	if t.layout == nil || t.seq.splits == 1 {
		return t.sum
	}
	fill(t.decay, 1)
	return t.decay
}

// joinSplits joins the spans that other tasks have stored for this one's rows.
func (t *task) joinSplits() {
	rows, size := len(t.head), padded(t.valueDim)
	var state softmaxState
	for t.split = range t.seq.splits {
		earlier, at := state, t.partial(0)
		state = softmaxState{t.partialOut[at*size:], t.partialMax[at:], t.partialSum[at:]}
		if t.split > 0 {
			t.table.JoinRows(state.joinArgs(&earlier, 0, rows, size))
		}
	}
	t.max, t.sum = state.max[:rows], state.sum[:rows]
	t.table.StoreRows(micro.PackedRowsArgs{
		Packed: &state.total[0], PackedStride: size, Data: &t.Out.Data[0], Offsets: &offsets(t, &t.Out)[0],
		Rows: rows, Cols: t.valueDim, Sum: &t.sum[0], Probe: &t.decay[0],
	})
	t.storeLogSumExp()
}
