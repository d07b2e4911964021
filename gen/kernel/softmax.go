package kernel

import (
	"math"

	"github.com/heed/heed/gen/vec"
)

var softmaxFamily = Family{"softmax", []Kernel{
	{Slot: "RowMax", Body: rowMax},
	{Slot: "RowExp", Body: func(e Emitter) { rowExp(e, true) }},
	{Slot: "RowExpSum", Body: func(e Emitter) { rowExp(e, false) }},
	{Slot: "ExpSumFrom", Body: expSumFrom},
	{Slot: "RowDivide", Body: rowDivide},
	{Slot: "RowShift", Body: rowShift},
	{Slot: "LogTotal", Body: logTotal},
}}

// maxOfRow returns, in every lane, the largest of start and of f applied to the n values at x.
func maxOfRow(e Emitter, x Ptr, n Int, start Vec, f func(Vec) Vec) Vec {
	best := vec.Make(4, func(int) Vec { return e.Var(start) })
	e.Sweep(n, len(best), func(s Step) {
		e.Accumulate(e.Max, best, s.Pad(vec.Map(s.Load(x), f), float32(math.Inf(-1))))
	})
	return e.Reduce(e.Max, best)
}

// sumOfWeights returns, in every lane, the sum of the weights of the n scores at x.
// It stores each weight at out, unless that is nil.
//
// A plain sum that held a row's peak would round away every small weight after it. So each lane
// adds four weights to a carry, moves that into its sum, and keeps what the sum could not take.
func sumOfWeights(e Emitter, out *Ptr, x Ptr, n Int, weigh func(xs []Vec) []Vec, fetch func(Step)) Vec {
	sums, carries := zeros(e, e.Group()), zeros(e, e.Group())
	atOnce := 4
	if e.Lanes == 8 { // AVX2 has too few registers
		atOnce = 2
	}
	e.SweepBy(n, 4*e.Group(), e.Group(), func(s Step) {
		fetch(s)
		for first, vectors := 0, s.Vectors; first < vectors; first += atOnce {
			s.Vectors = min(atOnce, vectors)
			weights := weigh(s.Load(x.At(first * e.Lanes)))
			if out != nil {
				s.Store(out.At(first*e.Lanes), weights)
			}
			e.Accumulate(e.Add, carries, s.Pad(weights, 0))
		}
		for i, sum := range sums {
			next := e.Add(sum, carries[i])
			e.Set(carries[i], e.Sub(carries[i], e.Sub(next, sum)))
			e.Set(sum, next)
		}
	})
	return e.Reduce(e.Add, vec.Zip(e.Add, sums, carries))
}

func rowMax(e Emitter) {
	x, maximum := strided(e, "X", vec.F32), perRow(e, "Max")
	sign, size := e.Sign(e.Float("Factor")), e.Abs(e.Float("Factor"))
	eachRow(e, func() {
		best := maxOfRow(e, x.Ptr, e.Int("Cols"), e.NegInf(), func(x Vec) Vec { return e.Xor(x, sign) })
		e.StoreFirst(maximum.Ptr, e.Max(e.Broadcast(maximum.Ptr), e.Mul(best, size)))
	}, x, maximum)
}

// belowMax returns the function x·Factor − Max for the row whose maximum is at p.
func belowMax(e Emitter, p Ptr) func(xs []Vec) []Vec {
	shift := e.Sub(e.Zero(), subtrahend(e, e.Broadcast(p)))
	return func(xs []Vec) []Vec {
		factor := e.Float("Factor")
		return vec.Map(xs, func(x Vec) Vec { return e.MulAdd(x, factor, shift) })
	}
}

func rowExp(e Emitter, store bool) {
	out, x := strided(e, "Out", vec.F32), strided(e, "X", vec.F32)
	maximum, sum := perRow(e, "Max"), perRow(e, "Sum")
	cursors, target := []cursor{x, maximum, sum}, (*Ptr)(nil)
	if store {
		cursors, target = append(cursors, out), &out.Ptr
	}
	eachRow(e, func() {
		below := belowMax(e, maximum.Ptr)
		// While this pass computes, it fetches the rows that the next search for a maximum will read.
		next := e.Pointer(x.Plus(e.MulInt(e.Int("Rows"), e.Int("XStride")), 1))
		fetch := func(s Step) {
			for at := 0; at+16 <= s.Vectors*e.Lanes; at += 16 {
				e.PrefetchFar(next.Plus(s.Start, 1).At(at))
			}
		}
		weigh := func(xs []Vec) []Vec { return weight(e, vec.MapWith(e.Mul, below(xs), e.Float("Scale"))) }
		e.StoreFirst(sum.Ptr, sumOfWeights(e, target, x.Ptr, e.Int("Cols"), weigh, fetch))
	}, cursors...)
}

func expSumFrom(e Emitter) {
	below := belowMax(e, e.Ptr("Max"))
	weigh := func(xs []Vec) []Vec {
		kept := vec.Map(xs, func(x Vec) Vec { return e.Select(e.Less(x, e.Float("Floor")), e.NegInf(), x) })
		return weight(e, vec.MapWith(e.Mul, below(kept), e.Float("Scale")))
	}
	e.StoreFirst(e.Ptr("Sum"), sumOfWeights(e, nil, e.Ptr("X"), e.Int("Cols"), weigh, func(Step) {}))
}

func rowDivide(e Emitter) {
	out, sum := strided(e, "Out", vec.F32), perRow(e, "Sum")
	eachRow(e, func() {
		share := reciprocal(e, e.Broadcast(sum.Ptr))
		e.Sweep(e.Int("Cols"), 4, func(s Step) { s.Store(out.Ptr, vec.MapWith(e.Mul, s.Load(out.Ptr), share)) })
	}, out, sum)
}

func rowShift(e Emitter) {
	out, x := strided(e, "Out", vec.F32), strided(e, "X", vec.F32)
	maximum, sum := perRow(e, "Max"), perRow(e, "Sum")
	eachRow(e, func() {
		below, scale := belowMax(e, maximum.Ptr), e.Float("Scale")
		minusLog := e.Sub(e.Zero(), logOfSum(e, e.Broadcast(sum.Ptr)))
		e.Sweep(e.Int("Cols"), 4, func(s Step) {
			s.Store(out.Ptr, vec.Map(below(s.Load(x.Ptr)), func(x Vec) Vec { return e.MulAdd(x, scale, minusLog) }))
		})
	}, out, x, maximum, sum)
}

func logTotal(e Emitter) {
	out, maximum, sum, scale := e.Ptr("Out"), e.Ptr("Max"), e.Ptr("Sum"), e.Float("Scale")
	e.Sweep(e.Int("Rows"), 1, func(s Step) {
		s.Store(out, vec.Zip(func(m, l Vec) Vec { return e.MulAdd(m, scale, logOfSum(e, l)) }, s.Load(maximum), s.Load(sum)))
	})
}
