package kernel

import (
	"math"
	"math/bits"
	"slices"

	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

// With one query in each lane, a softmax over keys needs no step across lanes, and both products
// broadcast single elements of K and V from wherever the caller keeps them.
var tilesFamily = Family{"tiles", []Kernel{
	{Slot: "Gather", Body: func(e Emitter) {
		gather(e, vec.F32, func(x Vec) Vec { return e.Mul(x, e.Float("Scale")) })
	}},
	{Slot: "GatherMask", Body: func(e Emitter) {
		gather(e, vec.Byte, func(x Vec) Vec { return e.Select(isFalse(e, x), e.NegInf(), e.Zero()) })
	}},
	{Slot: "Scatter", Body: scatter},
	{Slot: "Scores", Body: func(e Emitter) { scores(e, false) }},
	{Slot: "Values", Body: values},
	{Slot: "Weigh", Body: weigh},
	{Slot: "Band", Body: band},
	{Slot: "TileALiBi", Body: tileALiBi},
	{Slot: "Skew", Body: func(e Emitter) { skew(e, false) }},
}}

// eachColumn runs body for each vector across a tile, moving the pointers along.
func eachColumn(e Emitter, width Int, body func(), pointers ...Ptr) {
	e.Consume(e.NewInt(width), e.Lanes, func() {
		body()
		for _, p := range pointers {
			e.Advance(p, vec.N(e.Lanes))
		}
	})
}

// downColumn runs body on the vectors of a tile's column, as many at a time as the sizes say.
func downColumn(e Emitter, top Ptr, width, rows Int, sizes []int, body func(at []Ptr)) {
	p := e.Pointer(top)
	e.Chunks(rows, sizes, func(n int) {
		at, _ := e.Rows(p, width, n)
		body(at)
		e.Move(p, p.Plus(width, n))
	})
}

func loadAll(e Emitter, at []Ptr) []Vec {
	return vec.Make(len(at), func(i int) Vec { return e.Load(at[i]) })
}

// laneRow returns the address of the caller's row for a lane.
func laneRow(e Emitter, data, offsets Ptr, lane int) Ptr {
	return e.Pointer(data.Plus(e.LoadInt(offsets.At(lane)), 1))
}

func gather(e Emitter, storage vec.Elem, convert func(Vec) Vec) {
	tile, data, offsets, width := e.Ptr("Tile"), e.Ptr("Data").As(storage), e.Ptr("Offsets"), e.Int("Width")
	eachColumn(e, width, func() {
		to := e.Pointer(tile)
		e.Sweep(e.Int("Cols"), 1, func(s Step) {
			rows := vec.Make(e.Lanes, func(lane int) Vec { return s.Load(laneRow(e, data, offsets, lane))[0] })
			for _, column := range e.Transpose(rows) {
				e.Store(to, convert(column))
				e.Advance(to, width)
			}
		})
	}, tile, offsets)
}

func scatter(e Emitter) {
	tile, data, offsets, width := e.Ptr("Tile"), e.Ptr("Data"), e.Ptr("Offsets"), e.Int("Width")
	sum, probe := e.Ptr("Sum"), e.Zero()
	eachColumn(e, width, func() {
		from, share := e.Pointer(tile), reciprocal(e, e.Load(sum))
		e.Sweep(e.Int("Cols"), 1, func(s Step) {
			columns := vec.Make(e.Lanes, func(int) Vec {
				defer e.Advance(from, width)
				return normalise(e, e.Load(from), share, probe)
			})
			for lane, row := range slices.Backward(e.Transpose(columns)) {
				s.Store(laneRow(e, data, offsets, lane), []Vec{row})
			}
		})
	}, tile, offsets, sum)
	e.StoreFirst(e.Ptr("Probe"), e.Reduce(e.Or, []Vec{probe}))
}

// eachWidth emits body for each width of tile, in vectors.
func eachWidth(e Emitter, body func(vectors int)) {
	width := e.Int("Width")
	for vectors := 1; vectors <= e.TileVectors; vectors++ {
		e.If(width.Is(vec.N(vectors*e.Lanes)), func() { body(vectors) }, nil)
	}
}

// tileHeight returns the most rows of a register tile. Narrow tiles need more, to have enough sums in flight.
func tileHeight(e Emitter, vectors int) int {
	if 8*vectors <= e.TileRows*e.TileVectors && e.TileRows*vectors < 12 {
		return 8
	}
	return e.TileRows
}

// eachTile cuts n rows into tiles of up to height, and emits body once for each height that occurs.
func eachTile(e Emitter, n Int, height int, body func(rows int)) {
	left := e.NewInt(n)
	if height == 6 {
		// A tile of two rows would wait on its own sums, so the last eight go as four and four.
		room := e.NewInt(left)
		stopAtEight := func() { e.If(left.Is(vec.N(8)), func() { e.SetInt(room, vec.N(0)) }, nil) }
		stopAtEight()
		e.Consume(room, height, func() {
			body(height)
			e.SetInt(left, e.SubInt(left, vec.N(height)))
			stopAtEight()
		})
		height = 4
	}
	for rows := height; rows >= 1; rows /= 2 {
		e.Consume(left, rows, func() { body(rows) })
	}
}

// tileProduct sets count rows of Out to finish(row of Out, column, product of Data and Tile).
// If finish is nil, the product's sums carry on from Out instead.
func tileProduct(e Emitter, count, depth string, transposed bool, finish func(out Ptr, column int, sum Vec) Vec) {
	eachWidth(e, func(vectors int) {
		out, data, stride, width := e.Ptr("Out"), e.Ptr("Data"), e.Int("Stride"), vectors*e.Lanes
		height := tileHeight(e, vectors)
		eachTile(e, e.Int(count), height, func(rows int) {
			if rows == height {
				fetchAhead(e, e.LoadInt(e.Ptr("Ahead").At(micro.AheadPace)))
			}
			place := func(r, c int) Ptr { return out.At(r*width + c*e.Lanes) }
			var tile [][]Vec
			if finish != nil {
				tile = newTile(e, rows, vectors)
			} else {
				tile = vec.Make(rows, func(r int) []Vec { return vec.Make(vectors, func(c int) Vec { return e.Load(place(r, c)) }) })
			}
			product{
				a: data, aStride: stride, aTransposed: transposed,
				b: e.Ptr("Tile"), bStride: vec.N(width), depth: e.Int(depth), rolled: 2*rows <= height,
			}.addTo(e, tile)
			for r, row := range tile {
				for c, sum := range row {
					if finish != nil {
						sum = finish(place(r, c), c, sum)
					}
					e.Store(place(r, c), sum)
				}
			}
			e.Advance(out, vec.N(rows*width))
			if transposed {
				e.Advance(data, vec.N(rows))
			} else {
				e.Move(data, data.Plus(stride, rows))
			}
		})
	})
}

func scores(e Emitter, transposed bool) {
	tileProduct(e, "Keys", "Dim", transposed, func(_ Ptr, _ int, sum Vec) Vec { return sum })
}

// values sums each block of keys from zero, and only then adds it to the total. Rounding errors
// then grow with the number of blocks, not of keys.
func values(e Emitter) {
	decay := e.Ptr("Decay")
	tileProduct(e, "Dim", "Keys", true, func(total Ptr, column int, sum Vec) Vec {
		return e.MulAdd(e.Load(total), e.Load(decay.At(column*e.Lanes)), sum)
	})
}

func weigh(e Emitter) {
	scores, width, keys := e.Ptr("Scores"), e.Int("Rows"), e.Int("Keys")
	maximum, sum, decay := e.Ptr("Max"), e.Ptr("Sum"), e.Ptr("Decay")
	eachColumn(e, width, func() {
		best := vec.Make(4, func(int) Vec { return e.Load(maximum) })
		downColumn(e, scores, width, keys, []int{4, 1}, func(at []Ptr) { e.Accumulate(e.Max, best, loadAll(e, at)) })
		newMax := vec.Fold(e.Max, best)
		exponents := exponentsBelow(e, newMax)
		e.Store(decay, keyWeight(e, exponents(e.Load(maximum)))[0])
		e.Store(maximum, newMax)

		// One sum, in the order of the keys: hidden keys at either end then change no bit.
		total := zeros(e, 1)
		downColumn(e, scores, width, keys, []int{4, 1}, func(at []Ptr) {
			weights := keyWeight(e, exponents(loadAll(e, at)...))
			for i, w := range weights {
				e.Store(at[i], w)
			}
			e.Accumulate(e.Add, total, weights)
		})
		e.Store(sum, e.MulAdd(e.Load(sum), e.Load(decay), total[0]))
	}, scores, maximum, sum, decay)
}

// keyWeight gives up at 2⁻⁶⁴, sooner than a softmax does, since these weights go on to multiply values.
// No product with a value of 2⁻⁶² or more is then a slow subnormal number.
func keyWeight(e Emitter, us []Vec) []Vec { return weightAbove(e, 64, us) }

// exponentsBelow returns the function that gives the weights of scores as powers of two.
func exponentsBelow(e Emitter, maximum Vec) func(scores ...Vec) []Vec {
	shift := subtrahend(e, maximum)
	return func(scores ...Vec) []Vec {
		return vec.MapWith(e.Mul, vec.MapWith(e.Sub, scores, shift), e.Const(math.Log2E))
	}
}

// adjustByKey replaces each score of a tile by f(score, j, the lane's values of the named arguments).
func adjustByKey(e Emitter, start Int, names [2]string, f func(score, j, a, b Vec) Vec) {
	scores, width, first, second := e.Ptr("Scores"), e.Int("Width"), e.Ptr(names[0]), e.Ptr(names[1])
	eachColumn(e, width, func() {
		j, a, b := e.Splat(start), e.Load(first), e.Load(second)
		downColumn(e, scores, width, e.Int("Keys"), []int{1}, func(at []Ptr) {
			e.Store(at[0], f(e.Load(at[0]), j, a, b))
			e.Set(j, e.Add(j, e.Const(1)))
		})
	}, scores, first, second)
}

func band(e Emitter) {
	adjustByKey(e, vec.N(0), [2]string{"First", "Last"}, func(score, j, first, last Vec) Vec {
		return e.Select(e.Less(j, first), e.NegInf(), e.Select(e.Less(last, j), e.NegInf(), score))
	})
}

func tileALiBi(e Emitter) {
	adjustByKey(e, e.Int("Start"), [2]string{"Slope", "Distance"}, func(score, j, slope, distance Vec) Vec {
		return alibi(e, score, slope, distance, j)
	})
}

// skew reads each lane from its own row: one higher than the lane before or, if reversed, one lower.
// Each bit of the lane's number chooses between two rows. Two bits are settled at a time, through Spare.
func skew(e Emitter, reversed bool) {
	scores, width, keys := e.Ptr("Scores"), e.Int("Width"), e.Int("Keys")
	relative, rowsPerColumn := e.Ptr("Relative"), e.Lanes
	if !reversed {
		e.Advance(relative, e.MulInt(e.SubInt(width, vec.N(e.Lanes)), width))
		rowsPerColumn = -e.Lanes
	}
	laneBits := bits.Len(uint(e.Lanes - 1))
	eachColumn(e, width, func() {
		from, stride, settled := e.Pointer(relative), width, 0
		if laneBits > 2 {
			pick, spare := lanePicker(e, 0, 2, reversed), e.Ptr("Spare")
			e.Repeat(e.AddInt(keys, vec.N(e.Lanes-4)), func() {
				e.Store(spare, pick(from, width))
				e.Advance(from, width)
				e.Advance(spare, vec.N(e.Lanes))
			})
			from, stride, settled = e.Ptr("Spare"), vec.N(e.Lanes), 2
		}
		pick := lanePicker(e, settled, laneBits, reversed)
		downColumn(e, scores, width, keys, []int{1}, func(at []Ptr) {
			e.Store(at[0], e.Add(e.Load(at[0]), pick(from, stride)))
			e.Advance(from, stride)
		})
		e.Move(relative, relative.Plus(width, rowsPerColumn))
	}, scores, relative)
}

// lanePicker returns a function that loads each lane from 2^b rows further down for each bit b,
// from low up to high, that is clear in the lane's number or, if reversed, set.
func lanePicker(e Emitter, low, high int, reversed bool) func(top Ptr, stride Int) Vec {
	const whole = 0x1p23 // from here up, a float's low bits are its integer's
	isClear := vec.Make(high-low, func(i int) vec.Mask {
		bit := e.And(e.Add(e.Iota(), e.Const(whole)), e.Const(float32(whole+int(1)<<(low+i))))
		return e.Equal(bit, e.Const(whole))
	})
	var pick func(top Ptr, stride Int, bit int) Vec
	pick = func(top Ptr, stride Int, bit int) Vec {
		if bit < low {
			return e.Load(top)
		}
		ifClear, ifSet := e.Pointer(top.Plus(stride, 1<<bit)), top
		if reversed {
			ifClear, ifSet = ifSet, ifClear
		}
		return e.Select(isClear[bit-low], pick(ifClear, stride, bit-1), pick(ifSet, stride, bit-1))
	}
	return func(top Ptr, stride Int) Vec { return pick(top, stride, high-1) }
}
