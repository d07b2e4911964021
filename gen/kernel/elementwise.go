package kernel

import "github.com/heed/heed/gen/vec"

var (
	activateFamily   = Family{"activate", perActivation("Activate", activateRows)}
	gatedFamily      = Family{"gated", perActivation("Gated", gateRows)}
	arithmeticFamily = Family{"arithmetic", []Kernel{
		{Slot: "AddScaled", Body: addScaledRows},
		{Slot: "Scaled", Body: scaledRows},
		{Slot: "Sqrt", Body: func(e Emitter) { activateRows(e, activation{apply: squareRoot}) }},
		{Slot: "Erf", Body: func(e Emitter) { activateRows(e, activation{apply: erf}) }},
		{Slot: "Log", Body: func(e Emitter) { activateRows(e, activation{apply: logarithm}) }},
		{Slot: "GatedWithin", Body: gateRowsWithin},
		{Slot: "Clamp", Body: clampRows},
	}}
)

// perActivation returns a kernel's version for each activation.
func perActivation(slot string, body func(Emitter, activation)) []Kernel {
	return vec.Make(len(activations), func(i int) Kernel {
		return Kernel{Slot: slot, Storage: activations[i].name, Body: func(e Emitter) { body(e, activations[i]) }}
	})
}

// fillRows sets each step of each row of Out to its result.
func fillRows(e Emitter, result func(s Step) []Vec, inputs ...cursor) {
	// An activation holds up to five values for each vector in flight.
	unroll := map[int]int{16: 5, 8: 3, 4: 5, 1: 3}[e.Lanes]
	out := strided(e, "Out", vec.F32)
	eachRow(e, func() {
		e.Sweep(e.Int("Cols"), unroll, func(s Step) { s.Store(out.Ptr, result(s)) })
	}, append(inputs, out)...)
}

func activateRows(e Emitter, f activation) {
	x := strided(e, "X", vec.F32)
	fillRows(e, func(s Step) []Vec { return f.apply(e, s.Load(x.Ptr)) }, x)
}

func gateRows(e Emitter, f activation) {
	x, y := strided(e, "X", vec.F32), strided(e, "Y", vec.F32)
	fillRows(e, func(s Step) []Vec { return vec.Zip(e.Mul, f.apply(e, s.Load(x.Ptr)), s.Load(y.Ptr)) }, x, y)
}

func gateRowsWithin(e Emitter) {
	const gain = 1.702
	x, y := strided(e, "X", vec.F32), strided(e, "Y", vec.F32)
	cut := func(x Vec) Vec { return e.Min(e.Float("Alpha"), x) }
	fillRows(e, func(s Step) []Vec {
		gates := silu.apply(e, vec.Map(s.Load(x.Ptr), func(x Vec) Vec { return e.Mul(cut(x), e.Const(gain)) }))
		return vec.Zip(func(gate, y Vec) Vec {
			return e.Mul(gate, e.MulAdd(e.Max(e.Sub(e.Zero(), e.Float("Alpha")), cut(y)), e.Const(1/gain), e.Const(1/gain)))
		}, gates, s.Load(y.Ptr))
	}, x, y)
}

func addScaledRows(e Emitter) {
	x, y := strided(e, "X", vec.F32), strided(e, "Y", vec.F32)
	fillRows(e, func(s Step) []Vec {
		return vec.Zip(func(x, y Vec) Vec { return e.MulAdd(x, e.Float("Alpha"), y) }, s.Load(x.Ptr), s.Load(y.Ptr))
	}, x, y)
}

func scaledRows(e Emitter) {
	x := strided(e, "X", vec.F32)
	fillRows(e, func(s Step) []Vec { return vec.MapWith(e.Mul, s.Load(x.Ptr), e.Float("Alpha")) }, x)
}

// clampRows only compares and selects, so a NaN or a zero within the bounds keeps its bits.
func clampRows(e Emitter) {
	x := strided(e, "X", vec.F32)
	fillRows(e, func(s Step) []Vec {
		low, high := e.Float("Alpha"), e.Float("Beta")
		return vec.Map(s.Load(x.Ptr), func(x Vec) Vec { return e.Select(e.Less(high, x), high, e.Select(e.Less(x, low), low, x)) })
	}, x)
}
