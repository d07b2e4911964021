package kernel

import (
	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

// A weightBlock is a block of a few vectors of columns. Each function emits what it returns.
type weightBlock struct {
	// codes returns a word of four codes of a vector.
	codes func(v, quad int) vec.Words
	// number returns each part's scales, and then each part's offsets.
	number func(v, index int) Vec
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

func (b blockColumns) lanes(e Emitter, column Int) lanesOf {
	at := func(p Ptr, t vec.Elem) Ptr { return settled(e, p.As(t).Plus(column, 1)) }
	return lanesOf{at(b.group, vec.F16), at(b.block, vec.Int8), at(b.block, vec.Word)}
}

// eachPackedBlock walks through some blocks of a panel, from the start of a group.
func eachPackedBlock(e Emitter, l *micro.Layout, group Ptr, blocks Int, body func(blockColumns)) {
	if l.Blocks == 1 {
		group = e.Pointer(group)
		e.Repeat(blocks, func() {
			body(blockColumns{group, group.At(l.HeaderBytes())})
			e.Advance(group, vec.N(l.GroupBytes()))
		})
		return
	}
	block := e.Pointer(group.At(l.HeaderBytes())) // the blocks are one whole group
	e.Repeat(vec.N(l.Blocks), func() {
		body(blockColumns{group, block})
		e.Advance(block, vec.N(l.BlockBytes()))
	})
}

// packedBlock takes one vector of a block of GGUF's formats apart, in registers.
func packedBlock(e Emitter, l *micro.Layout, at lanesOf) weightBlock {
	w := e.Words()
	word := once(func(i int) vec.Words { return w.Load(at.words.At(l.FactorBytes()/vec.Word.Size() + i*panelWidth)) })
	decode := func(codes vec.Words) vec.Words { return forProducts(e, l, codes) }
	if table := len(micro.Codebook{}[0]); l.Table != nil {
		if !signedCodes(e, l) {
			table = 0
		}
		decode = w.Lookup(e.Ptr("Table").As(vec.Byte).At(table))
	}
	quad := once(func(quad int) (codes vec.Words) {
		for i, f := range l.Fields(quad) {
			field := shift(w, word(f.Word), f.To-f.From)
			if f.Width < 8 {
				field = w.And(field, w.Const(f.Mask()))
			}
			if i > 0 {
				field = w.Or(codes, field)
			}
			codes = field
		}
		return decode(codes)
	})
	return weightBlock{func(_, q int) vec.Words { return quad(q) }, func(_, index int) Vec {
		kind := index / l.Parts() // 0 for scales and 1 for offsets
		ofGroup := at.halves.At(kind * panelWidth)
		if l.BrainScale {
			ofGroup = ofGroup.As(vec.BF16)
		}
		switch {
		case l.Blocks == 1:
			return e.Load(ofGroup)
		case l.Numbers() > 2:
			both := w.Load(at.factors.At(index % l.Parts() * panelWidth))
			return e.Mul(e.Load(ofGroup), w.Floats(w.And(shift(w, both, -4*kind), w.Const(15))))
		}
		return e.Mul(e.Load(ofGroup), w.Floats(w.Load(at.factors.At(index*panelWidth))))
	}}
}

// signedCodes reports whether codes are multiplied with Zero taken off.
func signedCodes(e Emitter, l *micro.Layout) bool { return e.SignedBytes && l.CodeBits() == 8 }

// forProducts centres whole bytes where products are signed.
func forProducts(e Emitter, l *micro.Layout, codes vec.Words) vec.Words {
	if signedCodes(e, l) {
		return e.Words().Xor(codes, e.Words().Const(0x80808080))
	}
	return codes
}

// once returns f, which emits each of its values only the first time.
func once(f func(i int) vec.Words) func(i int) vec.Words {
	known := map[int]vec.Words{}
	return func(i int) vec.Words {
		if known[i].ID == 0 {
			known[i] = f(i)
		}
		return known[i]
	}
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

// halfOfPair returns the first or the second bfloat16 of each word.
func halfOfPair(e Emitter, pairs vec.Words, half int) Vec {
	w := e.Words()
	if half == 0 {
		return w.AsFloats(w.ShiftLeft(pairs, 16))
	}
	return w.AsFloats(w.And(pairs, w.Const(0xFFFF0000)))
}

// eachSpan emits body for each span of some blocks, with the number of its own.
func eachSpan(e Emitter, l *micro.Layout, blocks Int, body func(blocks Int)) {
	if l.Long {
		inPieces(e, blocks, l.Blocks, body)
	} else {
		e.Repeat(blocks, func() { body(vec.N(1)) })
	}
}

// repeat is Repeat without a loop around what runs once.
func repeat(e Emitter, n Int, body func()) {
	if n == vec.N(1) {
		body()
	} else {
		e.Repeat(n, body)
	}
}

func unpackSlab(e Emitter, l *micro.Layout) {
	w, out, from := e.Words(), e.Ptr("Out").As(vec.Word), e.Ptr("W").As(vec.Byte)
	// emit stores some numbers and then some words of codes, for every column.
	emit := func(numbers, words int, at func(column Int) weightBlock) {
		items := 0
		acrossPanel(e, e.Lanes, func(column Int) {
			to, b := e.Pointer(out.Plus(column, 1)), at(column)
			store := func(values ...vec.Words) {
				for _, value := range values {
					w.Store(to.At(items*panelWidth), value)
					items++
				}
			}
			for i := range numbers {
				store(unpackedNumber(e, w.Bits(b.number(0, i)))...)
			}
			for i := 0; i < words; i += 2 {
				store(unpackedCodes(e, l, b.codes(0, i), b.codes(0, i+1))...)
			}
		})
		e.Advance(out, vec.N(items*panelWidth))
	}
	if !l.Long {
		eachPackedBlock(e, l, from, e.Int("Blocks"), func(b blockColumns) {
			emit(l.Numbers(), micro.BlockQuads, func(column Int) weightBlock { return packedBlock(e, l, b.lanes(e, column)) })
		})
		return
	}
	from = from.As(vec.Word)
	move := func(numbers, words int) {
		emit(numbers, words, func(column Int) weightBlock {
			item := func(i int) vec.Words { return w.Load(from.Plus(column, 1).At(i * panelWidth)) }
			return weightBlock{func(_, i int) vec.Words { return forProducts(e, l, item(i)) }, func(_, i int) Vec { return w.AsFloats(item(i)) }}
		})
		e.Advance(from, vec.N((numbers+words)*panelWidth))
	}
	eachSpan(e, l, e.Int("Blocks"), func(blocks Int) {
		move(l.Numbers(), 0)
		e.Repeat(blocks, func() { move(0, l.Bits) })
	})
}

// unpackedNumber returns the items that a scale or an offset becomes.
func unpackedNumber(e Emitter, number vec.Words) []vec.Words {
	if !e.MatrixProducts {
		return []vec.Words{number}
	}
	low, high := e.ISA.(vec.MatrixOps).Zip(number, number, 2)
	return []vec.Words{low, high}
}

// unpackedCodes returns the items that two words of codes become.
func unpackedCodes(e Emitter, l *micro.Layout, a, b vec.Words) []vec.Words {
	w := e.Words()
	switch {
	case l.Floats() && !e.PairProducts:
		return vec.Make(4, func(i int) vec.Words { return w.Bits(halfOfPair(e, []vec.Words{a, b}[i/2], i%2)) })
	case e.MatrixProducts:
		if hasStart(e, l) { // signed codes need none
			centred := func(codes vec.Words) vec.Words {
				return w.Xor(w.Add(codes, w.Const(uint32(128-l.Zero)*0x01010101)), w.Const(0x80808080))
			}
			a, b = centred(a), centred(b)
		}
		a, b = e.ISA.(vec.MatrixOps).Zip(a, b, 1)
	}
	return []vec.Words{a, b}
}
