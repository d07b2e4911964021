package attention

import (
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

// streams is the state of dropout for each of a task's rows, at one key.
type streams struct {
	counters, salts []uint32
	moved           []uint32 // one tile's counters, at another key
}

// flatRow returns the place of a task's row in [batch, head, query].
func (t *task) flatRow(i int) int {
	return (t.seq.batch*t.Q.Heads+t.head[i])*t.Q.Tokens + t.seq.firstQuery + t.query[i]
}

// streamsAt returns a tile's dropout streams at a key of its sequence.
func (t *tileTask) streamsAt(tile *tile, key int) (counters, salts *uint32) {
	s := &t.streams
	if s.counters == nil {
		s.counters, s.salts = parallel.Take[uint32](t.scratch, len(t.head)), parallel.Take[uint32](t.scratch, len(t.head))
		s.moved = parallel.Take[uint32](t.scratch, t.table.TileWidth())
		for i := range t.head {
			s.counters[i], s.salts[i] = t.Dropout.Stream(t.flatRow(i), t.seq.firstKey)
		}
	}
	for lane, counter := range s.counters[tile.row:][:tile.width] {
		s.moved[lane] = counter + uint32(key)*micro.DropStep
	}
	return &s.moved[0], &s.salts[tile.row]
}

// drop applies dropout to a tile's weights.
func (t *tileTask) drop(tile *tile, keys keyRange) {
	counters, salts := t.streamsAt(tile, keys.first)
	t.table.DropLanes(micro.DropArgs{
		Out: &t.scores[0], Rows: keys.len(), Cols: tile.width,
		Counters: counters, Salts: salts, Threshold: t.Dropout.Threshold(), Scale: t.Dropout.Scale(),
	})
}
