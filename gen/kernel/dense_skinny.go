package kernel

import "github.com/heed/heed/gen/vec"

// combineRows keeps its sums in memory, so that it can read a few rows of B from end to end.
func combineRows(e Emitter) {
	eachPartial := func(body func(partial Ptr)) {
		partial := e.Ptr("Partial")
		e.Repeat(e.Int("Rows"), func() {
			body(partial)
			e.Advance(partial, e.Int("PartialStride"))
		})
	}
	eachPartial(func(partial Ptr) { e.Sweep(e.Int("Cols"), 1, func(s Step) { s.Store(partial, zeros(e, 1)) }) })
	e.Switch(e.Int("Rows"), e.TileRows, func(rows int) {
		if rows == 1 {
			combineForRow(e)
		} else {
			combineForTile(e, rows)
		}
	})
	out, from, cols := e.Ptr("Out"), e.Ptr("From"), e.Int("Cols")
	eachPartial(func(partial Ptr) {
		e.Sweep(cols, 1, func(s Step) { s.Store(out, vec.Zip(blender(e), s.Load(partial), s.Load(from))) })
		e.Advance(out, e.Int("OutStride"))
		e.Advance(from, e.Int("FromStride"))
	})
}

// combineForRow holds the factors of those rows in registers.
func combineForRow(e Emitter) {
	const streams = 8
	a, b, partial, cols := e.Ptr("A"), e.Ptr("B"), e.Ptr("Partial"), e.Int("Cols")
	e.Chunks(e.Int("Depth"), []int{streams, 1}, func(steps int) {
		factors := vec.Make(steps, func(k int) Vec { return e.Broadcast(a.At(k)) })
		stride := e.Int("BStride")
		e.Sweep(cols, 2, func(s Step) {
			sums, row := s.Load(partial), e.Pointer(b)
			for _, factor := range factors {
				sums = vec.Zip(func(y, sum Vec) Vec { return e.MulAdd(factor, y, sum) }, s.Load(row), sums)
				e.Advance(row, stride)
			}
			s.Store(partial, sums)
		})
		e.Advance(a, vec.N(steps))
		e.Move(b, b.Plus(stride, steps))
	})
}

// combineForTile takes each tile of the sums a few terms further, while the next rows of B arrive.
func combineForTile(e Emitter, rows int) {
	const streams = 16 // enough to repay loading and storing the tile
	k := e.NewInt(vec.N(0))
	e.While(k.Below(e.Int("Depth")), func() {
		e.Sweep(e.Int("Cols"), e.TileVectors, func(s Step) {
			eachRowOfSums := func(body func(r int, partial Ptr)) {
				partial := e.Ptr("Partial")
				for r := range rows {
					body(r, partial)
					e.Advance(partial, e.Int("PartialStride"))
				}
			}
			tile := make([][]Vec, rows)
			eachRowOfSums(func(r int, partial Ptr) { tile[r] = s.Load(partial) })

			stride, depth := e.Int("BStride"), e.SubInt(e.Int("Depth"), k)
			e.If(depth.AtLeast(vec.N(streams)), func() { e.SetInt(depth, vec.N(streams)) }, nil)
			p := product{
				a: e.Pointer(e.Ptr("A").Plus(k, 1)), aStride: e.Int("AStride"), depth: depth, rolled: true,
				b: e.Pointer(e.Ptr("B").Plus(e.AddInt(e.MulInt(k, stride), s.Start), 1)), bStride: stride,
			}
			ahead := e.MulInt(stride, vec.N(streams))
			p.loadB = func(_, c int, at Ptr) Vec {
				if s.Parts != nil {
					return e.LoadPart(at, s.Parts[c])
				}
				if c*e.Lanes%panelOf(e) == 0 {
					e.PrefetchFar(at.Plus(ahead, 1))
				}
				return e.Load(at)
			}
			p.addTo(e, tile)
			eachRowOfSums(func(r int, partial Ptr) { s.Store(partial, tile[r]) })
		})
		e.SetInt(k, e.AddInt(k, vec.N(streams)))
	})
}

// combineColumns transposes B in registers. Dot products would be simpler, but add in another order.
func combineColumns(e Emitter) {
	b, stride, col := e.Ptr("B"), e.Int("BStride"), e.NewInt(vec.N(0))
	vectors := min(panelOf(e)/e.Lanes, 4)
	width := vectors * e.Lanes
	e.Consume(e.Int("Cols"), width, func() {
		sums := zeros(e, vectors)
		// A step uses up a cache line of each column, before columns that share its set can evict it.
		e.Sweep(e.Int("Depth"), vectors, func(s Step) {
			columns, a := e.Pointer(b.Plus(s.Start, 1)), e.Pointer(e.Ptr("A").Plus(s.Start, 1))
			for _, sum := range sums {
				for i := range s.Vectors {
					addSquare(e, s, sum, a.At(i*e.Lanes), columns.At(i*e.Lanes), stride)
				}
				e.Move(columns, columns.Plus(stride, e.Lanes))
			}
		})
		storeTile(e, [][]Vec{sums}, col)
		e.SetInt(col, e.AddInt(col, vec.N(width)))
		e.Move(b, b.Plus(stride, width))
	})
}

// addSquare adds to lane c of sum the products of one vector of a with that of column c.
func addSquare(e Emitter, s Step, sum Vec, a, columns Ptr, stride Int) {
	ahead := 4 * panelOf(e)
	column := e.Pointer(columns)
	square := vec.Make(e.Lanes, func(int) Vec {
		defer e.Advance(column, stride)
		if s.Parts != nil {
			return e.LoadPart(column, s.Parts[0])
		}
		if columns.Offset == 0 {
			e.Prefetch(column.At(ahead))
		}
		return e.Load(column)
	})
	for k, y := range e.Transpose(square) {
		add := func() { e.Set(sum, e.MulAdd(e.Broadcast(a.At(k)), y, sum)) }
		if s.Parts != nil {
			e.If(s.Parts[0].Count.AtLeast(vec.N(k+1)), add, nil)
		} else {
			add()
		}
	}
}
