package kernel

import (
	"unsafe"

	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

var blocksFamily = Family{"blocks", perFormat("MultiplyBlocks", micro.Formats, multiplyBlocks)}

// perFormat returns a kernel's version for each of the first n formats.
func perFormat(slot string, n micro.Format, body func(Emitter, *micro.Layout)) []Kernel {
	return vec.Make(int(n), func(i int) Kernel {
		l := &micro.Layouts[i]
		return Kernel{Slot: slot, Storage: l.Name, Body: func(e Emitter) { body(e, l) }}
	})
}

// The offsets of the fields of a micro.Rounded.
const (
	roundedCodes  = int(unsafe.Offsetof(micro.Rounded{}.Codes))
	roundedScale  = int(unsafe.Offsetof(micro.Rounded{}.Scale))
	roundedStarts = int(unsafe.Offsetof(micro.Rounded{}.Starts))
	roundedSum    = int(unsafe.Offsetof(micro.Rounded{}.Sum))
)

// multiplyBlocks holds the weights still, where float products hold the sums. It unpacks one block of
// a few columns into registers, and takes all the rows past it, so unpacking costs the same for any
// number of rows and one loop serves them all. The sums wait in the first-level cache.
func multiplyBlocks(e Emitter, l *micro.Layout) {
	group, x := e.Ptr("W").As(vec.Byte), e.Ptr("X").As(vec.Int8)
	e.Repeat(e.Int("Groups"), func() {
		block := e.Pointer(group.At(l.HeaderBytes()))
		step := func() {
			unpackTiles(e, l, group, block, func(t weightTile, sums Ptr) { t.multiply(e, x, sums) })
			e.Move(x, x.Plus(e.Int("Rows"), e.RoundedBytes(l)))
			e.Advance(block, vec.N(l.BlockBytes()))
		}
		if l.Blocks == 1 {
			step()
		} else {
			e.Repeat(vec.N(l.Blocks), step)
		}
		e.Move(group, block)
	})
}

// tileVectors returns how many vectors of columns fill half the registers with a block's codes.
func tileVectors(e Emitter) int { return e.Registers / (2 * micro.BlockQuads) }

// tileHeights returns how many rows go past those codes at once, most first. Dot products need many
// sums in flight, while other multiplies need more registers for each.
func tileHeights(e Emitter) []int {
	if e.DotProducts {
		return []int{4, 2, 1}
	}
	return []int{2, 1}
}

// A weightTile is one block of a few vectors of columns, unpacked.
type weightTile struct {
	*micro.Layout
	parts   []blockPart // the whole block, or its halves
	offsets []Vec       // nil if the format has none
}

// A blockPart is the codes that share a scale.
type blockPart struct {
	multiply vec.Multiplier
	scales   []Vec
}

// unpackTiles unpacks one block of every panel, a tile at a time, and passes each with its first sum.
func unpackTiles(e Emitter, l *micro.Layout, group, block Ptr, body func(t weightTile, sums Ptr)) {
	vectors, counts := tileVectors(e), []int{1}
	if most := vectors * e.Lanes / panelWidth; most > 1 {
		counts = []int{most, 1}
	}
	sums, distance := e.Ptr("Sums"), e.NewInt(vec.N(0))
	e.Chunks(e.Int("Panels"), counts, func(count int) {
		panels := vec.Make(count, func(int) blockColumns {
			panel := blockColumns{e.Pointer(group.Plus(distance, 1)), e.Pointer(block.Plus(distance, 1))}
			e.SetInt(distance, e.AddInt(distance, e.Int("PanelBytes")))
			return panel
		})
		prefetchBlocks(e, l, panels)
		width := min(vectors*e.Lanes, count*panelWidth)
		acrossPanel(e, width, func(column Int) {
			body(unpackTile(e, l, vec.Make(width/e.Lanes, func(v int) lanesOf {
				return panels[v*e.Lanes/panelWidth].lanes(e, column, v*e.Lanes%panelWidth)
			})), sums)
			e.Advance(sums, vec.N(width))
		})
	})
}

// prefetchBlocks asks for a later block of each panel.
func prefetchBlocks(e Emitter, l *micro.Layout, panels []blockColumns) {
	if e.Lanes == 1 {
		return // plain Go cannot prefetch
	}
	ahead := 2048 // bytes
	if l.Bits == 8 {
		ahead = 1024 // further ahead is no faster for these
	}
	with := func(prefetch func(Ptr)) func() {
		return func() {
			for _, panel := range panels {
				for i := 0; i < l.HeaderBytes()+l.BlockBytes(); i += lineBytes {
					prefetch(panel.block.At(ahead + i))
				}
			}
		}
	}
	e.If(e.Int("Near").Is(vec.N(1)), with(e.Prefetch), with(e.PrefetchFar))
}

// acrossPanel runs body for every width-th column of a panel.
func acrossPanel(e Emitter, width int, body func(column Int)) {
	if width >= panelWidth {
		body(vec.N(0))
		return
	}
	column := e.NewInt(vec.N(0))
	e.While(column.Below(vec.N(panelWidth)), func() {
		body(column)
		e.SetInt(column, e.AddInt(column, vec.N(width)))
	})
}

// blockColumns is one block of a panel, and the group that it belongs to.
type blockColumns struct{ group, block Ptr }

// lanesOf is a vector's columns within a block: the addresses of their first value of each type.
type lanesOf struct{ halves, factors, words Ptr }

func (b blockColumns) lanes(e Emitter, column Int, past int) lanesOf {
	at := func(p Ptr, t vec.Elem) Ptr { return e.Pointer(p.As(t).Plus(column, 1)).At(past) }
	return lanesOf{at(b.group, vec.F16), at(b.block, vec.Int8), at(b.block, vec.Word)}
}

func unpackTile(e Emitter, l *micro.Layout, vectors []lanesOf) weightTile {
	w, t := e.Words(), weightTile{Layout: l}
	codes := vec.Make(len(vectors), func(v int) []vec.Words {
		return unpackCodes(w, l, vectors[v].words.At(l.FactorBytes()/vec.Word.Size()))
	})
	// scaled returns one of the group's two numbers times one of the block's two factors.
	scaled := func(number, factor int) []Vec {
		return vec.Make(len(vectors), func(v int) Vec {
			x := e.Load(vectors[v].halves.At(number * panelWidth))
			if l.Blocks == 1 {
				return x
			}
			return e.Mul(x, w.Floats(w.Load(vectors[v].factors.At(factor*panelWidth))))
		})
	}
	quads := micro.BlockQuads
	if l.Halves {
		quads /= 2
	}
	t.parts = vec.Make(micro.BlockQuads/quads, func(part int) blockPart {
		ofPart := vec.Make(len(codes), func(v int) []vec.Words { return codes[v][part*quads:][:quads] })
		return blockPart{w.Multiplier(ofPart, l.Bits), scaled(0, part)}
	})
	if l.Offset {
		t.offsets = scaled(1, 1)
	}
	return t
}

// unpackCodes returns a block's codes, a byte for each.
func unpackCodes(w vec.WordOps, l *micro.Layout, p Ptr) []vec.Words {
	words := vec.Make(l.Bits, func(i int) vec.Words { return w.Load(p.At(i * panelWidth)) })
	masks := map[uint32]vec.Words{}
	return vec.Make(micro.BlockQuads, func(quad int) (codes vec.Words) {
		for i, f := range l.Fields(quad) {
			field := shift(w, words[f.Word], f.To-f.From)
			if f.Width < 8 {
				if _, loaded := masks[f.Mask()]; !loaded {
					masks[f.Mask()] = w.Const(f.Mask())
				}
				field = w.And(field, masks[f.Mask()])
			}
			if i > 0 {
				field = w.Or(codes, field)
			}
			codes = field
		}
		return codes
	})
}

// shift moves bits up by n, which may be negative.
func shift(w vec.WordOps, a vec.Words, n int) vec.Words {
	switch {
	case n > 0:
		return w.ShiftLeft(a, n)
	case n < 0:
		return w.ShiftRight(a, -n)
	}
	return a
}

// multiply adds the tile's products with every row to their sums.
func (t weightTile) multiply(e Emitter, x, sums Ptr) {
	x, sums = e.Pointer(x), e.Pointer(sums)
	heights := tileHeights(e)[len(t.parts)-1:] // a second part needs registers for the first one's terms
	e.Chunks(e.Int("Rows"), heights, func(height int) {
		rows := vec.Make(height, func(r int) Ptr { return x.At(r * e.RoundedBytes(t.Layout)) })
		for r, terms := range t.terms(e, rows) {
			scale := e.Scalars(rows[r].At(roundedScale).As(vec.F32), 1)(0)
			for v, term := range terms {
				sum := sums.At(r*micro.StripWidth + v*e.Lanes)
				e.Store(sum, e.MulAdd(scale, term, e.Load(sum)))
			}
		}
		e.Advance(x, vec.N(height*e.RoundedBytes(t.Layout)))
		e.Advance(sums, vec.N(height*micro.StripWidth))
	})
}

// terms returns the products of the tile's weights and the codes of some rows.
func (t weightTile) terms(e Emitter, rows []Ptr) [][]Vec {
	terms := make([][]Vec, len(rows))
	for i, part := range t.parts {
		codes := vec.Make(len(rows), func(r int) Ptr { return rows[r].At(roundedCodes + i*micro.BlockSize/2) })
		var starts []Ptr
		if t.Zero != 0 {
			starts = vec.Make(len(rows), func(r int) Ptr { return rows[r].At(roundedStarts).As(vec.Word).At(i) })
		}
		for r, products := range part.multiply(codes, starts) {
			before := terms[r]
			if t.Offset {
				before = vec.MapWith(e.Mul, t.offsets, e.Broadcast(rows[r].At(roundedSum).As(vec.F32)))
			}
			terms[r] = vec.Make(len(products), func(v int) Vec {
				product := e.Words().Floats(products[v])
				if before == nil {
					return e.Mul(product, part.scales[v])
				}
				return e.MulAdd(product, part.scales[v], before[v])
			})
		}
	}
	return terms
}
