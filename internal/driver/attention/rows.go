package attention

import (
	"unsafe"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

// rowTask holds the memory of a task on the path for few queries. It has the same queries of one or
// more groups. Its rows are padded with zeros to a multiple of micro.RowUnit.
type rowTask struct {
	task
	endGroup        int
	atOnce          int       // groups in each product: one or all
	dim, valueSize  int       // padded
	packed          []float32 // the queries
	positionQueries []float32
	scores          []float32 // [row][micro.RowBlock]
	spare           []float32
	ahead           *micro.Lookahead
}

func (t *rowTask) attend() {
	t.setUp()
	t.total = t.floats(len(t.head) * t.valueSize)
	out, outRows, cols := t.destination()
	for again := true; again; {
		if t.layout != nil {
			t.sumSpans(t.sumPages, t.joinRows)
		} else {
			t.sumValues()
		}
		t.table.StoreRows(micro.PackedRowsArgs{
			Packed: unsafe.SliceData(t.total), PackedStride: t.valueSize, Data: out, Offsets: &outRows[0],
			Rows: len(outRows), Cols: cols, Sum: &t.divisors()[0], Probe: &t.spare[0],
		})
		again = t.beCareful(t.spare[0])
	}
	t.storeSoftmax()
}

func (t *rowTask) setUp() {
	t.endGroup, t.dim, t.valueSize = t.group+len(t.head)/t.perGroup, padded(t.Q.Dim), padded(t.valueDim)
	t.atOnce, t.packed = 1, t.pack(t.ContentBias)
	if t.relative {
		t.positionQueries = t.pack(t.PositionBias)
	}
	t.scores, t.spare = t.floats((len(t.head)+1)*micro.RowBlock), t.floats(micro.DotsSpare)
	t.ahead = &parallel.Take[micro.Lookahead](t.scratch, 1)[0]
	*t.ahead = micro.Lookahead{}
}

// pack returns the task's queries, plus bias and scaled, in padded rows.
func (t *rowTask) pack(bias []float32) []float32 {
	q, qRows := t.queries(bias)
	packed := t.floats(len(qRows) * t.dim)
	if t.dim != t.Q.Dim {
		clear(packed)
	}
	t.table.LoadRows(micro.PackedRowsArgs{
		Packed: unsafe.SliceData(packed), PackedStride: t.dim, Data: q, Offsets: &qRows[0], Rows: len(qRows), Cols: t.Q.Dim, Scale: t.Scale,
	})
	return packed
}

// sumValues runs the online softmax over all the task's keys.
func (t *rowTask) sumValues() {
	// Where there is nothing to prefetch or copy between the groups, one call serves them all.
	together := t.short() && t.careful.size == 0 && t.groups == t.kvHeads
	t.startSoftmax()
	for b := t.blockAt(t.keys.first); b.len() > 0 && !t.cancelled(); {
		next := t.blockAt(b.end)
		if t.atOnce = 1; together && b.piece.storage == t.storage {
			t.atOnce = t.endGroup - t.group
		}
		if t.score(&b, &next) {
			t.weigh(&b)
			t.mix(&b, &next)
		}
		b = next
	}
}

// short reports whether the sequence has too few keys to be waiting for memory.
func (t *rowTask) short() bool { return t.seq.keys <= micro.RowBlock/2 }

// lookAhead has the product with one group's keys or values prefetch what is read after them.
func (t *rowTask) lookAhead(b *block, group int, values bool, next *block) {
	switch {
	case t.short():
	case group+1 < t.endGroup && values:
		t.valuesOf(b, group+1).aim(t.ahead, b.len(), 1)
	case group+1 < t.endGroup:
		t.keysOf(b, group+1).aim(t.ahead, b.len(), 1)
	case !values && t.total != nil:
		t.valuesOf(b, t.group).aim(t.ahead, b.len(), 1)
	case next.len() > 0:
		t.keysOf(next, t.group).aim(t.ahead, next.len(), 1)
	}
}

// walk returns the lookahead as a kernel takes it.
func (t *rowTask) walk() *int {
	if isa.OneStream {
		t.ahead.Join()
	}
	return &t.ahead[0]
}

// score fills in the scores of a block, unless it reports that the mask hides all of it.
func (t *rowTask) score(b, next *block) bool {
	// A block is skipped whole or not at all, since moving its start would change the order of its sums.
	masked := t.masked && t.maskHides(t.maskRows, b.keyRange)
	if masked && t.shownByMask(t.maskRows, b.keyRange).len() == 0 {
		return false
	}
	args := micro.RowProductArgs{Rows: t.perGroup, Keys: b.len(), LastGroup: t.atOnce - 1, GroupStride: b.piece.k.headStride}
	for group, row := t.group, 0; group < t.endGroup; group, row = group+t.atOnce, row+t.perGroup {
		t.lookAhead(b, group, false, next)
		t.dots(&args, t.scores[row*micro.RowBlock:], t.packed[row*t.dim:], t.rounded(t.keysOf(b, group), b.len()))
	}
	t.adjustAll(b, masked)
	return true
}

func (t *rowTask) adjustAll(b *block, masked bool) {
	common := t.seenByAll(&t.seq, t.query[0], t.query[len(t.query)-1])
	if masked || t.biased || common.within(b.keyRange) != b.keyRange {
		t.hiding = true
	} else if !t.relative && t.Softcap == 0 && t.ALiBi == nil && t.DistanceBias == nil {
		return
	}
	for row := range t.head {
		t.adjust(b, row, masked)
	}
}

// dots completes the arguments of a product, which have its counts, and runs it.
func (t *rowTask) dots(args *micro.RowProductArgs, scores, queries []float32, keys matrix) {
	if keys.dim == 0 {
		clear(scores)
		return
	}
	args.Scores, args.Packed, args.Data, args.Stride, args.Dim = &scores[0], &queries[0], keys.data, keys.stride, t.dim
	args.Cols, args.Spare, args.Ahead = keys.dim, &t.spare[0], t.walk()
	t.table.Dots[keys.storage](*args)
}

// adjust turns a row's products with the keys into scores.
func (t *rowTask) adjust(b *block, row int, masked bool) {
	scores, query := t.scores[row*micro.RowBlock:][:b.len()], t.query[row]
	seen := t.seenByAny(&t.seq, query, query).within(b.keyRange)
	if seen.len() == 0 {
		fill(scores, minusInf)
		return
	}
	fill(scores[:seen.first-b.first], minusInf)
	fill(scores[seen.end-b.first:], minusInf)

	args, key := micro.AdjustArgs{Scores: &scores[seen.first-b.first], Count: seen.len(), Cap: t.Softcap}, t.seq.firstKey+seen.first
	if t.relative && t.dim > 0 {
		first, products := t.distanceRow(query, seen.first), t.scores[len(t.head)*micro.RowBlock:]
		t.dots(&micro.RowProductArgs{Rows: 1, Keys: seen.len()}, products, t.positionQueries[row*t.dim:], t.distancesOf(t.head[row], first))
		t.add(args.Scores, args.Scores, &products[0], seen.len())
	}
	if t.Softcap != 0 {
		t.table.Softcap(args)
	}
	if t.ALiBi != nil {
		args.Slope, args.Distance = t.ALiBi[t.head[row]], float32(t.seq.position(query)-seen.first)
		t.table.RowALiBi(args)
	}
	if t.DistanceBias != nil {
		t.add(args.Scores, args.Scores, &t.byDistance.padded[t.distanceOffset(row, seen.first)], seen.len())
	}
	if t.biased {
		args.Data = unsafe.Pointer(&t.Bias.Data[t.biasRows[row]+key])
		t.table.AddBias(args)
	}
	if masked {
		args.Data = unsafe.Pointer(&t.Mask.Data[t.maskRows[row]+key])
		t.table.MaskRow(args)
	}
}

func (t *rowTask) weigh(b *block) {
	t.table.WeighRows(micro.WeighArgs{
		Scores: &t.scores[0], Max: &t.max[0], Sum: &t.sum[0], Decay: &t.decay[0], Rows: len(t.head), Keys: b.len(),
	})
}

func (t *rowTask) mix(b, next *block) {
	for group, row := t.group, 0; group < t.endGroup && t.valueDim > 0; group, row = group+t.atOnce, row+t.perGroup {
		t.lookAhead(b, group, true, next)
		t.mixGroups(b, row, t.rounded(t.valuesOf(b, group), b.len()), b.piece.v.headStride)
	}
}

// mixGroups adds a block's values to the totals of atOnce groups, from a row on.
func (t *rowTask) mixGroups(b *block, row int, values matrix, groupStride int) {
	if t.careful.size > 0 {
		values = t.cleanValues(values, b.len())
	}
	t.table.Mix[values.storage](micro.RowProductArgs{
		Scores: &t.scores[row*micro.RowBlock], Packed: &t.total[row*t.valueSize], Data: values.data, Stride: values.stride,
		Rows: t.perGroup, Keys: b.len(), Cols: values.dim, Dim: t.valueSize, Decay: &t.decay[row], Ahead: t.walk(),
		LastGroup: t.atOnce - 1, GroupStride: groupStride,
	})
	for r := row; len(t.careful.tainted) > 0 && r < row+t.perGroup; r++ {
		t.addTainted(b, r, b.keyRange, column{t.scores[r*micro.RowBlock:], 1}, column{t.total[r*t.valueSize:], 1})
	}
}
