// Package entropy drives the cross-entropy of an output layer, a band of labelled rows at a time.
package entropy

import (
	"github.com/heed/heed/internal/driver/dense"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// A band has as many rows as keep its logits within bandLogits, but enough to repay reading the weights.
const (
	bandLogits                   = 1 << 24
	fewestBandRows, mostBandRows = 64, 256
)

// A Problem is the checked arguments of a cross-entropy. A row with a negative label is left out.
type Problem struct {
	Layer     dense.Layer
	Labels    []int
	Smoothing float64
	Backward  bool
	DLoss     float64
}

// Run returns the mean loss, and with Backward gives the layer its gradients. The option is the caller's Threads.
func (p *Problem) Run(option int) (loss float64) {
	count := 0
	for r, label := range p.Labels {
		if label >= 0 {
			count++
		} else {
			clear(p.Layer.DX.Row(r))
		}
	}
	if count == 0 {
		return 0
	}
	most := min(max(bandLogits/p.Layer.W.Rows, fewestBandRows), mostBandRows)
	most = parallel.Pieces(count, parallel.Pieces(count, most))
	parallel.Hold(func(scratch *parallel.Scratch) {
		b := p.newBand(scratch, most, p.DLoss/float64(count))
		for next := 0; ; {
			if next = b.gather(next); len(b.rows) == 0 {
				return
			}
			b.run(option)
			for _, ofRow := range b.losses[:len(b.rows)] {
				loss += ofRow
			}
		}
	})
	return loss / float64(count)
}

// A band is some labelled rows, side by side.
type band struct {
	Problem
	rows          []int // of the problem
	x, dx, logits tensor.Matrix[float32]
	losses        []float64
	share         float64   // of DLoss, for each row
	floor         []float32 // a chunk of what smoothing adds to every logit's gradient
}

func (p *Problem) newBand(scratch *parallel.Scratch, rows int, share float64) band {
	classes, width := p.Layer.W.Rows, p.Layer.W.Cols
	b := band{
		Problem: *p, share: share, rows: parallel.Take[int](scratch, rows), losses: parallel.Take[float64](scratch, rows),
		floor: parallel.Take[float32](scratch, min(classes, chunk)),
		x:     dense.Spaced(scratch, rows, width), dx: dense.Spaced(scratch, rows, width), logits: dense.Spaced(scratch, rows, classes),
	}
	floor := float32(-share * p.Smoothing / float64(classes))
	for i := range b.floor {
		b.floor[i] = floor
	}
	return b
}

// gather fills the band with labelled rows from next on, and returns the row after them.
func (b *band) gather(next int) int {
	for b.rows = b.rows[:0]; next < len(b.Labels) && len(b.rows) < b.x.Rows; next++ {
		if b.Labels[next] >= 0 {
			copy(b.x.Row(len(b.rows)), b.Layer.X.Row(next))
			b.rows = append(b.rows, next)
		}
	}
	return next
}

func (b *band) run(option int) {
	layer, rows := b.Layer, len(b.rows)
	logits := b.logits.SliceRows(0, rows)
	layer.X = b.x.SliceRows(0, rows)
	layer.Sums(logits, option)
	rowLoop.Run(b, rows, parallel.Threads(option, float64(rows)*(nanosPerRow+nanosPerLogit*float64(logits.Cols))))
	if !b.Backward {
		return
	}
	if layer.DX.Rows > 0 {
		layer.DX = b.dx.SliceRows(0, rows)
	}
	layer.Backward(logits, option)
	for i, row := range b.rows {
		copy(b.Layer.DX.Row(row), layer.DX.Row(i))
	}
}
