package kernel

import (
	"slices"

	"github.com/heed/heed/gen/vec"
)

var packingFamily = Family{"packing", slices.Concat(
	perStorage("Transpose", transpose),
	perStorage("FlipSquares", flipSquares),
	perStorage("FindSubnormal", findSubnormal),
	[]Kernel{{Slot: "PackPanels", Body: packPanels}},
	perStorage("UnpackColumn", unpackColumn),
)}

// transpose goes square by square along the rows of X.
func transpose(e Emitter, storage vec.Elem) {
	out, x, rows := e.Ptr("Out").As(storage), e.Ptr("X").As(storage), e.Int("Rows")
	lanes := vec.N(e.Lanes)
	e.While(rows.AtLeast(vec.N(1)), func() {
		to, from, cols := e.Pointer(out), e.Pointer(x), e.Int("Cols")
		e.If(rows.AtLeast(lanes), func() {
			e.Consume(cols, e.Lanes, func() { transposeSquare(e, to, from) })
		}, nil)
		e.While(cols.AtLeast(vec.N(1)), func() {
			transposeEdge(e, to, from, rows, cols)
			e.SetInt(cols, e.SubInt(cols, lanes))
		})
		e.Advance(out, lanes)
		e.Move(x, x.Plus(e.Int("XStride"), e.Lanes))
		e.SetInt(rows, e.SubInt(rows, lanes))
	})
}

// transposeSquare transposes Lanes × Lanes elements, and moves both pointers to the next square.
func transposeSquare(e Emitter, to, from Ptr) {
	const bytesAhead = 1024 // the next block of a product's depth
	row, xStride, outStride := e.Pointer(from), e.Int("XStride"), e.Int("OutStride")
	square := vec.Make(e.Lanes, func(int) Vec {
		defer e.Advance(row, xStride)
		e.PrefetchFar(row.At(bytesAhead / row.Elem.Size()))
		return e.Load(row)
	})
	for _, column := range e.Transpose(square) {
		e.Store(to, column)
		e.Advance(to, outStride)
	}
	e.Advance(from, vec.N(e.Lanes))
}

// transposeEdge is transposeSquare for a square of which only rows × cols elements exist.
func transposeEdge(e Emitter, to, from Ptr, rows, cols Int) {
	row, across := e.Pointer(from), e.Part(cols)
	square := vec.Make(e.Lanes, func(r int) Vec {
		x := e.Var(e.Zero())
		e.If(rows.AtLeast(vec.N(r+1)), func() {
			e.Set(x, e.LoadPart(row, across))
			e.Advance(row, e.Int("XStride"))
		}, nil)
		return x
	})
	columns, down := e.Transpose(square), e.Part(rows)
	for c, column := range columns {
		e.If(cols.AtLeast(vec.N(c+1)), func() {
			e.StorePart(to, column, down)
			e.Advance(to, e.Int("OutStride"))
		}, nil)
	}
	e.Advance(from, vec.N(e.Lanes))
}

func flipSquares(e Emitter, storage vec.Elem) {
	const size = panelWidth * panelWidth
	out, x := strided(e, "Out", storage), cursor{e.Ptr("X").As(storage), func() Int { return vec.N(size) }}
	eachRow(e, func() {
		next := e.Pointer(x.Plus(e.Int("XStride"), 1))
		for i := 0; i < size; i += lineBytes / storage.Size() {
			e.Prefetch(next.At(i))
		}
		to, from := e.Pointer(out.Ptr), e.Pointer(x.Ptr)
		e.Repeat(vec.N(panelWidth/e.Lanes), func() {
			for c := 0; c < panelWidth; c += e.Lanes {
				square := vec.Make(e.Lanes, func(r int) Vec { return e.Load(from.At(r*panelWidth + c)) })
				for i, column := range e.Transpose(square) {
					e.Store(to.At((c+i)*panelWidth), column)
				}
			}
			e.Advance(to, vec.N(e.Lanes))
			e.Advance(from, vec.N(e.Lanes*panelWidth))
		})
	}, out, x)
}

// findSubnormal does no arithmetic on such numbers, which would be slow.
func findSubnormal(e Emitter, storage vec.Elem) {
	x, found := strided(e, "X", storage), zeros(e, 2)
	eachRow(e, func() {
		e.Sweep(e.Int("Cols"), 4, func(s Step) {
			e.Accumulate(e.Or, found, vec.Map(vec.Map(s.Load(x.Ptr), e.Abs), func(size Vec) Vec {
				return e.Select(e.Less(size, e.Const(0x1p-126)), size, e.Zero())
			}))
		})
	}, x)
	e.StoreFirst(e.Ptr("Out"), e.Reduce(e.Or, found))
}

func packPanels(e Emitter) {
	const rowsAhead = 8 // the rows are too short for the processor to see a stream in them
	out, x := spaced(e, "Out", panelWidth), strided(e, "X", vec.F32)
	ahead, panelStride := e.MulInt(x.step(), vec.N(rowsAhead)), e.Int("OutStride")
	eachRow(e, func() {
		to, from, left := e.Pointer(out.Ptr), e.Pointer(x.Ptr), e.Int("Cols")
		e.Consume(left, panelWidth, func() {
			e.Prefetch(from.Plus(ahead, 1))
			for c := 0; c < panelWidth; c += e.Lanes {
				e.Store(to.At(c), e.Load(from.At(c)))
			}
			e.Advance(to, panelStride)
			e.Advance(from, vec.N(panelWidth))
		})
		e.If(left.AtLeast(vec.N(1)), func() {
			for c := 0; c < panelWidth; c += e.Lanes {
				e.Store(to.At(c), e.LoadPart(from.At(c), e.Part(e.SubInt(left, vec.N(c)))))
			}
		}, nil)
	}, out, x)
}

// unpackColumn loads vectors that start at the wanted elements, and keeps the first lane of each.
func unpackColumn(e Emitter, storage vec.Elem) {
	out, x := e.Ptr("Out"), e.Ptr("X").As(storage)
	e.Sweep(e.Int("Cols"), 1, func(s Step) {
		square := vec.Make(e.Lanes, func(k int) Vec { return e.Load(x.At(k * panelWidth)) })
		s.Store(out, e.Transpose(square)[:1])
		e.Advance(x, vec.N(e.Lanes*panelWidth))
	})
}
