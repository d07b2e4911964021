package kernel

import (
	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

// fetchAhead prefetches the next bytes, or a little more, of the micro.Lookahead in the argument Ahead.
// The walk is kept in memory, since the loops around it have no registers to spare.
func fetchAhead(e Emitter, bytes Int) {
	if e.Lanes == 1 {
		return // plain Go cannot prefetch
	}
	walk := e.Ptr("Ahead")
	get := func(field int) Int { return e.LoadInt(walk.At(field)) }
	at := get(micro.AheadAt)
	e.If(at.Below(get(micro.AheadEnd)), func() {
		left, part := e.NewInt(bytes), get(micro.AheadPart)
		inOne := func() {
			e.While(left.AtLeast(vec.N(1)), func() {
				e.Prefetch(Ptr{ID: at.ID, Elem: vec.Byte})
				e.SetInt(at, e.AddInt(at, vec.N(lineBytes)))
				e.SetInt(left, e.SubInt(left, vec.N(lineBytes)))
			})
		}
		inParts := func() { fetchParts(e, walk, at, left, part) }
		if e.Lanes > 4 {
			e.If(part.Is(vec.N(0)), inOne, inParts)
		} else {
			inParts() // no Arm processor asks for one stream
		}
		e.StoreInt(walk.At(micro.AheadAt), at)
	}, nil)
}

// fetchParts prefetches a line of each part at a time, and moves at, until no bytes are left.
func fetchParts(e Emitter, walk Ptr, at, left, part Int) {
	get := func(field int) Int { return e.LoadInt(walk.At(field)) }
	e.While(left.AtLeast(vec.N(1)), func() {
		parts, _ := e.Rows(Ptr{ID: at.ID, Elem: vec.Byte}, part, micro.AheadParts)
		for _, p := range parts {
			e.PrefetchFar(p)
		}
		e.SetInt(at, e.AddInt(at, vec.N(lineBytes)))
		rowEnd := get(micro.AheadRowEnd)
		e.If(at.AtLeast(rowEnd), func() {
			nextEnd := e.AddInt(rowEnd, get(micro.AheadStride))
			e.StoreInt(walk.At(micro.AheadRowEnd), nextEnd)
			e.SetInt(at, e.SubInt(nextEnd, get(micro.AheadRowBytes)))
		}, nil)
		e.SetInt(left, e.SubInt(left, vec.N(micro.AheadParts*lineBytes)))
	})
}
