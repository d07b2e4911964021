package attention

import (
	"math"
	"unsafe"

	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

var minusInf = float32(math.Inf(-1))

// A task is some rows of one sequence over one split of its keys. Both paths build on it.
type task struct {
	*wave
	seq     sequence
	scratch *parallel.Scratch
	split   int
	block   int      // keys to a block
	keys    keyRange // that any of its rows may see

	group, perGroup int // the first group, and the rows of each

	// The head and query of each row. On the tile path, the last row repeats to fill its vector.
	head, query []int

	// The online softmax of each row.
	max, sum, decay []float32
	total           []float32    // the weighted sums of values, padded
	earlier         softmaxState // see sumSpans

	// Where each row of the mask and of the bias starts.
	maskRows, biasRows []int
	byDistance         distanceTables

	narrowed []uint16 // see rounded

	hiding  bool // whether a block had keys that were hidden from some rows
	careful careful
}

func (t *task) floats(n int) []float32 { return parallel.Take[float32](t.scratch, n) }

// listRows takes the given rows of each of the given groups, and fills up to a multiple of unit.
func (t *task) listRows(group, groups, row, rows, unit int) {
	size, count := t.groupSize, groups*rows
	room := (count + unit - 1) &^ (unit - 1)
	lists := parallel.Take[int](t.scratch, 2*room)
	heads, queries, i := lists[:room], lists[room:], 0
	t.group, t.perGroup = group, rows
	firstQuery, firstMember := row/size, row%size
	for g := group; g < group+groups; g++ {
		query, member := firstQuery, firstMember
		for range rows {
			heads[i], queries[i] = g*size+member, query
			i++
			if member++; member == size {
				query, member = query+1, 0
			}
		}
	}
	for ; i < room; i++ {
		heads[i], queries[i] = heads[count-1], queries[count-1]
	}
	t.head, t.query = heads, queries
	t.keys = t.seenByAny(&t.seq, t.query[0], t.query[count-1])

	state := t.floats(3 * room)
	t.max, t.sum, t.decay = state[:room], state[room:2*room], state[2*room:]
	if t.masked {
		t.maskRows = offsets(t, &t.Mask)
	}
	if t.biased {
		t.biasRows = offsets(t, &t.Bias)
	}
	if t.DistanceBias != nil {
		t.padDistanceBias(group*size, groups*size)
	}
}

// offsets returns where each of the task's rows starts in v.
func offsets[T tensor.Element](t *task, v *tensor.View[T]) []int {
	list, base := parallel.Take[int](t.scratch, len(t.head)), t.seq.batch*v.BatchStride+t.seq.firstQuery*v.TokenStride
	for i, head := range t.head {
		list[i] = base + head*v.HeadStride + t.query[i]*v.TokenStride
	}
	return list
}

// queries returns memory that holds the task's queries, each plus its head's part of bias, and
// where each row starts in it.
func (t *task) queries(bias []float32) (data *float32, rows []int) {
	data, rows = unsafe.SliceData(t.Q.Data), offsets(t, &t.Q)
	dim := t.Q.Dim
	if len(bias) == 0 {
		return data, rows
	}
	sums := t.floats(len(rows) * dim)
	for i, start := range rows {
		rows[i] = i * dim
		t.add(&sums[i*dim], &t.Q.Data[start], &bias[t.head[i]*dim], dim)
	}
	return &sums[0], rows
}

// add sets n values of out to x + y. Unlike AddBias, it lets no −∞ hide a NaN.
func (t *task) add(out, x, y *float32, n int) {
	t.table.AddScaled(micro.ElementArgs{Out: out, X: x, Y: y, Rows: 1, Cols: n, Alpha: 1})
}

// startSoftmax gives each row no keys yet. A sink counts as a key of the first split, or over pages as a span.
func (t *task) startSoftmax() {
	clear(t.total)
	clear(t.sum)
	fill(t.max, minusInf)
	if t.hasSinks() && t.layout == nil {
		t.addSinks()
	}
}

func (t *task) hasSinks() bool { return t.Sinks != nil && t.split == 0 }

func (t *task) addSinks() {
	for i, head := range t.head {
		if sink := t.Sinks[head]; sink != minusInf {
			t.max[i], t.sum[i] = sink, 1+(sink-sink) // NaN for a sink of NaN or +∞
		}
	}
}

func fill(xs []float32, value float32) {
	for i := range xs {
		xs[i] = value
	}
}

// destination returns the memory for the task's results, where each row goes, and how long it is.
func (t *task) destination() (data *float32, rows []int, cols int) {
	if t.seq.splits == 1 {
		return unsafe.SliceData(t.Out.Data), offsets(t, &t.Out), t.valueDim
	}
	rows, cols = parallel.Take[int](t.scratch, len(t.head)), padded(t.valueDim)
	for i := range rows {
		rows[i] = t.partial(i) * cols
	}
	return unsafe.SliceData(t.partialOut), rows, cols
}

// partial returns the index of a row's partial result.
func (t *task) partial(i int) int {
	size, s := t.groupSize, &t.seq
	row := t.head[i]/size*s.rows + t.query[i]*size + t.head[i]%size
	if t.layout != nil {
		return s.firstPartial + t.split*t.groups*s.rows + row
	}
	return s.firstPartial + row*s.splits + t.split
}

// storeSoftmax saves each row's maximum and sum for the merge, or else its log-sum-exp.
// It goes backwards, so that a row prevails over its repeats.
func (t *task) storeSoftmax() {
	if t.seq.splits == 1 {
		t.storeLogSumExp()
		return
	}
	for i := len(t.head) - 1; i >= 0; i-- {
		at := t.partial(i)
		t.partialMax[at], t.partialSum[at] = t.max[i], t.sum[i]
	}
}

func (t *task) storeLogSumExp() {
	if t.LogSumExp == nil {
		return
	}
	logs := t.decay
	t.table.LogTotal(micro.SoftmaxArgs{Out: &logs[0], Max: &t.max[0], Sum: &t.sum[0], Rows: len(logs), Scale: 1})
	for i := len(logs) - 1; i >= 0; i-- {
		t.LogSumExp[t.flatRow(i)] = logs[i]
	}
}
