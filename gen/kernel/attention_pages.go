package kernel

import (
	"slices"

	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

// A page holds its keys transposed. With keys in the lanes, one query's score is summed along the
// head in order, just as it is with queries in the lanes.
var pagesFamily = Family{"pages", slices.Concat(
	perPageStorage("PageDots", pageDots),
	[]Kernel{
		{Slot: "PageScores", Body: func(e Emitter) { scores(e, true) }},
		{Slot: "WeighRowsInOrder", Body: weighRowsInOrder},
		{Slot: "JoinTile", Body: joinTile},
		{Slot: "JoinRows", Body: joinRows},
		{Slot: "WidenKeyCodes", Body: widenKeyCodes},
		{Slot: "WidenValueCodes", Body: widenValueCodes},
	},
)}

const pageTokens = micro.PageTokens

// perPageStorage is perStorage with a version for 8-bit codes too.
func perPageStorage(slot string, body func(e Emitter, storage vec.Elem)) []Kernel {
	return append(perStorage(slot, body), Kernel{Slot: slot, Storage: "Int8", Body: func(e Emitter) { body(e, vec.Int8) }})
}

// scalesAfter returns the scales of a page whose codes have the given size for each token.
func scalesAfter(e Emitter, codes Ptr, size Int) Ptr {
	return e.Pointer(codes.Plus(e.MulInt(size, vec.N(pageTokens)), 1)).As(vec.F32)
}

func decode(e Emitter, codes Ptr, scale Vec) Vec {
	return e.Mul(e.Words().Floats(e.Words().Load(codes)), scale)
}

func pageDots(e Emitter, storage vec.Elem) {
	eachPass(e, storage, func(queries int, first func() Int) {
		widths, key := tileWidths(e, queries), e.NewInt(vec.N(0))
		e.Chunks(e.AddInt(e.Int("Keys"), vec.N(widths[len(widths)-1]-1)), widths, func(width int) {
			tile, stride := newTile(e, queries, width/e.Lanes), e.Int("QueryStride")
			q := e.Pointer(e.Ptr("Queries").Plus(e.MulInt(first(), stride), 1))
			p := product{a: q, aStride: stride, bStride: vec.N(pageTokens), rolled: width < widths[0]}
			page, round := groupData(e, storage), stepsPerFetch(width, storage)
			var scales Ptr
			if storage == vec.Int8 {
				scales, round = e.Pointer(scalesAfter(e, page, e.Int("Dim")).Plus(key, 1)), micro.BlockSize
			}
			p.b = e.Pointer(page.Plus(key, 1))
			streamProduct(e, p, tile, e.Int("Dim"), round, func(p *product) {
				if storage == vec.Int8 {
					ofKeys := vec.Make(width/e.Lanes, func(c int) Vec { return e.Load(scales.At(c * e.Lanes)) })
					p.loadB = func(_, c int, codes Ptr) Vec { return decode(e, codes, ofKeys[c]) }
					e.Advance(scales, vec.N(pageTokens))
				}
			})

			out := e.Pointer(e.Pointer(e.Ptr("Scores").Plus(first(), micro.RowBlock)).Plus(key, 1))
			for r, row := range tile {
				for c, sum := range row {
					e.Store(out.At(r*micro.RowBlock+c*e.Lanes), sum)
				}
			}
			e.SetInt(key, e.AddInt(key, vec.N(width)))
		})
	})
}

// decodeValues has p scale the codes of a page's values, which it takes from a column on.
func decodeValues(e Emitter, p *product, page Ptr, column Int) {
	scales := scalesAfter(e, page, e.Int("Stride"))
	e.Consume(e.NewInt(column), micro.BlockSize, func() { e.Advance(scales, vec.N(pageTokens)) })
	var scale Vec
	p.loadB = func(key, c int, codes Ptr) Vec {
		if at := c * e.Lanes; at%micro.BlockSize == 0 {
			scale = e.Broadcast(scales.At(at/micro.BlockSize*pageTokens + key))
		}
		return decode(e, codes, scale)
	}
	p.eachRound = func(keys int) { e.Advance(scales, vec.N(keys)) }
}

// weighRowsInOrder adds up the weights of several rows side by side, since each sum waits on itself.
func weighRowsInOrder(e Emitter) {
	raiseMaxima(e)
	scores, maximum := spaced(e, "Scores", micro.RowBlock), perRow(e, "Max")
	eachRow(e, func() {
		exponents := exponentsBelow(e, e.Broadcast(maximum.Ptr))
		e.Sweep(e.Int("Keys"), 4, func(s Step) { s.Store(scores.Ptr, keyWeight(e, exponents(s.Load(scores.Ptr)...))) })
	}, scores, maximum)

	weights, sum, decay := e.Ptr("Scores"), e.Ptr("Sum"), e.Ptr("Decay")
	e.Chunks(e.Int("Rows"), []int{4, 3, 2, 1}, func(rows int) {
		totals, at := zeros(e, rows), e.Pointer(weights)
		e.Repeat(e.Int("Keys"), func() {
			e.Accumulate(e.Add, totals, vec.Make(rows, func(r int) Vec { return e.Broadcast(at.At(r * micro.RowBlock)) }))
			e.Advance(at, vec.N(1))
		})
		for r, total := range totals {
			e.StoreFirst(sum.At(r), e.MulAdd(e.Broadcast(sum.At(r)), e.Broadcast(decay.At(r)), total))
		}
		e.Advance(weights, vec.N(rows*micro.RowBlock))
		e.Advance(sum, vec.N(rows))
		e.Advance(decay, vec.N(rows))
	})
}

// joinSoftmax joins the maxima and sums at an index, and returns the function that joins their totals.
func joinSoftmax(e Emitter, index Int, load func(Ptr) Vec, store func(Ptr, Vec)) func(earlier, later Vec) Vec {
	at := func(name string) Ptr { return e.Ptr(name).Plus(index, 1) }
	earlierMax, laterMax := load(at("EarlierMax")), load(at("Max"))
	best := e.Max(earlierMax, laterMax)
	shares := keyWeight(e, exponentsBelow(e, best)(earlierMax, laterMax))
	join := func(earlier, later Vec) Vec { return e.MulAdd(earlier, shares[0], e.Mul(later, shares[1])) }
	store(at("Max"), best)
	store(at("Sum"), join(load(at("EarlierSum")), load(at("Sum"))))
	return join
}

func joinTile(e Emitter) {
	width, lane := e.Int("Rows"), e.NewInt(vec.N(0))
	e.While(lane.Below(width), func() {
		join := joinSoftmax(e, lane, e.Load, e.Store)
		earlier, total := e.Pointer(e.Ptr("EarlierTotal").Plus(lane, 1)), e.Pointer(e.Ptr("Total").Plus(lane, 1))
		e.Repeat(e.Int("Dim"), func() {
			e.Store(total, join(e.Load(earlier), e.Load(total)))
			e.Advance(earlier, width)
			e.Advance(total, width)
		})
		e.SetInt(lane, e.AddInt(lane, vec.N(e.Lanes)))
	})
}

func joinRows(e Emitter) {
	earlier, total, row := e.Ptr("EarlierTotal"), e.Ptr("Total"), e.NewInt(vec.N(0))
	e.While(row.Below(e.Int("Rows")), func() {
		join, dim := joinSoftmax(e, row, e.Broadcast, e.StoreFirst), e.Int("Dim")
		e.Sweep(dim, 2, func(s Step) { s.Store(total, vec.Zip(join, s.Load(earlier), s.Load(total))) })
		e.Advance(earlier, dim)
		e.Advance(total, dim)
		e.SetInt(row, e.AddInt(row, vec.N(1)))
	})
}

// widenCodes decodes the next n codes, and moves both pointers past them.
func widenCodes(e Emitter, out, codes Ptr, n int, scale func(at int) Vec) {
	for at := 0; at < n; at += e.Lanes {
		e.Store(out.At(at), decode(e, codes.At(at), scale(at)))
	}
	e.Advance(out, vec.N(n))
	e.Advance(codes, vec.N(n))
}

func widenKeyCodes(e Emitter) {
	out, codes, left := e.Ptr("Out"), e.Ptr("X").As(vec.Int8), e.Int("Rows")
	scales := scalesAfter(e, codes, left)
	e.While(left.AtLeast(vec.N(1)), func() {
		e.Repeat(minInt(e, left, micro.BlockSize), func() {
			widenCodes(e, out, codes, pageTokens, func(key int) Vec { return e.Load(scales.At(key)) })
		})
		e.Advance(scales, vec.N(pageTokens))
		e.SetInt(left, e.SubInt(left, vec.N(micro.BlockSize)))
	})
}

func widenValueCodes(e Emitter) {
	out, codes := e.Ptr("Out"), e.Ptr("X").As(vec.Int8)
	scales := scalesAfter(e, codes, e.Int("Cols"))
	e.Repeat(e.Int("Rows"), func() {
		ofBlock := e.Pointer(scales)
		e.Chunks(e.Int("Cols"), []int{micro.BlockSize, micro.RowUnit}, func(n int) {
			scale := e.Broadcast(ofBlock)
			widenCodes(e, out, codes, n, func(int) Vec { return scale })
			e.Advance(ofBlock, vec.N(pageTokens))
		})
		e.Advance(scales, vec.N(1))
	})
}
