package kernel

import (
	"slices"

	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

var quantizingFamily = Family{"quantizing", slices.Concat(
	slices.DeleteFunc(perFormat("QuantizePanel", quantizePanel), func(k Kernel) bool {
		return slices.ContainsFunc(micro.Layouts[:], func(l micro.Layout) bool { return l.Name == k.Storage && !l.FromFloats })
	}),
	[]Kernel{{Slot: "ScaleCodes", Body: scaleCodes}},
	perStorage("LargestMagnitude", largestMagnitude),
)}

// quantizePanel has a row of weights in each lane, so nothing crosses lanes.
func quantizePanel(e Emitter, l *micro.Layout) {
	out, x := e.Ptr("Out").As(vec.Byte), e.Ptr("X")
	inPieces(e, e.Int("Blocks"), l.Blocks, func(blocks Int) {
		acrossPanel(e, e.Lanes, func(column Int) {
			from, to := e.Pointer(x.Plus(column, 1)), blockColumns{out, out.At(l.HeaderBytes())}.lanes(e, column)
			to.words = e.Pointer(to.words)
			if l.Floats() {
				pairWeights(e, to.words, from, blocks)
			} else {
				quantizeGroup(e, l, to, from, blocks)
			}
		})
		e.Advance(out, vec.N(l.GroupBytes()))
		e.Advance(x, vec.N(l.GroupSize()*panelWidth))
	})
}

func pairWeights(e Emitter, to, from Ptr, blocks Int) {
	e.Repeat(e.MulInt(blocks, vec.N(micro.BlockSize/2)), func() {
		first, second := brainFactor(e, e.Load(from)), brainFactor(e, e.Load(from.At(panelWidth)))
		e.Store(to.As(vec.F32), e.Or(e.ShiftRight(first, 16), second))
		e.Advance(from, vec.N(2*panelWidth))
		e.Advance(to, vec.N(panelWidth))
	})
}

func quantizeGroup(e Emitter, l *micro.Layout, to lanesOf, from Ptr, blocks Int) {
	w, extreme, next := e.Words(), e.Zero(), e.Pointer(from) // the first weight of the largest magnitude
	e.Repeat(blocks, func() {
		for k := range micro.BlockSize {
			y := e.Load(next.At(k * panelWidth))
			e.Set(extreme, e.Select(e.Less(e.Abs(extreme), e.Abs(y)), y, extreme))
		}
		e.Advance(next, vec.N(micro.BlockSize*panelWidth))
	})
	scale, code := quantizer(e, l, extreme)
	negligible := e.Less(e.Abs(scale), e.Const(tiniest))
	if l.Long {
		e.Store(to.words.At(-panelWidth).As(vec.F32), e.Select(negligible, e.Zero(), scale))
	} else {
		e.Store(to.halves, scale)
	}

	inverse := e.Select(negligible, e.Zero(), e.Div(e.Const(1), scale))
	e.Repeat(blocks, func() {
		words := vec.Make(l.Bits, func(int) vec.Words { return w.Const(0) })
		for k := range micro.BlockSize {
			f := l.Fields(k / 4)[0]
			words[f.Word] = w.Or(words[f.Word], shift(w, code(e.Mul(e.Load(from.At(k*panelWidth)), inverse)), k%4*8+f.From))
		}
		for i, word := range words {
			w.Store(to.words.At(i*panelWidth), word)
		}
		e.Advance(from, vec.N(micro.BlockSize*panelWidth))
		e.Advance(to.words, vec.N(l.Bits*panelWidth))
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

func scaleCodes(e Emitter) {
	w, signs := e.Words(), e.Var(e.Zero())
	e.If(e.Int("Signed").Is(vec.N(1)), func() { e.Set(signs, e.ConstBits(0x80808080)) }, nil)
	acrossPanel(e, e.Lanes, func(column Int) {
		at := func(name string) Ptr { return e.Pointer(e.Ptr(name).Plus(column, 1)) }
		out, codes, scale, offset := at("Out"), at("Codes"), e.Load(at("Scales")), e.Load(at("Offsets"))
		e.Repeat(e.Int("Quads"), func() {
			quad := w.Xor(w.Load(codes), w.Bits(signs))
			for i := range 4 {
				code := e.Sub(w.Floats(w.And(shift(w, quad, -8*i), w.Const(255))), e.Float("Zero"))
				e.Store(out.At(i*panelWidth), e.MulAdd(code, scale, offset))
			}
			e.Advance(out, vec.N(4*panelWidth))
			e.Advance(codes, vec.N(panelWidth))
		})
	})
}

func largestMagnitude(e Emitter, storage vec.Elem) {
	x, tops, larger := e.Ptr("X").As(storage), zeros(e, 2), largerMagnitude(e)
	e.Sweep(e.Int("Cols"), 4, func(s Step) { e.Accumulate(larger, tops, vec.Map(s.Load(x), e.Abs)) })
	e.StoreFirst(e.Ptr("Out"), e.Reduce(larger, tops))
}
