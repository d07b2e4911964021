package attention

import (
	"unsafe"

	"github.com/heed/heed/internal/micro"
)

// pagedRowsToTile chooses a path by speed alone, since over pages both give the same bits.
func pagedRowsToTile(rows int) int {
	if rows < 2*nominalLanes {
		return 0
	}
	return rows
}

// aimAtKeys points a lookahead at the page that starts at a key, if there is one. That may be the next task's.
func (t *task) aimAtKeys(ahead *micro.Lookahead, key, group, steps int) {
	if key < t.seq.keys && key%micro.PageTokens == 0 {
		aimAtBytes(ahead, t.layout.keys(t.pageAt(key), group), t.layout.keyBytes, steps)
	}
}

func (t *task) aimAtValues(ahead *micro.Lookahead, key, group, steps int) {
	if key < t.seq.keys && key%micro.PageTokens == 0 {
		aimAtBytes(ahead, t.layout.values(t.pageAt(key), group).data, t.layout.valueBytes, steps)
	}
}

func aimAtBytes(ahead *micro.Lookahead, data unsafe.Pointer, bytes, steps int) {
	const line = 64
	ahead.Aim(data, bytes/line, line, line, max(steps, 1))
}

// sumPages is sumValues over pages.
func (t *rowTask) sumPages() {
	t.startSoftmax()
	for b := t.blockAt(t.keys.first); b.len() > 0 && !t.cancelled(); b = t.blockAt(b.end) {
		page := t.pageAt(b.first)
		for group, row := t.group, 0; group < t.endGroup; group, row = group+1, row+t.perGroup {
			if group+1 < t.endGroup {
				t.aimAtKeys(t.ahead, b.first, group+1, 1)
			} else {
				t.aimAtValues(t.ahead, b.first, t.group, 1)
			}
			t.table.PageDots[t.storage](micro.PageDotsArgs{
				Scores: &t.scores[row*micro.RowBlock], Queries: &t.packed[row*t.dim], QueryStride: t.dim, Data: t.layout.keys(page, group),
				Rows: t.perGroup, Keys: b.len(), Dim: t.Q.Dim, Ahead: t.walk(),
			})
		}
		t.adjustAll(&b, false)
		t.table.WeighRowsInOrder(micro.WeighArgs{
			Scores: &t.scores[0], Max: &t.max[0], Sum: &t.sum[0], Decay: &t.decay[0], Rows: len(t.head), Keys: b.len(),
		})
		for group, row := t.group, 0; group < t.endGroup; group, row = group+1, row+t.perGroup {
			if group+1 < t.endGroup {
				t.aimAtValues(t.ahead, b.first, group+1, 1)
			} else {
				t.aimAtKeys(t.ahead, b.end, t.group, 1)
			}
			t.mixGroups(&b, row, t.layout.values(page, group), 0)
		}
	}
}

// readablePage returns a page's keys as float32, with a row for each element of the head.
func (t *tileTask) readablePage(b *block) matrix {
	k := matrix{t.layout.keys(t.pageAt(b.first), t.group), t.storage, micro.PageTokens, micro.PageTokens}
	switch t.storage {
	case micro.Float32:
		return k
	case micro.Int8:
		staged := unsafe.Pointer(&t.stagedK[0])
		t.table.WidenKeyCodes(micro.CopyArgs{Out: staged, X: k.data, Rows: t.Q.Dim, Cols: k.dim})
		return matrix{staged, micro.Float32, k.dim, k.dim}
	}
	return t.staged(k, t.Q.Dim, t.stagedK, k.dim)
}

// scorePage multiplies a tile's queries with count of a page's keys, from first on.
func (t *tileTask) scorePage(tile *tile, k matrix, first, count int) {
	t.table.PageScores(micro.TileProductArgs{
		Out: &t.scores[0], Tile: &tile.queries[0], Data: (*float32)(micro.Float32.Skip(k.data, first)), Stride: k.stride,
		Keys: count, Dim: t.Q.Dim, Width: tile.width, Ahead: &t.aheadK[0],
	})
}
