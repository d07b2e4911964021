package kernel

import (
	"unsafe"

	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

var roundingFamily = Family{"rounding", append(
	perFormat("RoundBlocks", func(e Emitter, l *micro.Layout) { roundBlocks(e, l, byLargest) }),
	Kernel{Slot: "RoundAffine", Body: func(e Emitter) { roundBlocks(e, &micro.Layouts[micro.INT8], byAffine) }},
)}

// The offsets of the fields of a micro.Rounded, and of the codes that follow it.
const (
	roundedScale = int(unsafe.Offsetof(micro.Rounded{}.Scale))
	roundedSums  = int(unsafe.Offsetof(micro.Rounded{}.Sums))
	roundedCodes = int(unsafe.Sizeof(micro.Rounded{}))
)

// tiniest is the least magnitude that a block is scaled by. Its 127th is still a normal number.
const tiniest = 0x1p-119

// largerMagnitude compares magnitudes by their bits, which puts NaN above all others.
func largerMagnitude(e Emitter) func(a, b Vec) Vec { return e.OnBits(e.Words().Max) }

// spanBytes returns the size of a span of rounded activations.
func spanBytes(e Emitter, l *micro.Layout) int { return e.RoundedBytes(l) * l.Span() / micro.SlabSize }

// shifter is so large that a sum with it has no bits left for a fraction.
const shifter = 0x1.8p23

// A rounding takes each span's largest magnitude. It returns the spans' scales, which are NaN where that
// is not finite, and what makes a span's codes.
type rounding func(e Emitter, tops []Vec) (scale func(span int) Vec, code func(span int, x Vec) Vec)

func byLargest(e Emitter, tops []Vec) (func(int) Vec, func(int, Vec) Vec) {
	tops = vec.MapWith(largerMagnitude(e), tops, e.Const(tiniest))
	inverses := vec.Map(tops, func(top Vec) Vec { return e.Div(e.Const(127), top) })
	return func(span int) Vec { return e.MulAdd(tops[span], e.Const(1.0/127), e.Sub(tops[span], tops[span])) },
		func(span int, x Vec) Vec {
			shift := e.Const(shifter)
			return e.SubBits(e.MulAdd(x, inverses[span], shift), shift)
		}
}

// byAffine divides, since a product with the inverse would settle some ties otherwise than ONNX.
func byAffine(e Emitter, tops []Vec) (func(int) Vec, func(int, Vec) Vec) {
	return func(span int) Vec { return e.Add(e.Float("Scale"), e.Sub(tops[span], tops[span])) },
		func(_ int, x Vec) Vec {
			shifted := e.Add(e.Add(e.Div(x, e.Float("Scale")), e.Const(shifter)), e.Float("ZeroPoint"))
			return e.SubBits(e.Min(e.Max(shifted, e.Const(shifter-128)), e.Const(shifter+127)), e.Const(shifter))
		}
}

func roundBlocks(e Emitter, l *micro.Layout, by rounding) {
	x, out := strided(e, "X", vec.F32), cursor{e.Ptr("Out").As(vec.Int8), func() Int { return vec.N(e.RoundedBytes(l)) }}
	perSlab, counts, round := micro.SlabSize/l.Span(), []int{1}, by.sideBySide
	if l.Floats() {
		round = roundToPairs
	} else if most := min(e.Registers*e.Lanes/2/micro.BlockSize, 4, perSlab); most > 1 { // fills half the registers at most
		counts = []int{most, 1}
	}
	eachRow(e, func() {
		from, slab := e.Pointer(x.Ptr), e.Pointer(out.Ptr)
		inPieces(e, e.Int("Spans"), perSlab, func(spans Int) {
			to := e.Pointer(slab)
			e.Chunks(spans, counts, func(count int) {
				round(e, l, from, vec.Make(count, func(i int) Ptr { return to.At(i * spanBytes(e, l)) }))
				e.Advance(from, vec.N(count*l.Span()))
				e.Advance(to, vec.N(count*spanBytes(e, l)))
			})
			e.Advance(slab, e.Int("SlabStep"))
		})
	}, x, out)
}

// brainFactor rounds to bfloat16. What lies below 2⁻⁵⁶ becomes zero, so that no sum of products of
// such factors is subnormal: VDPBF16PS would flush it, and other multiply-adds would not.
func brainFactor(e Emitter, x Vec) Vec {
	return e.Select(e.Less(e.Abs(x), e.Const(0x1p-56)), e.Zero(), e.And(roundToBrain(e, x), e.ConstBits(0xFFFF0000)))
}

func roundToPairs(e Emitter, l *micro.Layout, from Ptr, tos []Ptr) {
	to := tos[0].As(vec.F32)
	if e.PairProducts {
		to = to.As(vec.BF16)
	}
	e.Sweep(vec.N(l.Span()), 4, func(s Step) {
		s.Store(to, vec.Map(s.Load(from), func(x Vec) Vec { return brainFactor(e, x) }))
	})
}

// sideBySide takes a few spans through each step in turn, since one is a long chain of waits.
func (by rounding) sideBySide(e Emitter, l *micro.Layout, from Ptr, tos []Ptr) {
	w, larger, vectors, blocks := e.Words(), largerMagnitude(e), micro.BlockSize/e.Lanes, l.Span()/micro.BlockSize
	load := func(span, block int) []Vec {
		return vec.Make(vectors, func(i int) Vec { return e.Load(from.At(span*l.Span() + block*micro.BlockSize + i*e.Lanes)) })
	}
	tops := vec.Make(len(tos), func(span int) Vec {
		return vec.Fold(larger, vec.Make(blocks, func(b int) Vec { return vec.Fold(larger, vec.Map(load(span, b), e.Abs)) }))
	})
	scale, code := by(e, e.ReduceEach(larger, tops))
	for span, to := range tos {
		e.StoreFirst(to.At(roundedScale).As(vec.F32), scale(span))
	}

	parts := make([][]Vec, l.Parts()) // the sums of each part of each span, still spread over the lanes
	for span, to := range tos {
		sums := make([][]Vec, len(parts))
		for b := range blocks {
			codes := vec.Map(load(span, b), func(x Vec) Vec { return code(span, x) })
			storeCodes(e, l, to.At(roundedCodes+b*e.RoundedBlockBytes(l)), codes)
			for i := range sums {
				sums[i] = append(sums[i], vec.Fold(e.AddBits, codes[i*vectors/len(sums):][:vectors/len(sums)]))
			}
		}
		for i := range parts {
			parts[i] = append(parts[i], vec.Fold(e.AddBits, sums[i]))
		}
	}
	for i, spread := range parts {
		for span, sum := range vec.Map(e.ReduceEach(e.AddBits, spread), e.ToFloat) {
			if hasStart(e, l) {
				w.StoreFirst(tos[span].At(roundedSums).As(vec.Word).At(i), w.Truncate(e.Mul(sum, e.Float("MinusZero"))))
			} else if l.Offset {
				e.StoreFirst(tos[span].At(roundedSums).As(vec.F32).At(i), sum)
			}
		}
	}
}

// storeCodes stores a block's codes whole, or as two digits.
func storeCodes(e Emitter, l *micro.Layout, to Ptr, codes []Vec) {
	w := e.Words()
	for i, code := range codes {
		if !e.Splits(l) {
			w.Store(to.At(i*e.Lanes), w.Bits(code))
			continue
		}
		raised := w.Add(w.Bits(code), w.Const(8+16*8)) // so that neither digit is negative
		w.Store(to.At(i*e.Lanes), w.Sub(w.And(raised, w.Const(15)), w.Const(8)))
		w.Store(to.At(micro.BlockSize+i*e.Lanes), w.Sub(w.ShiftRight(raised, 4), w.Const(8)))
	}
}
