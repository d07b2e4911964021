package kernel

import "github.com/heed/heed/gen/vec"

// A product is one register tile of a matrix product:
//
//	tile[r][c] += Σ a[r][k]·b[k][c], in the order of k
//
// Single elements of a are broadcast straight from memory, so a needs no packing. The columns of b
// lie in the lanes, and lanes never meet, so the bits depend on neither the tile nor the vector width.
type product struct {
	a           Ptr
	aStride     Int  // from one r to the next
	aTransposed bool // a is contiguous along r instead, and aStride leads from one k to the next
	b           Ptr  // of any storage type
	bStride     Int  // from one k to the next
	depth       Int
	// panels, if above 1, cuts the columns of b into that many parts, which lie panelStride apart.
	panels      int
	panelStride Int
	// eachRound, if not nil, is emitted once for each round of the loop, with the k that it covers.
	// It is the place to prefetch.
	eachRound func(steps int)
	// loadB, if not nil, gives the values of vector c of b at step k of a round.
	loadB func(k, c int, at Ptr) Vec
	// rolled gives up unrolling, for a tile too rare to be worth the code.
	rolled bool
}

// productUnroll is how many k make one round of the loop. NEON loads that many of a row at once.
const productUnroll = 4

// newTile returns rows × vectors accumulators, all zero.
func newTile(e Emitter, rows, vectors int) [][]Vec {
	return vec.Make(rows, func(int) []Vec { return zeros(e, vectors) })
}

// addTo emits the loop over k. It leaves the product's own pointers where they are.
func (p product) addTo(e Emitter, tile [][]Vec) {
	panels, panelBases := e.Rows(p.b, p.panelStride, max(p.panels, 1))
	perPanel := len(tile[0]) / len(panels)
	advanceB := func(steps int) {
		for _, base := range panelBases {
			e.Move(base, base.Plus(p.bStride, steps))
		}
	}
	var rows, bases []Ptr
	if p.aTransposed {
		bases = []Ptr{e.Pointer(p.a)}
	} else {
		rows, bases = e.Rows(p.a, p.aStride, len(tile))
	}

	rounds := []int{productUnroll, 1}
	if p.rolled {
		rounds = rounds[1:]
	}
	e.Chunks(p.depth, rounds, func(steps int) {
		ofRow := vec.Make(len(rows), func(r int) func(int) Vec { return e.Scalars(rows[r], steps) })
		for k := range steps {
			column := func(r int) Vec { return ofRow[r](k) }
			if p.aTransposed {
				column = consecutive(e, bases[0], len(tile))
			}
			outerProduct(e, tile, column, func(c int) Vec {
				at := panels[c/perPanel].At(k*p.bStride.Literal + c%perPanel*e.Lanes)
				if p.loadB != nil {
					return p.loadB(k, c, at)
				}
				return e.Load(at)
			})
			if !p.bStride.IsLiteral() {
				advanceB(1)
			}
			if p.aTransposed {
				e.Advance(bases[0], p.aStride)
			}
		}
		if p.eachRound != nil {
			p.eachRound(steps)
		}
		if p.bStride.IsLiteral() {
			advanceB(steps)
		}
		if !p.aTransposed {
			for _, base := range bases {
				e.Advance(base, vec.N(steps))
			}
		}
	})
}

// consecutive readies the n values at p to be broadcast.
func consecutive(e Emitter, p Ptr, n int) func(i int) Vec {
	var values []func() Vec
	for _, size := range []int{4, 2, 1} {
		for len(values)+size <= n {
			group := e.Scalars(p.At(len(values)), size)
			for i := range size {
				values = append(values, func() Vec { return group(i) })
			}
		}
	}
	return func(i int) Vec { return values[i]() }
}

// outerProduct adds column(r) times the vectors row(c) to each row r of the tile. The shorter side
// stays in registers while the longer one streams past.
func outerProduct(e Emitter, tile [][]Vec, column, row func(i int) Vec) {
	if rows, vectors := len(tile), len(tile[0]); rows >= vectors {
		ys := vec.Make(vectors, row)
		for r := range rows {
			x := column(r)
			for c, y := range ys {
				e.Set(tile[r][c], e.MulAdd(x, y, tile[r][c]))
			}
		}
	} else {
		xs := vec.Make(rows, column)
		for c := range vectors {
			y := row(c)
			for r, x := range xs {
				e.Set(tile[r][c], e.MulAdd(x, y, tile[r][c]))
			}
		}
	}
}
