package attention

import (
	"unsafe"

	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/tensor"
)

// A wishList is what a backward task will need soon. Its products prefetch one item after another.
type wishList struct {
	items       [8]micro.Lookahead
	next, count int
}

// current returns the first item that is not yet fetched, if there is one.
func (w *wishList) current() *micro.Lookahead {
	for w.next < w.count-1 && w.items[w.next][micro.AheadAt] >= w.items[w.next][micro.AheadEnd] {
		w.next++
	}
	return &w.items[w.next]
}

// headRows returns a head's rows of v from a token on.
func headRows(v *tensor.View[float32], batch, head, token int) matrix {
	if v.Dim == 0 {
		return matrix{}
	}
	return matrix{unsafe.Pointer(&v.Row(batch, head, token)[0]), micro.Float32, v.Dim, v.TokenStride}
}

// wish lists the gradients of block b, and the next block's keys and values. After the last block
// come this task's dQ, and the start of the task that this thread will probably take next.
func (t *gradientTask) wish(b, next *block) {
	w, g := t.wishes, &t.back.grads
	w.next, w.count = 0, 0
	steps := t.tileCount * b.len() / t.table.TileRows // of one of the five products
	if next.len() == 0 {
		steps /= 2
	}
	add := func(m matrix, rows int) {
		m.aim(&w.items[w.count], rows, steps)
		w.count++
	}
	addBlock := func(t *task, b *block) {
		if b.len() > 0 {
			add(t.keysOf(b, t.group), b.len())
			add(t.valuesOf(b, t.group), b.len())
		}
	}
	add(t.gradientOf(&g.K, b), b.len())
	add(t.gradientOf(&g.V, b), b.len())
	addBlock(&t.task, next)
	if next.len() > 0 || t.groupSize > 1 { // the rows of several heads are no one matrix
		return
	}
	add(headRows(&g.Q, t.seq.batch, t.group, t.seq.firstQuery+t.query[0]), t.perGroup)
	if number := t.number + t.back.threads; number < t.tasks {
		p := t.back.place(number)
		for _, v := range [...]*tensor.View[float32]{&t.Q, &g.Out, &t.Out} {
			add(headRows(v, p.seq.batch, p.group, p.seq.firstQuery+p.row), p.rows)
		}
		other := task{wave: t.wave, seq: p.seq, block: t.block, group: p.group, keys: t.seenByAny(&p.seq, p.row, p.row+p.rows-1)}
		first := other.blockAt(other.keys.first)
		addBlock(&other, &first)
	}
}
