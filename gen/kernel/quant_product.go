package kernel

import (
	"slices"

	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

var blocksFamily = Family{"blocks", slices.Concat(
	perFormat("MultiplyPacked", multiplyPacked),
	perFormat("UnpackSlab", unpackSlab),
	perFormat("MultiplyUnpacked", multiplyUnpacked),
)}

// perFormat returns a kernel's version for each format.
func perFormat(slot string, body func(Emitter, *micro.Layout)) []Kernel {
	return vec.Make(int(micro.Formats), func(i int) Kernel {
		l := &micro.Layouts[i]
		return Kernel{Slot: slot, Storage: l.Name, Body: func(e Emitter) { body(e, l) }}
	})
}

// inPieces cuts n into pieces of a size, of which the last may be smaller.
func inPieces(e Emitter, n Int, size int, body func(piece Int)) {
	left := e.NewInt(n)
	e.While(left.AtLeast(vec.N(1)), func() {
		body(minInt(e, left, size))
		e.SetInt(left, e.SubInt(left, vec.N(size)))
	})
}

// settled returns p without an index, in a new register only if it has one.
func settled(e Emitter, p Ptr) Ptr {
	if p.Times == 0 {
		return p
	}
	return e.Pointer(p)
}

// tileShape returns the rows and the vectors of columns whose sums fill the registers.
func tileShape(e Emitter, l *micro.Layout) (rows, vectors int) {
	switch {
	case l.Floats():
		return e.TileRows, e.TileVectors
	case e.Lanes == 1:
		return 4, 1
	case e.SignedBytes && e.DotProducts: // each row also takes a register
		return 4 / l.Parts(), 4
	case e.SignedBytes: // each vector takes four more
		return 4, 2
	}
	sets, spare := l.Parts(), 4
	if !e.DotProducts && l.CodeBits() > 4 { // sums of 16 bits do not last through a block
		sets++
	}
	if l.Offset && (sets == 1 || l.Halves) {
		spare += 2
	}
	most := 3 // without dot products, taller tiles measure no faster
	if e.DotProducts {
		most = 6
	}
	return min((e.Registers-spare)/sets/2, most), 2
}

// eachHeight cuts the rows into tiles of up to a height. It passes their activations and their sums.
func eachHeight(e Emitter, l *micro.Layout, x Ptr, most int, body func(x Ptr, sums Ptr, height int)) {
	x, sums := e.Pointer(x), e.Ptr("Sums")
	heights := append([]int{most}, slices.DeleteFunc([]int{4, 2, 1}, func(n int) bool { return n >= most })...)
	e.Chunks(e.Int("Rows"), heights, func(height int) {
		body(x, sums, height)
		e.Advance(x, vec.N(height*e.RoundedBytes(l)))
		e.Advance(sums, vec.N(height*micro.StripWidth))
	})
}

// multiplyPacked has too few rows to repay a copy of the weights, and waits on memory.
func multiplyPacked(e Emitter, l *micro.Layout) {
	slab, x := e.Ptr("W").As(vec.Byte), e.Ptr("X").As(vec.Int8)
	rows, vectors := tileShape(e, l)
	switch vectors = min(vectors, panelWidth/e.Lanes); {
	case e.DotProducts && (vectors == 1 || !l.Long):
		rows = e.FewRows() / l.Parts()
	case !l.Long:
		rows = 2
	}
	blocks, left := func() Int { return minInt(e, e.Int("Blocks"), micro.SlabBlocks) }, e.Int("Blocks")
	e.While(left.AtLeast(vec.N(1)), func() {
		eachHeight(e, l, x, rows, func(x, sums Ptr, height int) {
			if l.Long {
				acrossPanel(e, vectors*e.Lanes, func(column Int) {
					t := blockTile{Layout: l, height: height, vectors: vectors, x: e.Pointer(x), sums: settled(e, sums.Plus(column, 1)), packed: true}
					t.addSlab(e, slab.As(vec.Word).Plus(column, 1), blocks(), func(w Ptr, bytes int) { prefetchStream(e, w, bytes) })
				})
				return
			}
			t := blockTile{Layout: l, height: height, vectors: 1, x: e.Pointer(x), sums: sums}
			addBlocks := func() {
				eachPackedBlock(e, l, slab, blocks(), func(b blockColumns) {
					prefetchStream(e, b.block, l.GroupBytes()/l.Blocks)
					acrossPanel(e, e.Lanes, func(column Int) {
						block := packedBlock(e, l, b.lanes(e, column))
						t.sums = settled(e, sums.Plus(column, 1))
						t.addBlock(e, block)
					})
					e.Advance(t.x, vec.N(spanBytes(e, l)))
				})
			}
			if e.Lanes == panelWidth { // a block is then over before a stored sum can be loaded again
				t.hold(e, addBlocks)
			} else {
				addBlocks()
			}
		})
		e.Advance(x, e.Int("SlabStep"))
		e.Advance(slab, vec.N(l.Bytes(micro.SlabBlocks)))
		e.SetInt(left, e.SubInt(left, vec.N(micro.SlabBlocks)))
		e.SetArg("Blocks", left)
	})
}

// prefetchStream asks for as many bytes as are about to be read at p, from further on.
func prefetchStream(e Emitter, p Ptr, bytes int) {
	const ahead = 8192
	with := func(prefetch func(Ptr)) func() {
		return func() {
			for i := 0; i < bytes; i += lineBytes {
				prefetch(p.As(vec.Byte).At(ahead + i))
			}
		}
	}
	if e.Lanes > 1 { // plain Go cannot prefetch
		kind := e.Int("Prefetch")
		e.If(kind.Is(vec.N(micro.PrefetchNone)).Not(), func() {
			e.If(kind.Is(vec.N(micro.PrefetchNear)), with(e.Prefetch), with(e.PrefetchFar))
		}, nil)
	}
}

// multiplyUnpacked holds a slab of a strip in the first-level cache, and takes all the rows past it.
func multiplyUnpacked(e Emitter, l *micro.Layout) {
	if e.MatrixProducts && !l.Floats() {
		multiplySquares(e, l)
		return
	}
	rows, vectors := tileShape(e, l)
	eachHeight(e, l, e.Ptr("X").As(vec.Int8), rows, func(x, sums Ptr, height int) {
		prefetchLater(e, height)
		eachColumns(e, l, vectors*e.Lanes, sums, func(weights, sums Ptr) {
			t := blockTile{Layout: l, height: height, vectors: vectors, x: e.Pointer(x), sums: sums}
			t.addSlab(e, weights, e.Int("Blocks"), func(Ptr, int) { prefetchNext(e) })
		})
	})
}

// eachColumns cuts the strip into tiles of a width. It passes their unpacked weights and their sums.
func eachColumns(e Emitter, l *micro.Layout, width int, sums Ptr, body func(weights, sums Ptr)) {
	col := e.NewInt(vec.N(0))
	e.While(col.Below(e.Int("Cols")), func() {
		acrossPanel(e, width, func(column Int) {
			panel := e.Pointer(e.Ptr("W").As(vec.Byte).Plus(col, e.UnpackedBytes(l)/panelWidth))
			body(panel.As(vec.Word).Plus(column, 1), e.Pointer(sums.Plus(e.AddInt(col, column), 1)))
		})
		e.SetInt(col, e.AddInt(col, vec.N(max(width, panelWidth))))
	})
}

// prefetchNext asks for a line of each panel's next slab, until it has them all.
func prefetchNext(e Emitter) {
	if e.Lanes == 1 {
		return
	}
	at := e.Int("NextFrom")
	e.If(at.Below(e.Int("NextEnd")), func() {
		e.SetArg("NextFrom", e.AddInt(at, vec.N(lineBytes)))
		p := e.Pointer(e.Ptr("Next").As(vec.Byte).Plus(at, 1))
		for range micro.StripPanels {
			e.PrefetchFar(p)
			e.Advance(p, e.Int("PanelBytes"))
		}
	}, nil)
}

// prefetchLater asks for the next rows of what the driver reads or writes once the sums are done.
func prefetchLater(e Emitter, rows int) {
	if e.Lanes == 1 {
		return
	}
	stride := e.Int("LaterStride")
	e.If(stride.AtLeast(vec.N(1)), func() {
		p := e.Pointer(e.Ptr("Later").Plus(e.Int("LaterFrom"), 1))
		e.SetArg("LaterFrom", e.AddInt(e.Int("LaterFrom"), e.MulInt(stride, vec.N(rows))))
		e.Repeat(vec.N(rows), func() {
			for c := 0; c < micro.StripWidth; c += panelWidth {
				e.PrefetchFar(p.At(c + panelWidth - 1))
			}
			e.Advance(p, stride)
		})
	}, nil)
}
