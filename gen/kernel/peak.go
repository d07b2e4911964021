package kernel

import (
	"slices"

	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

var peakFamily = Family{"peak", []Kernel{
	{Slot: "PeakMulAdd", Body: peakMulAdd},
	{Slot: "PeakRead", Body: peakRead},
	{Slot: "PeakMultiplyBytes", Body: peakMultiplyBytes},
}}

func peakMulAdd(e Emitter) {
	chains := micro.PeakRound
	if e.TileRows*e.TileVectors <= chains/2 { // a small tile means few registers
		chains /= 2
	}
	factor := e.Broadcast(e.Ptr("X"))
	sums := vec.Make(chains, func(i int) Vec { return e.Var(e.Const(float32(i + 1))) })
	e.Repeat(e.Int("Count"), func() {
		for i := range micro.PeakRound {
			if sum := sums[i%chains]; e.Lanes > 1 {
				e.Set(sum, e.MulAdd(factor, factor, sum))
			} else { // Go's compiler would compute equal products only once
				e.Set(sum, e.MulAdd(sum, factor, factor))
			}
		}
	})
	storeTotal(e, sums)
}

func peakMultiplyBytes(e Emitter) {
	w, x, vectors := e.Words(), e.Ptr("X").As(vec.Int8), min(e.Lanes, 2)
	codes := vec.Make(vectors, func(v int) vec.Words { return w.Load(x.As(vec.Word).At(v)) })
	p := vec.ByteProduct{Bits: 4, Quads: micro.BlockQuads, Codes: func(v, _ int) vec.Words { return codes[v] }}
	total, height := e.Var(e.Zero()), 3
	if e.DotProducts {
		height = min(e.Registers/5, micro.PeakByteRows/vectors)
	}
	e.Repeat(e.Int("Count"), func() {
		for first := 0; first < micro.PeakByteRows/vectors; first += height {
			p.Rows = vec.Make(height, func(r int) Ptr { return x.At((first + r) * micro.BlockSize) })
			sums := noSums(height, vectors)
			w.AddProducts(sums, p)
			for _, sum := range slices.Concat(sums...) {
				e.Set(total, e.Or(total, w.AsFloats(sum)))
			}
		}
	})
	e.StoreFirst(e.Ptr("Out"), total)
}

func peakRead(e Emitter) {
	const vectors = 2
	streams, bases := e.Rows(e.Ptr("X"), e.Int("Stride"), micro.PeakStreams)
	sums := zeros(e, vectors*len(streams))
	e.Consume(e.Int("Count"), vectors*e.Lanes, func() {
		for i, sum := range sums {
			e.Set(sum, e.Add(sum, e.Load(streams[i/vectors].At(i%vectors*e.Lanes))))
		}
		for _, base := range bases {
			e.Advance(base, vec.N(vectors*e.Lanes))
		}
	})
	storeTotal(e, sums)
}

func storeTotal(e Emitter, sums []Vec) {
	e.Accumulate(e.Add, sums[:1], sums[1:])
	e.StoreFirst(e.Ptr("Out"), sums[0])
}
