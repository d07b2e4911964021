package kernel

import (
	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

// A squareTile is a [blockTile] for matrix products, where a vector holds a square of two rows by two
// columns. Unpacking has put the weights in that order, and the tile copies its rows so to Spare.
type squareTile struct {
	*micro.Layout
	vec.MatrixOps
	height int
}

const (
	squareRows = 4
	squareCols = 8
	octets     = micro.BlockSize / 8
)

func multiplySquares(e Emitter, l *micro.Layout) {
	eachHeight(e, l, e.Ptr("X").As(vec.Int8), squareRows, func(x, sums Ptr, height int) {
		t := squareTile{l, e.ISA.(vec.MatrixOps), height}
		prefetchLater(e, height)
		t.pairRows(e, x)
		eachColumns(e, l, squareCols, sums, func(weights, sums Ptr) { t.addSlab(e, weights, sums) })
	})
}

func (t squareTile) pairs() int { return (t.height + 1) / 2 }

// rowsOf returns the rows of a pair. An odd one out stands for both.
func (t squareTile) rowsOf(pair int) (first, second int) { return 2 * pair, min(2*pair+1, t.height-1) }

// item returns a pair's vector with an index, in the copy of the rows.
func (t squareTile) item(e Emitter, p Ptr, index, pair int) Ptr {
	return p.At((index*t.pairs() + pair) * e.Lanes)
}

// headers returns the vectors that precede a span's codes in that copy: its scale, and any sums.
func (t squareTile) headers() int { return 1 + t.Numbers() - t.Parts() }

func (t squareTile) pairRows(e Emitter, x Ptr) {
	w, to := e.Words(), e.Ptr("Spare").As(vec.Word)
	x = e.Pointer(x)
	load := func(row, index int) vec.Words {
		return w.Load(x.At(row * e.RoundedBytes(t.Layout)).As(vec.Word).At(index * e.Lanes))
	}
	eachSpan(e, t.Layout, e.Int("Blocks"), func(blocks Int) {
		for pair := range t.pairs() {
			first, second := t.rowsOf(pair)
			a, b := load(first, 0), load(second, 0)
			a, aRest := t.Zip(a, a, 1)
			b, bRest := t.Zip(b, b, 1)
			scale, firstSum := t.Zip(a, b, 2)
			secondSum, _ := t.Zip(aRest, bRest, 2)
			for i, header := range []vec.Words{scale, firstSum, secondSum}[:t.headers()] {
				w.Store(t.item(e, to, i, pair), header)
			}
		}
		e.Advance(x, vec.N(roundedCodes))
		e.Move(to, t.item(e, to, t.headers(), 0))
		repeat(e, blocks, func() {
			for i := range t.pairs() * octets / 2 {
				pair, index := i%t.pairs(), i/t.pairs()
				first, second := t.rowsOf(pair)
				low, high := t.Zip(load(first, index), load(second, index), 2)
				w.Store(t.item(e, to, 2*index, pair), low)
				w.Store(t.item(e, to, 2*index+1, pair), high)
			}
			e.Advance(x, vec.N(micro.BlockSize))
			e.Move(to, t.item(e, to, octets, 0))
		})
	})
}

func (t squareTile) addSlab(e Emitter, weights, sums Ptr) {
	w, x := e.Words(), e.Ptr("Spare").As(vec.Word)
	weights = e.Pointer(weights)
	sumsAt := func(row, square int) Ptr { return sums.As(vec.Word).At(row*micro.StripWidth + square/2*e.Lanes) }
	held := vec.Make(t.pairs(), func(pair int) (squares []Vec) {
		first, second := t.rowsOf(pair)
		for square := 0; square < squareCols/2; square += 2 {
			low, high := t.Zip(w.Load(sumsAt(first, square)), w.Load(sumsAt(second, square)), 2)
			squares = append(squares, w.AsFloats(low), w.AsFloats(high))
		}
		return squares
	})
	eachSpan(e, t.Layout, e.Int("Blocks"), func(blocks Int) { t.addSpan(e, held, x, weights, blocks) })
	for pair, squares := range held {
		first, second := t.rowsOf(pair)
		for square := 0; square < len(squares); square += 2 {
			upper, lower := t.Zip(w.Bits(squares[square]), w.Bits(squares[square+1]), 2)
			w.Store(sumsAt(second, square), lower)
			w.Store(sumsAt(first, square), upper)
		}
	}
}

// addSpan adds a span's term to the sums, and moves x and the weights past it.
func (t squareTile) addSpan(e Emitter, sums [][]Vec, x, weights Ptr, blocks Int) {
	w, headers, numbers := e.Words(), x, weights
	if t.Long {
		headers, numbers = e.Pointer(x), e.Pointer(weights)
	}
	ofSquare := func(p Ptr, index, square int) Ptr { return p.At((2*index+square%2)*panelWidth + square/2*e.Lanes) }
	advance := func(items, vectors int) {
		e.Advance(weights, vec.N(2*items*panelWidth))
		e.Move(x, t.item(e, x, vectors, 0))
	}
	terms := vec.Make(len(sums), func(int) []Vec { return make([]Vec, squareCols/2) })
	for part := range t.Parts() {
		products := vec.Make(len(sums), func(int) []Vec { return zeros(e, squareCols/2) })
		repeat(e, blocks, func() {
			for octet := part * octets / t.Parts(); octet < (part+1)*octets/t.Parts(); octet++ {
				xs := vec.Make(len(sums), func(pair int) vec.Words { return w.Load(t.item(e, x, t.headers()+octet, pair)) })
				for square := range squareCols / 2 {
					codes := w.Load(ofSquare(weights, t.Numbers()+octet, square))
					for pair, row := range products {
						e.Set(row[square], w.AsFloats(t.MulAddBytes(xs[pair], codes, w.Bits(row[square]))))
					}
				}
			}
			if part == 0 {
				prefetchNext(e)
			}
			if t.Long {
				advance(octets, octets)
			}
		})
		header := func(index int) []Vec {
			return vec.Make(len(sums), func(pair int) Vec { return e.Load(t.item(e, headers, index, pair).As(vec.F32)) })
		}
		rowScales, rowSums := header(0), header(1+part) // unread ones are dropped
		for square := range squareCols / 2 {
			number := func(index int) Vec { return e.Load(ofSquare(numbers, index, square).As(vec.F32)) }
			scale, offset := number(part), number(t.Parts()+part)
			for pair, row := range terms {
				if t.Offset {
					row[square] = plusProduct(e, row[square], offset, rowSums[pair])
				}
				if row[square] = plusProduct(e, row[square], e.ToFloat(products[pair][square]), scale); part == t.Parts()-1 {
					e.Set(sums[pair][square], e.MulAdd(rowScales[pair], row[square], sums[pair][square]))
				}
			}
		}
	}
	if t.Long {
		advance(t.Numbers(), t.headers())
	} else {
		advance(t.Numbers()+octets, t.headers()+octets)
	}
}
