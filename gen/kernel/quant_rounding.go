package kernel

import (
	"slices"

	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

var roundingFamily = Family{"rounding", slices.Concat(
	[]Kernel{{Slot: "RoundBlocks", Body: roundBlocks}},
	perFormat("QuantizePanel", micro.FormatsFromFloats, quantizePanel),
	perStorage("LargestMagnitude", largestMagnitude),
)}

// tiniest is the least magnitude that a block is scaled by. Its 127th is still a normal number.
const tiniest = 0x1p-119

// largerMagnitude compares magnitudes by their bits, which puts NaN above all others.
func largerMagnitude(e Emitter) func(a, b Vec) Vec { return e.OnBits(e.Words().Max) }

func roundBlocks(e Emitter) {
	x, out := strided(e, "X", vec.F32), cursor{e.Ptr("Out").As(vec.Int8), func() Int { return e.Int("Bytes") }}
	counts := []int{1}
	if most := min(e.Registers*e.Lanes/2/micro.BlockSize, 4); most > 1 { // fills half the registers at most
		counts = []int{most, 1}
	}
	step := e.MulInt(e.Int("Rows"), out.step())
	eachRow(e, func() {
		from, to := e.Pointer(x.Ptr), e.Pointer(out.Ptr)
		e.Chunks(e.Int("Blocks"), counts, func(count int) {
			roundSideBySide(e, from, vec.Make(count, func(int) Ptr {
				defer e.Advance(to, step)
				return e.Pointer(to)
			}))
			e.Advance(from, vec.N(count*micro.BlockSize))
		})
	}, x, out)
}

// roundSideBySide takes a few blocks through each step in turn, since one is a long chain of waits.
func roundSideBySide(e Emitter, from Ptr, tos []Ptr) {
	w, larger, vectors := e.Words(), largerMagnitude(e), micro.BlockSize/e.Lanes
	load := func(b int) []Vec {
		return vec.Make(vectors, func(i int) Vec { return e.Load(from.At(b*micro.BlockSize + i*e.Lanes)) })
	}
	tops := vec.Make(len(tos), func(b int) Vec { return vec.Fold(larger, vec.Map(load(b), e.Abs)) })
	tops = vec.MapWith(larger, e.ReduceEach(larger, tops), e.Const(tiniest))
	inverses := vec.Map(tops, func(top Vec) Vec { return e.Div(e.Const(127), top) })
	for b, top := range tops {
		nanIfInfinite := e.Sub(top, top)
		e.StoreFirst(tos[b].At(roundedScale).As(vec.F32), e.MulAdd(top, e.Const(1.0/127), nanIfInfinite))
	}

	var lower, upper []Vec // the sums of each half, still spread over the lanes
	for b, to := range tos {
		shifter := e.Const(0x1.8p23) // a sum this large has no bits left for a fraction
		codes := vec.Map(load(b), func(x Vec) Vec { return e.SubBits(e.MulAdd(x, inverses[b], shifter), shifter) })
		storeCodes(e, to.At(roundedCodes), codes)
		lower, upper = append(lower, vec.Fold(e.AddBits, codes[:vectors/2])), append(upper, vec.Fold(e.AddBits, codes[vectors/2:]))
	}
	// start completes the sums, and stores that start for each.
	start := func(i int, spread []Vec) []Vec {
		sums := vec.Map(e.ReduceEach(e.AddBits, spread), e.ToFloat)
		for b, sum := range sums {
			w.StoreFirst(tos[b].At(roundedStarts).As(vec.Word).At(i), w.Truncate(e.Mul(sum, e.Float("MinusZero"))))
		}
		return sums
	}
	e.If(e.Int("Halves").Is(vec.N(0)), func() {
		for b, sum := range start(0, vec.Zip(e.AddBits, lower, upper)) {
			e.StoreFirst(tos[b].At(roundedSum).As(vec.F32), sum)
		}
	}, func() {
		start(0, lower)
		start(1, upper)
	})
}

// storeCodes stores a block's codes whole, or as two digits where there is room for them.
func storeCodes(e Emitter, to Ptr, codes []Vec) {
	w := e.Words()
	whole := func() {
		for i, code := range codes {
			w.Store(to.At(i*e.Lanes), w.Bits(code))
		}
	}
	if !e.SplitsBytes {
		whole()
		return
	}
	e.If(e.Int("Bytes").Is(vec.N(roundedCodes+micro.BlockSize)), whole, func() {
		for i, code := range codes {
			raised := w.Add(w.Bits(code), w.Const(8+16*8)) // so that neither digit is negative
			w.Store(to.At(i*e.Lanes), w.Sub(w.And(raised, w.Const(15)), w.Const(8)))
			w.Store(to.At(micro.BlockSize+i*e.Lanes), w.Sub(w.ShiftRight(raised, 4), w.Const(8)))
		}
	})
}

// quantizePanel has a row of weights in each lane, so nothing crosses lanes.
func quantizePanel(e Emitter, l *micro.Layout) {
	w, out, x := e.Words(), e.Ptr("Out").As(vec.Byte), e.Ptr("X")
	e.Repeat(e.Int("Blocks"), func() {
		acrossPanel(e, e.Lanes, func(column Int) {
			from := e.Pointer(x.Plus(column, 1))
			weight := func(k int) Vec { return e.Load(from.At(k * panelWidth)) }
			extreme := e.Zero() // the first weight of the largest magnitude
			for k := range micro.BlockSize {
				y := weight(k)
				extreme = e.Select(e.Less(e.Abs(extreme), e.Abs(y)), y, extreme)
			}
			scale, code := quantizer(e, l, extreme)
			to := blockColumns{out, out.At(l.HeaderBytes())}.lanes(e, column, 0)
			e.Store(to.halves, scale)

			inverse := e.Select(e.Less(e.Abs(scale), e.Const(tiniest)), e.Zero(), e.Div(e.Const(1), scale))
			words := vec.Make(l.Bits, func(int) vec.Words { return w.Const(0) })
			for k := range micro.BlockSize {
				f := l.Fields(k / 4)[0]
				words[f.Word] = w.Or(words[f.Word], shift(w, code(e.Mul(weight(k), inverse)), k%4*8+f.From))
			}
			for i, word := range words {
				w.Store(to.words.At(i*panelWidth), word)
			}
		})
		e.Advance(out, vec.N(l.GroupBytes()))
		e.Advance(x, vec.N(micro.BlockSize*panelWidth))
	})
}

// quantizer returns a block's scale, and what makes the code of a weight that is divided by it.
func quantizer(e Emitter, l *micro.Layout, extreme Vec) (scale Vec, code func(y Vec) vec.Words) {
	w, zero := e.Words(), float32(l.Zero)
	if l.Bits < 8 { // the extreme gets code 0, and its opposite is cut to fit
		return e.Div(extreme, e.Const(-zero)), func(y Vec) vec.Words {
			return w.Truncate(e.Min(e.Add(y, e.Const(zero+0.5)), e.Const(2*zero-1)))
		}
	}
	const nearlyHalf = 0.5 - 0x1p-25 // rounds ties away from zero, and nothing just below a tie
	return e.Div(e.Abs(extreme), e.Const(zero-1)), func(y Vec) vec.Words {
		return w.Add(w.Truncate(e.Add(y, e.Or(e.Sign(y), e.Const(nearlyHalf)))), w.Const(uint32(l.Zero)))
	}
}

func largestMagnitude(e Emitter, storage vec.Elem) {
	x, tops, larger := e.Ptr("X").As(storage), zeros(e, 2), largerMagnitude(e)
	e.Sweep(e.Int("Cols"), 4, func(s Step) { e.Accumulate(larger, tops, vec.Map(s.Load(x), e.Abs)) })
	e.StoreFirst(e.Ptr("Out"), e.Reduce(larger, tops))
}
