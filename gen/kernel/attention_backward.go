package kernel

import "github.com/heed/heed/gen/vec"

var tileGradientsFamily = Family{"tilegradients", []Kernel{
	{Slot: "FiniteRows", Body: finiteRows},
	{Slot: "LaneDots", Body: laneDots},
	{Slot: "Reweigh", Body: func(e Emitter) { reweigh(e, false) }},
	{Slot: "ReweighDropped", Body: func(e Emitter) { reweigh(e, true) }},
	{Slot: "SoftcapSlope", Body: softcapSlope},
	{Slot: "AddProduct", Body: func(e Emitter) { tileProduct(e, "Keys", "Dim", false, nil) }},
	{Slot: "Unskew", Body: func(e Emitter) { skew(e, true) }},
}}

func finiteRows(e Emitter) {
	packed, offsets, data := strided(e, "Packed", vec.F32), perRow(e, "Offsets"), e.Ptr("Data")
	eachRow(e, func() {
		row := laneRow(e, data, offsets.Ptr, 0)
		e.Sweep(e.Int("Cols"), 2, func(s Step) {
			scaled := vec.MapWith(e.Mul, s.Load(row), e.Float("Scale"))
			s.Parts = nil // the padding is written too
			s.Store(packed.Ptr, vec.Map(scaled, func(x Vec) Vec { return e.Select(e.Equal(e.Sub(x, x), e.Zero()), x, e.Zero()) }))
		})
	}, packed, offsets)
}

func laneDots(e Emitter) {
	out, tile, data, width := e.Ptr("Out"), e.Ptr("Tile"), e.Ptr("Data"), e.Int("Width")
	eachColumn(e, width, func() {
		sum, other := zeros(e, 1)[0], e.Pointer(data)
		downColumn(e, tile, width, e.Int("Dim"), []int{1}, func(at []Ptr) {
			e.Set(sum, e.MulAdd(e.Load(other), e.Load(at[0]), sum))
			e.Advance(other, width)
		})
		e.Store(out, sum)
	}, out, tile, data)
}

// weightsAgain is keyWeight below a log-sum-exp. The forward pass may have rounded a huge score
// otherwise, but no weight is above 1.
func weightsAgain(e Emitter, us []Vec) []Vec {
	return keyWeight(e, vec.Map(us, func(u Vec) Vec { return e.Min(e.Zero(), u) }))
}

func reweigh(e Emitter, dropped bool) {
	scores, gradients, width := e.Ptr("Scores"), e.Ptr("Gradients"), e.Int("Width")
	logs, means := e.Ptr("LogSumExp"), e.Ptr("Mean")
	pointers, atOnce := []Ptr{scores, gradients, logs, means}, e.Registers/8
	var counters, salts Ptr
	if dropped {
		counters, salts = streamArguments(e)
		pointers = append(pointers, counters, salts)
	}
	eachColumn(e, width, func() {
		mean := e.Load(means)
		exponents := exponentsBelow(e, e.Add(e.Load(logs), e.Sub(mean, mean)))
		var stream dropStream
		if dropped {
			stream = dropStream{e.Var(e.Load(counters)), e.Load(salts)}
		}
		gradient := e.Pointer(gradients)
		downColumn(e, scores, width, e.Int("Keys"), []int{atOnce, 1}, func(at []Ptr) {
			for i, weight := range weightsAgain(e, exponents(loadAll(e, at)...)) {
				g, kept := e.Load(gradient), weight
				if dropped {
					factor := stream.next(e, 1)
					g, kept = e.Mul(g, factor), e.Mul(weight, factor)
				}
				hidden := e.Equal(e.Load(at[i]), e.NegInf())
				e.Store(at[i], e.Select(hidden, e.Zero(), kept))
				e.Store(gradient, e.Select(hidden, e.Zero(), e.Mul(weight, e.Sub(g, mean))))
				e.Advance(gradient, width)
			}
		})
	}, pointers...)
}

func softcapSlope(e Emitter) {
	inverse := e.Div(e.Const(1), e.Float("Cap"))
	adjustBy(e, vec.F32, func(gradient, capped Vec) Vec {
		t := e.Mul(capped, inverse)
		return e.Select(e.Equal(gradient, e.Zero()), gradient, e.Mul(gradient, e.NegMulAdd(t, t, e.Const(1))))
	})
}
