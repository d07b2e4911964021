package kernel

import (
	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

var denseFamily = Family{"dense", append(perStorage("MultiplyPanels", multiplyPanels),
	Kernel{Slot: "CombineRows", Body: combineRows},
	Kernel{Slot: "CombineColumns", Body: combineColumns},
)}

// doublesFamily is the same kernels in float64.
var doublesFamily = Family{"doubles", []Kernel{
	{Slot: "MultiplyPanels64", Body: func(e Emitter) { multiplyPanels(e.InFloat64(), vec.F64) }},
	{Slot: "CombineRows64", Body: func(e Emitter) { combineRows(e.InFloat64()) }},
	{Slot: "CombineColumns64", Body: func(e Emitter) { combineColumns(e.InFloat64()) }},
	{Slot: "Transpose64", Body: func(e Emitter) { transpose(e.InFloat64(), vec.F64) }},
}}

const (
	panelWidth = micro.PanelWidth
	lineBytes  = 64
)

// panelOf returns the columns in a panel of e's numbers.
func panelOf(e Emitter) int { return lineBytes / e.Number.Size() }

// blender returns the function Alpha·sum + Beta·from, the last step of every product.
func blender(e Emitter) func(sum, from Vec) Vec {
	alpha, beta := e.Float("Alpha"), e.Float("Beta")
	return func(sum, from Vec) Vec { return e.MulAdd(sum, alpha, e.Mul(from, beta)) }
}

// storeTile blends a tile into Out, from the given column on.
func storeTile(e Emitter, tile [][]Vec, col Int) {
	out, from := e.Pointer(e.Ptr("Out").Plus(col, 1)), e.Pointer(e.Ptr("From").Plus(col, 1))
	blend := blender(e)
	for _, sums := range tile {
		for c, sum := range sums {
			e.Store(out.At(c*e.Lanes), blend(sum, e.Load(from.At(c*e.Lanes))))
		}
		e.Advance(out, e.Int("OutStride"))
		e.Advance(from, e.Int("FromStride"))
	}
}

// multiplyPanels gives a tile of few rows several panels at once: that keeps enough sums in flight,
// and reads memory in several streams.
func multiplyPanels(e Emitter, storage vec.Elem) {
	const mostPanels = 4
	e.Switch(e.Int("Rows"), e.TileRows, func(rows int) {
		widths := []int{panelOf(e)}
		for panels := mostPanels; panels > 1 && len(widths) == 1; panels /= 2 {
			if rows*panels*panelOf(e) <= e.TileRows*e.TileWidth() {
				widths = []int{panels * panelOf(e), panelOf(e)}
			}
		}
		b, col := e.Ptr("B").As(storage), e.NewInt(vec.N(0))
		e.Chunks(e.Int("Cols"), widths, func(width int) {
			multiplyStrip(e, rows, width, b, col, width < widths[0])
			e.Move(b, b.Plus(e.Int("BStride"), width/panelOf(e)))
		})
	})
}

// multiplyStrip computes width columns from the panels at b, and moves col past them.
// Only portable code has a tile narrower than a panel, and so needs several.
func multiplyStrip(e Emitter, rows, width int, b Ptr, col Int, leftover bool) {
	tileWidth := width
	if e.TileWidth() < panelOf(e) {
		tileWidth = e.TileWidth()
	}
	multiply := func(b Ptr) {
		p := product{
			a: e.Ptr("A"), aStride: e.Int("AStride"), depth: e.Int("Depth"), rolled: leftover,
			b: b, bStride: vec.N(panelOf(e)), panels: width / panelOf(e), panelStride: e.Int("BStride"),
		}
		if !leftover {
			p.loadB = loadAhead(e)
		}
		if e.Number == vec.F32 && e.Lanes > 1 { // only packed weights come from far away, and plain Go cannot prefetch
			p.eachRound = prefetchPanels(e, p)
		}
		prefetchTile(e, rows, tileWidth, col)
		tile := newTile(e, rows, tileWidth/e.Lanes)
		p.addTo(e, tile)
		storeTile(e, tile, col)
		e.SetInt(col, e.AddInt(col, vec.N(tileWidth)))
	}
	if tileWidth == width {
		multiply(b)
		return
	}
	part := e.Pointer(b)
	e.Repeat(vec.N(width/tileWidth), func() {
		multiply(part)
		e.Advance(part, vec.N(tileWidth))
	})
}

// prefetchTile asks for a tile of Out, which then arrives while its sums are made.
func prefetchTile(e Emitter, rows, width int, col Int) {
	out := e.Pointer(e.Ptr("Out").Plus(col, 1))
	e.Repeat(vec.N(rows), func() {
		for c := 0; c < width; c += panelOf(e) {
			e.Prefetch(out.At(c + panelOf(e) - 1))
		}
		e.Advance(out, e.Int("OutStride"))
	})
}

// prefetchPanels returns what fetches, from far further on, the lines that a round of p steps over.
// It asks for no others: on Skylake, asking again for lines that are on their way slows the product.
func prefetchPanels(e Emitter, p product) func(steps int) {
	panels, bases := e.Rows(p.b.Plus(e.Int("Ahead"), 1), p.panelStride, p.panels)
	return func(steps int) {
		if steps != micro.AheadRound {
			return
		}
		step := e.Int("AheadStep")
		e.If(step.AtLeast(vec.N(1)), func() {
			prefetchLines(e, panels, 0, step)
			for _, base := range bases {
				e.Advance(base, step)
			}
		}, nil)
	}
}

// prefetchLines asks for each panel's line at offset, and for the later ones of a round that start before end.
func prefetchLines(e Emitter, panels []Ptr, offset int, end Int) {
	for _, panel := range panels {
		e.PrefetchFar(panel.At(offset))
	}
	if next := offset + lineBytes/panels[0].Elem.Size(); next < micro.AheadRound*panelWidth {
		e.If(end.AtLeast(vec.N(next+1)), func() { prefetchLines(e, panels, next, end) }, nil)
	}
}

// loadAhead loads from a panel, and fetches each of its lines a little before it is needed.
func loadAhead(e Emitter) func(k, c int, at Ptr) Vec {
	const rowsAhead = 8
	return func(_, _ int, at Ptr) Vec {
		if at.Offset*at.Elem.Size()%lineBytes == 0 {
			e.Prefetch(at.At(rowsAhead * panelOf(e)))
		}
		return e.Load(at)
	}
}
