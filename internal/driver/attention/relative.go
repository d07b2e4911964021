package attention

import "github.com/heed/heed/internal/micro"

// A relativeTile holds the products of a tile's queries with a run of Transformer-XL's distances.
//
// The tile's queries are consecutive, so a key is one step nearer to each lane than to the next.
// A block of keys thus needs width−1 more distances than it has keys, and shares those with the
// block before it.
type relativeTile struct {
	queries  []float32 // [dim][width], with the position bias
	products []float32 // [row of Distances][width]
	held     keyRange  // those rows
}

func (t *tileTask) setUpRelative() {
	q, qRows := t.queries(t.PositionBias)
	for i := range t.tileCount {
		tile := &t.tiles[i]
		tile.relative = relativeTile{queries: t.transposed(tile, q, qRows), products: t.floats((t.block + tile.width) * tile.width)}
	}
}

// distanceRow returns the row of Distances, which has the farthest first, between a query and a key.
func (t *task) distanceRow(query, key int) int {
	return t.Distances.Tokens - 1 - (t.seq.position(query) - key)
}

func (t *tileTask) addRelative(tile *tile, keys keyRange) {
	r, width := &tile.relative, tile.width
	first := t.distanceRow(t.query[tile.row]+width-1, keys.first)
	needed := keyRange{first, first + keys.len() + width - 1}
	missing := needed
	if kept := r.held.within(needed); kept.len() > 0 && kept.first == needed.first {
		copy(r.products, r.products[(kept.first-r.held.first)*width:][:kept.len()*width])
		missing.first = kept.end
	}
	r.held = needed

	// Rows beyond either end of Distances stand for keys that the window hides.
	existing := missing.within(keyRange{0, t.Distances.Tokens})
	if existing != missing {
		clear(r.products[(missing.first-first)*width:][:missing.len()*width])
	}
	if existing.len() > 0 {
		t.score(r.products[(existing.first-first)*width:], r.queries, width, t.distancesOf(t.group, existing.first), 0, existing.len())
	}
	t.table.Skew(micro.SkewArgs{Scores: &t.scores[0], Relative: &r.products[0], Spare: &t.bias[0], Width: width, Keys: keys.len()})
}
