package attention

import (
	"iter"
	"unsafe"

	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

// keySums holds, for each key of a block, a weighted sum of a task's rows of Q or dout.
//
// Here the head's elements lie in the lanes. Each sum runs on from tile to tile, so its bits do not
// depend on their width. Both matrices are cut into panels, [any][up to a tile's width], that follow
// one another.
type keySums struct {
	rows, sums []float32
	dim, keys  int
}

// panels yields the first column and the width of each panel. The last is filled up to whole vectors.
func (t *gradientTask) panels(dim int) iter.Seq2[int, int] {
	return func(yield func(col, width int) bool) {
		lanes, widest := t.table.Lanes, t.table.TileWidth()
		for col := 0; col < dim && yield(col, min(widest, parallel.Pieces(dim-col, lanes)*lanes)); {
			col += widest
		}
	}
}

// newSums returns sums of the given rows of data, scaled, with room for so many keys.
func (t *gradientTask) newSums(data *float32, rows []int, dim int, scale float32, keys int) keySums {
	s := keySums{rows: t.floats(t.perGroup * padded(dim)), sums: t.floats(keys * padded(dim)), dim: dim}
	for col, width := range t.panels(dim) {
		t.table.FiniteRows(micro.PackedRowsArgs{
			Packed: &s.rows[col*t.perGroup], PackedStride: width, Data: (*float32)(micro.Float32.Skip(unsafe.Pointer(data), col)),
			Offsets: &rows[0], Rows: t.perGroup, Cols: min(width, dim-col), Scale: scale,
		})
	}
	return s
}

func (s *keySums) start(keys int) {
	s.keys = keys
	clear(s.sums[:keys*padded(s.dim)])
}

// addProducts adds a tile's rows to count of the sums, from first on. The weights are [count][width].
func (t *gradientTask) addProducts(s *keySums, tile *tile, weights []float32, first, count int) {
	for col, width := range t.panels(s.dim) {
		t.table.AddProduct(micro.TileProductArgs{
			Out: &s.sums[col*s.keys+first*width], Tile: &s.rows[col*t.perGroup+tile.row*width], Data: &weights[0], Stride: tile.width,
			Keys: count, Dim: t.realRows(tile), Width: width, Ahead: &t.wishes.current()[0],
		})
	}
}

// addSums adds the sums to the rows of total.
func (t *gradientTask) addSums(s *keySums, total matrix) {
	for col, width := range t.panels(s.dim) {
		corner := (*float32)(micro.Float32.Skip(total.data, col))
		t.table.AddScaled(micro.ElementArgs{
			Out: corner, X: &s.sums[col*s.keys], Y: corner, OutStride: total.stride, XStride: width, YStride: total.stride,
			Rows: s.keys, Cols: min(width, s.dim-col), Alpha: 1,
		})
	}
}
