package attention

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

// distanceMargin is the most keys in a block.
const distanceMargin = max(tileBlock, micro.RowBlock)

// distanceTables are those of a task's heads, with both ends repeated through a margin. So the biases of
// any query for any block of keys lie side by side, and the kernels of Bias can add them.
type distanceTables struct {
	padded, gradient []float32
	firstHead, size  int   // size is without the margins
	lanes            []int // room for a tile's offsets
}

func (d *distanceTables) row(of []float32, i int) []float32 {
	return of[i*(d.size+2*distanceMargin):][:d.size+2*distanceMargin]
}

func (p *Problem) checkDistanceBias() error {
	if heads := p.Q.Heads; heads > 0 && (len(p.DistanceBias)%heads != 0 || len(p.DistanceBias)/heads%2 == 0) {
		return fmt.Errorf("option DistanceBias has %d elements, but needs the same odd number for each of q's %d heads", len(p.DistanceBias), heads)
	}
	if i := slices.IndexFunc(p.DistanceBias, func(x float32) bool { return !finite(x) }); i >= 0 {
		return check.Finite("DistanceBias", p.DistanceBias[i])
	}
	return nil
}

func (t *task) padDistanceBias(firstHead, heads int) {
	d := &t.byDistance
	d.firstHead, d.size, d.lanes = firstHead, len(t.DistanceBias)/t.Q.Heads, parallel.Take[int](t.scratch, t.table.TileWidth())
	d.padded = t.floats(heads * (d.size + 2*distanceMargin))
	for i := range heads {
		row, table := d.row(d.padded, i), t.DistanceBias[(firstHead+i)*d.size:][:d.size]
		fill(row[:distanceMargin], table[0])
		copy(row[distanceMargin:], table)
		fill(row[distanceMargin+d.size:], table[d.size-1])
	}
}

// distanceOffset returns where a row's biases for the keys from first on begin in the padded tables.
func (t *task) distanceOffset(row, first int) int {
	d := &t.byDistance
	place := min(max(first-t.seq.position(t.query[row])+d.size/2, -distanceMargin), d.size)
	return (t.head[row]-d.firstHead)*(d.size+2*distanceMargin) + distanceMargin + place
}

func (t *tileTask) addDistanceBias(tile *tile, keys keyRange) {
	d := &t.byDistance
	for lane := range tile.width {
		d.lanes[lane] = t.distanceOffset(tile.row+lane, keys.first)
	}
	t.table.Gather(micro.TransposeArgs{Tile: &t.bias[0], Data: unsafe.Pointer(&d.padded[0]), Offsets: &d.lanes[0], Width: tile.width, Cols: keys.len(), Scale: 1})
	t.add(&t.scores[0], &t.scores[0], &t.bias[0], keys.len()*tile.width)
}

func (t *gradientTask) addToDistanceBias(tile *tile, keys keyRange) {
	rows := t.biasGradientBuffer
	t.scatter(t.dScores, tile.width, keys.len(), rows, t.evenRows(tile.width, t.block))
	for lane := range t.realRows(tile) {
		sum := &t.byDistance.gradient[t.distanceOffset(tile.row+lane, keys.first)]
		t.add(sum, &rows[lane*t.block], sum, keys.len())
	}
}

// finishDistanceBias adds the task's part to the gradient. The margins count for the ends.
func (t *gradientTask) finishDistanceBias() {
	d := &t.byDistance
	for i := range len(d.gradient) / (d.size + 2*distanceMargin) {
		row, sums := d.row(d.gradient, i), t.back.grads.DistanceBias[(d.firstHead+i)*d.size:][:d.size]
		for j := range distanceMargin {
			row[distanceMargin] += row[j]
			row[distanceMargin+d.size-1] += row[distanceMargin+d.size+j]
		}
		t.add(&sums[0], &sums[0], &row[distanceMargin], d.size)
	}
}
