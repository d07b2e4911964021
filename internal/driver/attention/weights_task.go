package attention

import (
	"math"
	"unsafe"

	"github.com/heed/heed/internal/exact"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

// A weightsTask is consecutive queries of one group. It holds one block of their scores at a time.
type weightsTask struct {
	rowTask
	spans []Span
	out   []float32 // from the first query on
	// Each row's weights summed over each span, and last over all keys. In float64, a peak does
	// not swallow the small blocks.
	masses []float64
}

func (t *weightsTask) massesOf(row int) []float64 {
	return t.masses[row*(len(t.spans)+1):][:len(t.spans)+1]
}

func (t *weightsTask) outOf(row int) []float32 {
	return t.out[t.head[row]*t.Out.HeadStride+(t.query[row]-t.query[0])*t.Out.TokenStride:][:t.Out.Dim]
}

// eachPart scores block after block, and visits rows with just the keys that their window shows,
// so that a query's bits do not depend on the others. With whole, several queries may come at once.
func (t *weightsTask) eachPart(whole bool, visit func(row int, keys keyRange, args micro.SoftmaxArgs)) {
	common := t.seenByAll(&t.seq, t.query[0], t.query[len(t.query)-1])
	for b, next := t.blockAt(t.keys.first), (block{}); b.len() > 0 && !t.cancelled(); b = next {
		if next = t.blockAt(b.end); !t.score(&b, &next) {
			continue
		}
		rows := t.groupSize
		if whole && !t.masked && common.within(b.keyRange) == b.keyRange {
			rows = len(t.head)
		}
		for row := 0; row < len(t.head); row += rows {
			keys := t.seenByAny(&t.seq, t.query[row], t.query[row]).within(b.keyRange)
			if keys.len() > 0 && (!t.masked || t.shownByMask(t.maskRows[row:][:rows], keys).len() > 0) {
				visit(row, keys, micro.SoftmaxArgs{
					X: &t.scores[row*micro.RowBlock+keys.first-b.first], XStride: micro.RowBlock, Rows: rows, Cols: keys.len(),
					Max: &t.max[row], Sum: &t.sum[row], Factor: 1, Scale: math.Log2E,
				})
			}
		}
	}
}

// sumWeights finds each row's maximum and masses, in one pass.
func (t *weightsTask) sumWeights() {
	t.startSoftmax()
	t.masses = parallel.Take[float64](t.scratch, len(t.head)*(len(t.spans)+1))
	clear(t.masses)
	for row, sink := range t.sum {
		t.massesOf(row)[len(t.spans)] = float64(sink)
	}
	t.eachPart(true, func(row int, keys keyRange, args micro.SoftmaxArgs) {
		t.raiseMaxima(row, args)
		add := func(span int, sums []float32) {
			for r := row; r < row+args.Rows; r++ {
				t.massesOf(r)[span] += float64(sums[r])
			}
		}
		t.table.RowExpSum(args)
		add(len(t.spans), t.sum)
		for i, span := range t.spans {
			if part := keys.within(keyRange{span.Start - t.seq.firstKey, span.End - t.seq.firstKey}); part == keys {
				add(i, t.sum)
			} else if part.len() > 0 {
				some := args
				some.X, some.Cols, some.Sum = &unsafe.Slice(args.X, args.Cols)[part.first-keys.first], part.len(), &t.decay[row]
				t.table.RowExpSum(some)
				add(i, t.decay)
			}
		}
	})
}

// raiseMaxima takes in some rows' scores, and scales their masses down to match.
func (t *weightsTask) raiseMaxima(row int, args micro.SoftmaxArgs) {
	before := t.decay[:args.Rows]
	copy(before, t.max[row:])
	t.table.RowMax(args)
	for r, old := range before {
		if now := t.max[row+r]; now > old && old > minusInf {
			decay, masses := exact.Exp(max(float64(old)-float64(now), -700)), t.massesOf(row+r)
			for i := range masses {
				masses[i] *= decay
			}
		}
	}
}

func (t *weightsTask) writeMasses() {
	for row := range t.head {
		masses, out := t.massesOf(row), t.outOf(row)
		clear(out)
		for i, total := 0, masses[len(out)]; i < len(out) && total != 0; i++ {
			out[i] = float32(masses[i] / total)
		}
	}
}

// writeWeights scores the keys a second time.
func (t *weightsTask) writeWeights() {
	totals := t.floats(len(t.head))
	for row := range totals {
		totals[row] = float32(t.masses[row])
		clear(t.outOf(row))
	}
	t.eachPart(false, func(row int, keys keyRange, args micro.SoftmaxArgs) {
		args.Out, args.OutStride = &t.outOf(row)[t.seq.firstKey+keys.first], t.Out.HeadStride
		t.table.RowExp(args)
		args.Sum = &totals[row]
		t.table.RowDivide(args)
	})
}
