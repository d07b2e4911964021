package entropy

import (
	"math"

	"github.com/heed/heed/internal/exact"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

const (
	chunk = 4096 // the most logits for one microkernel call

	nanosPerLogit = 0.3
	nanosPerRow   = 100
)

// rowLoop finds each row's loss, and with Backward replaces its logits by their gradients.
var rowLoop = parallel.NewLoop(func(b *band, r int, scratch *parallel.Scratch) {
	w := row{b.Layer.Table, b.logits.Row(r), &parallel.Take[results](scratch, 1)[0]}
	label := b.Labels[b.rows[r]]

	w.findTop()
	loss := float64((1 - b.Smoothing) * (float64(w.top) - float64(w.logits[label])))
	if b.Smoothing > 0 {
		loss += float64(b.Smoothing * w.meanBelowTop())
	}
	total := w.weigh(b.Backward)
	b.losses[r] = loss + exact.Log(total)
	if !b.Backward {
		return
	}

	ofLabel := float64(w.logits[label])/total - (1 - b.Smoothing) - b.Smoothing/float64(len(w.logits))
	w.eachChunk(func(first *float32, n int) {
		w.table.AddScaled(micro.ElementArgs{Out: first, X: first, Y: &b.floor[0], Rows: 1, Cols: n, Alpha: float32(b.share / total)})
	})
	w.logits[label] = float32(b.share * ofLabel)
})

type row struct {
	table  *micro.Table
	logits []float32
	*results
}

// results is where the kernels leave what they find.
type results struct {
	top, sum float32
	stats    micro.RowStats
}

func (w row) eachChunk(do func(first *float32, n int)) {
	for at := 0; at < len(w.logits); at += chunk {
		do(&w.logits[at], min(chunk, len(w.logits)-at))
	}
}

func (w row) findTop() {
	w.top = float32(math.Inf(-1))
	w.eachChunk(func(first *float32, n int) {
		w.table.RowMax(micro.SoftmaxArgs{X: first, Rows: 1, Cols: n, Max: &w.top, Factor: 1})
	})
}

// meanBelowTop returns the mean of top − logit.
func (w row) meanBelowTop() (mean float64) {
	w.stats = micro.RowStats{Factor: 1, Offset: -w.top}
	w.eachChunk(func(first *float32, n int) {
		w.table.Moments(micro.NormArgs{X: first, Rows: 1, Cols: n, Stats: &w.stats.Factor})
		mean -= float64(w.stats.Sum)
	})
	return mean / float64(len(w.logits))
}

// weigh returns the sum of exp(logit − top), and with keep puts each term in its logit's place.
func (w row) weigh(keep bool) (total float64) {
	kernel := w.table.RowExpSum
	if keep {
		kernel = w.table.RowExp
	}
	w.eachChunk(func(first *float32, n int) {
		// The kernel prefetches what lies a stride further on: the next row.
		kernel(micro.SoftmaxArgs{Out: first, X: first, XStride: len(w.logits), Rows: 1, Cols: n, Max: &w.top, Sum: &w.sum, Factor: 1, Scale: math.Log2E})
		total += float64(w.sum)
	})
	return total
}
