package kernel

import (
	"slices"

	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

// With few queries, the time goes into reading K and V. Each of their rows is loaded once, along
// its length, for all the queries that share it.
var fewQueriesFamily = Family{"fewqueries", slices.Concat(
	perStorage("Dots", dots),
	perPageStorage("Mix", mix),
	[]Kernel{
		{Slot: "LoadRows", Body: loadRows},
		{Slot: "StoreRows", Body: storeRows},
		{Slot: "WeighRows", Body: weighRows},
		{Slot: "RowALiBi", Body: rowALiBi},
		{Slot: "MaskRow", Body: maskRow},
	},
)}

// eachPass emits body for each number of queries that one pass over a group's keys can serve.
// The index of the pass's first query is worked out on demand, which saves a register.
func eachPass(e Emitter, storage vec.Elem, body func(queries int, first func() Int)) {
	sizes := []int{4, 3, 2, 1}
	if e.Lanes == 4 && storage != vec.F32 { // NEON widens on the pipes that multiply, so each vector must serve more
		sizes = []int{8, 6, 4, 3, 2, 1}
	}
	left := e.Int("Rows")
	first := func() Int { return e.SubInt(e.MulInt(e.AddInt(e.Int("LastGroup"), vec.N(1)), e.Int("Rows")), left) }
	e.While(left.AtLeast(vec.N(1)), func() {
		for _, queries := range sizes {
			e.Consume(left, queries, func() { body(queries, first) })
		}
		group := e.Int("LastGroup")
		e.If(group.AtLeast(vec.N(1)), func() {
			e.SetArg("LastGroup", e.SubInt(group, vec.N(1)))
			e.SetInt(left, e.Int("Rows"))
		}, nil)
	})
}

// groupData returns the keys or values of the group that eachPass has come to.
func groupData(e Emitter, storage vec.Elem) Ptr {
	return e.Pointer(e.Ptr("Data").As(storage).Plus(e.MulInt(e.Int("LastGroup"), e.Int("GroupStride")), 1))
}

// tileSide returns the other side of a tile for the given queries: 4 if registers allow.
func tileSide(e Emitter, queries int) int {
	accumulators := 16
	if e.TileRows*e.TileVectors < accumulators {
		accumulators = 8
	}
	return min(accumulators/queries, 4)
}

// dots works on a vector's worth of keys at a time. It leaves the 16 lanes of partial sums of each
// product in Spare, and then adds up those of all the keys together.
func dots(e Emitter, storage vec.Elem) {
	group := e.Group() * e.Lanes
	batch := max(e.Lanes, 4)
	eachPass(e, storage, func(queries int, first func() Int) {
		keys, left := groupData(e, storage), e.Int("Keys")
		e.While(left.AtLeast(vec.N(1)), func() {
			spare := e.Ptr("Spare")
			e.Chunks(minInt(e, left, batch), []int{tileSide(e, queries), 1}, func(n int) {
				if n > 1 {
					fetchAhead(e, e.MulInt(e.Int("Dim"), vec.N(n*storage.Size())))
				}
				partialDots(e, spare, batch*group, first, queries, keys, n)
				e.Advance(spare, vec.N(n*group))
				e.Move(keys, keys.Plus(e.Int("Stride"), n))
			})

			sums := e.Ptr("Spare")
			scores := e.Pointer(e.Pointer(e.Ptr("Scores").Plus(first(), micro.RowBlock)).Plus(e.SubInt(e.Int("Keys"), left), 1))
			e.Repeat(vec.N(queries), func() {
				for key := 0; key < batch; key += e.Lanes {
					e.Store(scores.At(key), e.SumEach(func(i int) Vec {
						return vec.Fold(e.Add, vec.Make(e.Group(), func(v int) Vec { return e.Load(sums.At((key+i)*group + v*e.Lanes)) }))
					}))
				}
				e.Advance(sums, vec.N(batch*group))
				e.Advance(scores, vec.N(micro.RowBlock))
			})
			e.SetInt(left, e.SubInt(left, vec.N(batch)))
		})
	})
}

// partialDots multiplies queries from first on with n keys, and stores each product's group of lanes.
// The vectors of a group take turns, which leaves registers for a tile of several keys.
func partialDots(e Emitter, out Ptr, outStride int, first func() Int, queries int, keys Ptr, n int) {
	group := e.Group() * e.Lanes
	lane := e.NewInt(vec.N(0))
	e.While(lane.Below(vec.N(group)), func() {
		dim := e.Int("Dim")
		qRows, qBases := e.Rows(e.Ptr("Packed").Plus(e.AddInt(e.MulInt(first(), dim), lane), 1), dim, queries)
		kRows, kBases := e.Rows(keys.Plus(lane, 1), e.Int("Stride"), n)
		tile := newTile(e, queries, n)
		sizes := []int{2 * group, group}
		if n == 1 || queries*n >= 16 { // too rare to unroll, or long enough as it is
			sizes = sizes[1:]
		}
		step := func(d int, load func(Ptr) Vec) {
			ks := vec.Make(n, func(j int) Vec { return load(kRows[j].At(d)) })
			for r, row := range tile {
				q := e.Load(qRows[r].At(d))
				for j, sum := range row {
					e.Set(sum, e.MulAdd(q, ks[j], sum))
				}
			}
		}
		others := group - e.Lanes // the lanes of the last group that this turn does not need
		left := e.NewInt(e.SubInt(e.AddInt(e.Int("Cols"), vec.N(others)), lane))
		for _, size := range sizes {
			e.Consume(left, size, func() {
				for d := 0; d < size; d += group {
					step(d, e.Load)
				}
				for _, base := range slices.Concat(qBases, kBases) {
					e.Advance(base, vec.N(size))
				}
			})
		}
		if e.Lanes > 1 {
			e.If(left.AtLeast(vec.N(others+1)), func() {
				part := e.Part(e.SubInt(left, vec.N(others)))
				step(0, func(p Ptr) Vec { return e.LoadPart(p, part) })
			}, nil)
		}
		at := e.Pointer(out.Plus(lane, 1))
		for r, row := range tile {
			for j, sum := range row {
				e.Store(at.At(r*outStride+j*group), sum)
			}
		}
		e.SetInt(lane, e.AddInt(lane, vec.N(e.Lanes)))
	})
}

// tileWidths returns the widths, in elements, of the tiles that cover a multiple of micro.RowUnit.
func tileWidths(e Emitter, queries int) (widths []int) {
	for width := tileSide(e, queries) * e.Lanes; len(widths) == 0 || width >= micro.RowUnit; width /= 2 {
		widths = append(widths, width)
	}
	return widths
}

// stepsPerFetch returns how many steps of a product lie between two rounds of prefetching.
func stepsPerFetch(width int, storage vec.Elem) int {
	const fetchBytes = 1024
	return max(fetchBytes/(width*storage.Size()), 2*productUnroll)
}

// streamProduct adds p to the tile in rounds of some steps, and moves its pointers. Before each
// round it prefetches as much as that reads, and lets prepare complete the product.
func streamProduct(e Emitter, p product, tile [][]Vec, depth Int, steps int, prepare func(*product)) {
	e.While(depth.AtLeast(vec.N(1)), func() {
		fetchAhead(e, vec.N(steps*len(tile[0])*e.Lanes*p.b.Elem.Size()))
		prepare(&p)
		p.depth = minInt(e, depth, steps)
		p.addTo(e, tile)
		e.Advance(p.a, vec.N(steps))
		e.Move(p.b, p.b.Plus(p.bStride, steps))
		e.SetInt(depth, e.SubInt(depth, vec.N(steps)))
	})
}

func mix(e Emitter, storage vec.Elem) {
	eachPass(e, storage, func(queries int, first func() Int) {
		widths, column := tileWidths(e, queries), e.NewInt(vec.N(0))
		ragged := storage != vec.Int8 // pages pad their values
		if ragged && widths[len(widths)-1] > e.Lanes {
			widths = append(widths, e.Lanes)
		}
		for _, width := range widths {
			e.While(column.Below(e.SubInt(e.Int("Cols"), vec.N(width-1))), func() {
				mixColumns(e, storage, newTile(e, queries, width/e.Lanes), first, column, product{rolled: width < widths[0]})
				e.SetInt(column, e.AddInt(column, vec.N(width)))
			})
		}
		if ragged && e.Lanes > 1 {
			e.If(column.Below(e.Int("Cols")), func() {
				part := e.Part(e.SubInt(e.Int("Cols"), column))
				load := func(_, _ int, at Ptr) Vec { return e.LoadPart(at, part) }
				mixColumns(e, storage, newTile(e, queries, 1), first, column, product{rolled: true, loadB: load})
			}, nil)
		}
	})
}

// mixColumns completes p for a tile of the totals from a column on, and adds it to them.
func mixColumns(e Emitter, storage vec.Elem, tile [][]Vec, first func() Int, column Int, p product) {
	p.a, p.aStride = e.Pointer(e.Ptr("Scores").Plus(first(), micro.RowBlock)), vec.N(micro.RowBlock)
	values, steps := groupData(e, storage), stepsPerFetch(len(tile[0])*e.Lanes, storage)
	if storage == vec.Int8 {
		decodeValues(e, &p, values, column)
	}
	p.b = e.Pointer(values.Plus(column, 1))
	streamProduct(e, p, tile, e.Int("Keys"), steps, func(p *product) { p.bStride = e.Int("Stride") })

	dim := e.Int("Dim")
	total := e.Pointer(e.Ptr("Packed").Plus(e.AddInt(e.MulInt(first(), dim), column), 1))
	decays := e.Pointer(e.Ptr("Decay").Plus(first(), 1))
	for r, row := range tile {
		decay := e.Broadcast(decays.At(r))
		for c, sum := range row {
			e.Store(total.At(c*e.Lanes), e.MulAdd(e.Load(total.At(c*e.Lanes)), decay, sum))
		}
		e.Advance(total, dim)
	}
}

// minInt returns the lesser of n and most.
func minInt(e Emitter, n Int, most int) Int {
	least := e.NewInt(n)
	e.If(least.AtLeast(vec.N(most)), func() { e.SetInt(least, vec.N(most)) }, nil)
	return least
}

func loadRows(e Emitter) {
	packed, data, offsets := strided(e, "Packed", vec.F32), e.Ptr("Data"), perRow(e, "Offsets")
	eachRow(e, func() {
		row := laneRow(e, data, offsets.Ptr, 0)
		e.Sweep(e.Int("Cols"), 4, func(s Step) { s.Store(packed.Ptr, vec.MapWith(e.Mul, s.Load(row), e.Float("Scale"))) })
	}, packed, offsets)
}

func storeRows(e Emitter) {
	packed, data, offsets := strided(e, "Packed", vec.F32), e.Ptr("Data"), perRow(e, "Offsets")
	sum, probe := perRow(e, "Sum"), e.Zero()
	eachRow(e, func() {
		row, share := laneRow(e, data, offsets.Ptr, 0), reciprocal(e, e.Broadcast(sum.Ptr))
		e.Sweep(e.Int("Cols"), 4, func(s Step) {
			s.Store(row, vec.Map(s.Load(packed.Ptr), func(x Vec) Vec { return normalise(e, x, share, probe) }))
		})
	}, packed, offsets, sum)
	e.StoreFirst(e.Ptr("Probe"), e.Reduce(e.Or, []Vec{probe}))
}

// raiseMaxima sets each row's Max and Decay. Each step is a pass over the rows, so that no row's
// short chain of steps waits for another's.
func raiseMaxima(e Emitter) {
	scores, maximum, decay := spaced(e, "Scores", micro.RowBlock), perRow(e, "Max"), perRow(e, "Decay")
	eachRow(e, func() {
		old := e.Broadcast(maximum.Ptr)
		e.StoreFirst(decay.Ptr, old)
		e.StoreFirst(maximum.Ptr, maxOfRow(e, scores.Ptr, e.Int("Keys"), old, func(x Vec) Vec { return x }))
	}, scores, maximum, decay)

	maxima, decays := e.Ptr("Max"), e.Ptr("Decay")
	e.Sweep(e.Int("Rows"), 1, func(s Step) {
		s.Store(decays, keyWeight(e, exponentsBelow(e, s.Load(maxima)[0])(s.Load(decays)...)))
	})
}

func weighRows(e Emitter) {
	raiseMaxima(e)
	scores, maximum, decay := spaced(e, "Scores", micro.RowBlock), perRow(e, "Max"), perRow(e, "Decay")
	sum := perRow(e, "Sum")
	eachRow(e, func() {
		exponents := exponentsBelow(e, e.Broadcast(maximum.Ptr))
		weigh := func(xs []Vec) []Vec { return keyWeight(e, exponents(xs...)) }
		total := sumOfWeights(e, &scores.Ptr, scores.Ptr, e.Int("Keys"), weigh, func(Step) {})
		e.StoreFirst(sum.Ptr, e.MulAdd(e.Broadcast(sum.Ptr), e.Broadcast(decay.Ptr), total))
	}, scores, maximum, decay, sum)
}

func rowALiBi(e Emitter) {
	scores := e.Ptr("Scores")
	e.Sweep(e.Int("Count"), 1, func(s Step) {
		j := e.Add(e.Iota(), e.Splat(s.Start))
		s.Store(scores, []Vec{alibi(e, s.Load(scores)[0], e.Float("Slope"), e.Float("Distance"), j)})
	})
}

func maskRow(e Emitter) {
	adjustBy(e, vec.Byte, func(score, visible Vec) Vec { return e.Select(isFalse(e, visible), e.NegInf(), score) })
}
