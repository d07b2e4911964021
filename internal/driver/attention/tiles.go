package attention

import (
	"unsafe"

	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

// maxTiles is the most tiles in a task.
const maxTiles = 16

// A tile is rows of a task, one to a lane. Its matrices are [any][width].
type tile struct {
	row, width   int
	seen, common keyRange  // by any of its rows, and by all
	queries      []float32 // [dim]
	total        []float32 // [value dim]: the weighted sum of values so far
	relative     relativeTile
}

// tileTask holds the memory of a task on the path for many queries.
type tileTask struct {
	task
	tiles          [maxTiles]tile
	tileCount      int
	scores, bias   []float32 // [key of a block][width]
	lanes          []float32 // two values for each lane
	stagedK        []float32
	stagedV        []float32
	aheadK, aheadV *micro.Lookahead
	streams        streams
}

func (t *tileTask) attend() {
	t.setUp()
	out, outRows, cols := t.destination()
	for again := true; again; {
		if t.layout != nil {
			t.sumSpans(t.sumValues, t.joinTiles)
		} else {
			t.sumValues()
		}
		probe, divisors := float32(0), t.divisors()
		for i := range t.tileCount {
			tile := &t.tiles[i]
			t.table.Scatter(micro.TransposeArgs{
				Tile: unsafe.SliceData(tile.total), Data: unsafe.Pointer(out), Offsets: &outRows[tile.row],
				Width: tile.width, Cols: cols, Sum: &divisors[tile.row], Probe: &t.lanes[0],
			})
			probe += t.lanes[0]
		}
		again = t.beCareful(probe)
	}
	t.storeSoftmax()
}

// setUp cuts the rows into tiles of nearly equal width, and transposes their queries.
func (t *tileTask) setUp() {
	lanes, width, block := t.table.Lanes, t.table.TileWidth(), t.block
	t.tileCount = parallel.Pieces(len(t.head), width)
	q, qRows := t.queries(t.ContentBias)
	row, size := 0, padded(t.valueDim)
	t.total = t.floats(len(t.head) * size)
	for i := range t.tileCount {
		tile := &t.tiles[i]
		tile.row, tile.width = row, parallel.Pieces((len(t.head)-row)/lanes, t.tileCount-i)*lanes
		row += tile.width
		first, last := t.query[tile.row], t.query[row-1]
		tile.seen, tile.common = t.seenByAny(&t.seq, first, last), t.seenByAll(&t.seq, first, last)
		tile.queries, tile.total = t.transposed(tile, q, qRows), t.total[tile.row*size:row*size]
	}
	if t.relative {
		t.setUpRelative()
	}

	t.scores, t.lanes = t.floats(block*width), t.floats(2*width)
	if t.masked || t.biased || t.relative || t.DistanceBias != nil {
		t.bias = t.floats((block + lanes) * width)
	}
	t.stagedK, t.stagedV = t.floats(block*t.Q.Dim), t.floats(block*size)
	ahead := parallel.Take[micro.Lookahead](t.scratch, 2)
	t.aheadK, t.aheadV = &ahead[0], &ahead[1]
}

// transposed returns a tile's rows of q, scaled, as [dim][width].
func (t *tileTask) transposed(tile *tile, q *float32, rows []int) []float32 {
	lanes := t.floats(padded(t.Q.Dim) * tile.width)
	t.table.Gather(micro.TransposeArgs{
		Tile: unsafe.SliceData(lanes), Data: unsafe.Pointer(q), Offsets: &rows[tile.row], Width: tile.width, Cols: t.Q.Dim, Scale: t.Scale,
	})
	return lanes
}

// sumValues runs the online softmax over all the task's keys.
func (t *tileTask) sumValues() {
	t.startSoftmax()
	for b := t.blockAt(t.keys.first); b.len() > 0 && !t.cancelled(); {
		next := t.blockAt(b.end)
		*t.aheadK, *t.aheadV = micro.Lookahead{}, micro.Lookahead{}
		keySteps, valueSteps := t.tileCount*b.len()/t.table.TileRows, t.tileCount*t.valueDim/t.table.TileRows
		if t.layout != nil {
			t.aimAtKeys(t.aheadK, b.end, t.group, keySteps)
			t.aimAtValues(t.aheadV, b.end, t.group, valueSteps)
		} else if next.len() > 0 {
			t.keysOf(&next, t.group).aim(t.aheadK, next.len(), keySteps)
			t.valuesOf(&next, t.group).aim(t.aheadV, next.len(), valueSteps)
		}
		t.addBlock(&b)
		b = next
	}
}

// shownTo returns the range of a block's keys outside which no row of a tile sees any.
func (t *tileTask) shownTo(tile *tile, b *block) keyRange {
	keys := tile.seen.within(b.keyRange)
	if keys.len() > 0 && t.masked {
		return t.shownByMask(t.maskRows[tile.row:][:tile.width], keys)
	}
	return keys
}

func (t *tileTask) addBlock(b *block) {
	var k, v matrix
	read := false
	for i := range t.tileCount {
		tile := &t.tiles[i]
		keys := t.shownTo(tile, b)
		if keys.len() == 0 {
			continue
		}
		if !read {
			k, v = t.readable(b)
			read = true
		}

		skipped := keys.first - b.first
		if t.layout != nil {
			t.scorePage(tile, k, skipped, keys.len())
		} else {
			t.score(t.scores, tile.queries, tile.width, k, skipped, keys.len())
		}
		t.limit(tile, keys)
		t.shift(tile, keys)
		t.table.Weigh(micro.WeighArgs{
			Scores: &t.scores[0], Max: &t.max[tile.row], Sum: &t.sum[tile.row], Decay: &t.decay[tile.row], Rows: tile.width, Keys: keys.len(),
		})
		if t.valueDim == 0 {
			continue
		}
		if t.Dropout.Rate > 0 {
			t.drop(tile, keys)
		}
		t.table.Values(micro.TileProductArgs{
			Out: &tile.total[0], Tile: &t.scores[0], Data: v.row(skipped), Stride: v.stride,
			Keys: keys.len(), Dim: t.valueDim, Width: tile.width, Decay: &t.decay[tile.row], Ahead: &t.aheadV[0],
		})
		for lane := 0; len(t.careful.tainted) > 0 && lane < tile.width; lane++ {
			t.addTainted(b, tile.row+lane, keys, column{t.scores[lane:], tile.width}, column{tile.total[lane:], tile.width})
		}
	}
}

// readable returns a block's keys and values in a form that the products can broadcast from.
func (t *tileTask) readable(b *block) (k, v matrix) {
	if t.layout != nil {
		k = t.readablePage(b)
	} else if k = t.rounded(t.keysOf(b, t.group), b.len()); t.storage != micro.Float32 || crowdsCache(k.stride) {
		k = t.staged(k, b.len(), t.stagedK, k.dim)
	}
	switch v = t.rounded(t.valuesOf(b, t.group), b.len()); {
	case t.careful.size > 0:
		v = t.cleanValues(v, b.len())
	case t.storage != micro.Float32 || crowdsCache(v.stride):
		v = t.staged(v, b.len(), t.stagedV, v.dim)
	}
	return k, v
}

// crowdsCache reports whether float32 rows this far apart fall into only a few sets of a cache,
// as those of a token-major layout do. A compact copy of a block then costs less than the misses.
func crowdsCache(stride int) bool { return stride > 256 && stride%128 == 0 }

// score multiplies transposed queries with count rows of m, from row first on.
func (t *tileTask) score(out, queries []float32, width int, m matrix, first, count int) {
	if m.dim == 0 {
		clear(out[:count*width])
		return
	}
	t.table.Scores(micro.TileProductArgs{
		Out: &out[0], Tile: &queries[0], Data: m.row(first), Stride: m.stride, Keys: count, Dim: m.dim, Width: width, Ahead: &t.aheadK[0],
	})
}

// limit completes a tile's products with the keys, and applies the softcap.
func (t *tileTask) limit(tile *tile, keys keyRange) {
	if t.relative && t.Q.Dim > 0 {
		t.addRelative(tile, keys)
	}
	if t.Softcap != 0 {
		t.table.Softcap(micro.AdjustArgs{Scores: &t.scores[0], Count: keys.len() * tile.width, Cap: t.Softcap})
	}
}

// shift turns what limit left into scores. Whatever hides a key comes last.
func (t *tileTask) shift(tile *tile, keys keyRange) {
	all := micro.AdjustArgs{Scores: &t.scores[0], Count: keys.len() * tile.width}
	if t.ALiBi != nil {
		t.subtractALiBi(tile, keys)
	}
	if t.DistanceBias != nil {
		t.addDistanceBias(tile, keys)
	}

	key := t.seq.firstKey + keys.first
	addRows := func(gather func(micro.TransposeArgs), data unsafe.Pointer, rows []int) {
		gather(micro.TransposeArgs{Tile: &t.bias[0], Data: data, Offsets: &rows[tile.row], Width: tile.width, Cols: keys.len(), Scale: 1})
		all.Data, t.hiding = unsafe.Pointer(&t.bias[0]), true
		t.table.AddBias(all)
	}
	if t.biased {
		addRows(t.table.Gather, unsafe.Pointer(&t.Bias.Data[key]), t.biasRows)
	}
	if t.masked && t.maskHides(t.maskRows[tile.row:][:tile.width], keys) {
		addRows(t.table.GatherMask, unsafe.Pointer(&t.Mask.Data[key]), t.maskRows)
	}

	if common := tile.common.within(keys); common.len() == 0 {
		t.hideOutsideWindow(tile, keys, keys)
	} else {
		t.hideOutsideWindow(tile, keys, keyRange{keys.first, common.first})
		t.hideOutsideWindow(tile, keys, keyRange{common.end, keys.end})
	}
}

func (t *tileTask) subtractALiBi(tile *tile, keys keyRange) {
	origin := keys.first &^ (t.block - 1) // far distances round, so the origin must not depend on the tile
	slopes, distances := t.lanes[:tile.width], t.lanes[tile.width:]
	for lane := range slopes {
		slopes[lane] = t.ALiBi[t.head[tile.row+lane]]
		distances[lane] = float32(t.seq.position(t.query[tile.row+lane]) - origin)
	}
	t.table.TileALiBi(micro.TileALiBiArgs{
		Scores: &t.scores[0], Slope: &slopes[0], Distance: &distances[0], Width: tile.width, Keys: keys.len(), Start: keys.first - origin,
	})
}

// hideOutsideWindow applies each lane's own window to the edge of the scored keys.
func (t *tileTask) hideOutsideWindow(tile *tile, keys, edge keyRange) {
	if edge.len() == 0 {
		return
	}
	first, last := t.lanes[:tile.width], t.lanes[tile.width:]
	for lane, query := range t.query[tile.row:][:tile.width] {
		position := t.seq.position(query) - edge.first
		first[lane], last[lane] = float32(position-t.seq.left), float32(position+t.Right)
	}
	t.hiding = true
	t.table.Band(micro.BandArgs{
		Scores: &t.scores[(edge.first-keys.first)*tile.width], First: &first[0], Last: &last[0], Width: tile.width, Keys: edge.len(),
	})
}
