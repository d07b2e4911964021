package kernel

import (
	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

// A blockTile is one register tile of a product with quantised weights, whose columns lie in the lanes.
type blockTile struct {
	*micro.Layout
	height, vectors int
	x               Ptr     // the first row's span of activations
	sums            Ptr     // the first sum
	held            [][]Vec // the sums, while they are in registers
	packed          bool    // long groups are read as they are packed
}

// hasStart reports whether integer sums must make up for codes that are stored raised by Zero.
func hasStart(e Emitter, l *micro.Layout) bool { return l.Zero != 0 && !signedCodes(e, l) }

func noSums(rows, vectors int) [][]vec.Words {
	return vec.Make(rows, func(int) []vec.Words { return make([]vec.Words, vectors) })
}

func (t *blockTile) row(e Emitter, r int) Ptr { return t.x.At(r * e.RoundedBytes(t.Layout)) }

func (t *blockTile) sum(e Emitter, r, v int) Ptr { return t.sums.At(r*micro.StripWidth + v*e.Lanes) }

// hold keeps the sums in registers while body runs.
func (t *blockTile) hold(e Emitter, body func()) {
	t.held = vec.Make(t.height, func(r int) []Vec { return vec.Make(t.vectors, func(v int) Vec { return e.Load(t.sum(e, r, v)) }) })
	body()
	for r, sums := range t.held {
		for v, sum := range sums {
			e.Store(t.sum(e, r, v), sum)
		}
	}
}

// update replaces a sum by f of it.
func (t *blockTile) update(e Emitter, r, v int, f func(sum Vec) Vec) {
	if t.held != nil {
		e.Set(t.held[r][v], f(t.held[r][v]))
	} else {
		e.Store(t.sum(e, r, v), f(e.Load(t.sum(e, r, v))))
	}
}

// addSlab adds the terms of some blocks of weights whose items are all words: unpacked ones, or long groups.
// It calls fetch before it reads each few hundred bytes of them, and moves x.
func (t *blockTile) addSlab(e Emitter, weights Ptr, blocks Int, fetch func(w Ptr, bytes int)) {
	w := e.Pointer(weights)
	item := func(v, index int) Ptr {
		column := v * e.Lanes
		return w.At(column/panelWidth*e.UnpackedBytes(t.Layout)/vec.Word.Size() + index*panelWidth + column%panelWidth)
	}
	// pass emits what reads the next items, and the next bytes of the activations.
	pass := func(items, bytes int, read func()) {
		fetch(w, items*lineBytes)
		read()
		e.Advance(w, vec.N(items*panelWidth))
		e.Advance(t.x, vec.N(bytes))
	}
	switch {
	case t.Floats():
		eachSpan(e, t.Layout, blocks, func(blocks Int) { t.addPairs(e, blocks, item, pass) })
	case t.Long:
		eachSpan(e, t.Layout, blocks, func(blocks Int) {
			group := *t
			group.x = e.Pointer(t.x)
			scales := e.Pointer(w)
			products := t.start(e, 0, true)
			e.Advance(w, vec.N(panelWidth))
			e.Repeat(blocks, func() {
				pass(micro.BlockQuads, e.RoundedBlockBytes(t.Layout), func() {
					t.multiply(e, products, 0, func(v, q int) vec.Words {
						if t.packed {
							return forProducts(e, t.Layout, e.Words().Load(item(v, q)))
						}
						return e.Words().Load(item(v, q))
					})
				})
			})
			e.Advance(t.x, vec.N(roundedCodes))
			group.scale(e, products, nil, 0, weightBlock{number: func(v, _ int) Vec {
				at := item(v, 0)
				at.ID = scales.ID
				return e.Load(at.As(vec.F32))
			}})
		})
	default:
		e.Repeat(blocks, func() {
			pass(t.Numbers()+micro.BlockQuads, spanBytes(e, t.Layout), func() {
				t.addBlock(e, weightBlock{
					codes:  func(v, q int) vec.Words { return e.Words().Load(item(v, t.Numbers()+q)) },
					number: func(v, i int) Vec { return e.Load(item(v, i).As(vec.F32)) },
				})
			})
		})
	}
}

// addBlock adds the term of a block that is a span of its own.
func (t *blockTile) addBlock(e Emitter, b weightBlock) {
	var terms [][]Vec
	for part := range t.Parts() {
		products := t.start(e, part, e.DotProducts)
		t.multiply(e, products, part, b.codes)
		if !e.DotProducts && hasStart(e, t.Layout) { // until now they had no registers
			for r, row := range products {
				start := t.startOf(e, r, part)
				for v := range row {
					row[v] = e.Words().Add(row[v], start)
				}
			}
		}
		terms = t.scale(e, products, terms, part, b)
	}
}

func (t *blockTile) startOf(e Emitter, r, part int) vec.Words {
	return e.Words().Broadcast(t.row(e, r).At(roundedSums).As(vec.Word).At(part))
}

// start returns the integer sums of a part. Unless they are needed now, they are no values yet.
func (t *blockTile) start(e Emitter, part int, now bool) [][]vec.Words {
	products := noSums(t.height, t.vectors)
	for r := 0; now && r < t.height; r++ {
		for v := range products[r] {
			if products[r][v] = e.Words().Const(0); hasStart(e, t.Layout) {
				products[r][v] = t.startOf(e, r, part)
			}
		}
	}
	return products
}

// multiply adds the products of the codes of a block's part.
func (t *blockTile) multiply(e Emitter, products [][]vec.Words, part int, codes func(v, quad int) vec.Words) {
	quads := micro.BlockQuads / t.Parts()
	e.Words().AddProducts(products, vec.ByteProduct{
		Bits: t.CodeBits(), Quads: quads, Lowest: t.Long, Codes: func(v, q int) vec.Words { return codes(v, part*quads+q) },
		Rows: vec.Make(t.height, func(r int) Ptr { return t.row(e, r).At(roundedCodes + 4*part*quads) }),
	})
}

// scale returns the terms so far, with those of a part's products added. After the last part it adds them to the sums.
func (t *blockTile) scale(e Emitter, products [][]vec.Words, before [][]Vec, part int, b weightBlock) [][]Vec {
	numbers := func(index int) []Vec { return vec.Make(t.vectors, func(v int) Vec { return b.number(v, index) }) }
	scales, offsets := numbers(part), []Vec(nil)
	if t.Offset {
		offsets = numbers(t.Parts() + part)
	}
	return vec.Make(t.height, func(r int) []Vec {
		var sum Vec
		if t.Offset {
			sum = e.Broadcast(t.row(e, r).At(roundedSums).As(vec.F32).At(part))
		}
		terms := vec.Make(t.vectors, func(v int) (term Vec) {
			if before != nil {
				term = before[r][v]
			}
			if t.Offset {
				term = plusProduct(e, term, offsets[v], sum)
			}
			return plusProduct(e, term, e.Words().Floats(products[r][v]), scales[v])
		})
		if part == t.Parts()-1 {
			scale := e.Scalars(t.row(e, r).At(roundedScale).As(vec.F32), 1)(0)
			for v, term := range terms {
				t.update(e, r, v, func(sum Vec) Vec { return e.MulAdd(scale, term, sum) })
			}
		}
		return terms
	})
}

// plusProduct returns sum + a·b, where sum may be no value yet.
func plusProduct(e Emitter, sum, a, b Vec) Vec {
	if sum.ID == 0 {
		return e.Mul(a, b)
	}
	return e.MulAdd(a, b, sum)
}

// addPairs adds the term of a span of BF16.
func (t *blockTile) addPairs(e Emitter, blocks Int, item func(v, index int) Ptr, pass func(items, bytes int, read func())) {
	const inputs = 8 // in each round
	w, tile, items := e.Words(), newTile(e, t.height, t.vectors), inputs/2
	weight := func(v, k int) Vec { return halfOfPair(e, w.Load(item(v, k/2)), k%2) }
	if !t.packed && !e.PairProducts {
		items, weight = inputs, func(v, k int) Vec { return e.Load(item(v, k).As(vec.F32)) }
	}
	e.Repeat(e.MulInt(blocks, vec.N(micro.BlockSize/inputs)), func() {
		pass(items, inputs*e.RoundedBlockBytes(t.Layout)/micro.BlockSize, func() {
			for pair := 0; e.PairProducts && pair < inputs/2; pair++ {
				ws := vec.Make(t.vectors, func(v int) vec.Words { return w.Load(item(v, pair)) })
				for r, row := range tile {
					x := w.Broadcast(t.row(e, r).As(vec.Word).At(pair))
					for v, sum := range row {
						e.Set(sum, e.ISA.(vec.PairOps).MulAddPairs(x, ws[v], sum))
					}
				}
			}
			for first := 0; !e.PairProducts && first < inputs; first += 4 {
				xs := vec.Make(t.height, func(r int) func(int) Vec { return e.Scalars(t.row(e, r).As(vec.F32).At(first), 4) })
				for _, k := range []int{1, 0, 3, 2} {
					outerProduct(e, tile, func(r int) Vec { return xs[r](k) }, func(v int) Vec { return weight(v, first+k) })
				}
			}
		})
	})
	for r, row := range tile {
		for v, term := range row {
			t.update(e, r, v, func(sum Vec) Vec { return e.Add(sum, term) })
		}
	}
}
