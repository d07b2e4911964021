package kernel

import (
	"github.com/heed/heed/gen/vec"
)

var recurrenceFamily = Family{"recurrence", []Kernel{
	{Slot: "DeltaRule", Body: deltaRule},
	{Slot: "ConvolveRows", Body: convolveRows},
}}

// deltaRule has the state's columns in the lanes, so nothing crosses lanes. The pass that updates the
// state for one token also reads it for the next one's key.
func deltaRule(e Emitter) {
	e.Sweep(e.Int("Cols"), e.Registers/8, func(s Step) {
		token, recalled := e.NewInt(vec.N(0)), zeros(e, s.Vectors)
		of := func(name string) Ptr { return e.Pointer(e.Ptr(name).Plus(e.MulInt(token, e.Int(name+"Stride")), 1)) }
		// eachStateRow passes the address of each row of the state, and that row's element of some vectors.
		eachStateRow := func(body func(row Ptr, elements []Vec), vectors ...Ptr) {
			row, i, dim := e.Ptr("State"), e.NewInt(vec.N(0)), e.Int("Dim")
			e.While(i.Below(dim), func() {
				body(row, vec.Make(len(vectors), func(v int) Vec { return e.Broadcast(vectors[v].Plus(i, 1)) }))
				e.Advance(row, e.Int("StateStride"))
				e.SetInt(i, e.AddInt(i, vec.N(1)))
			})
		}
		addTo := func(sums []Vec, factor Vec, xs []Vec) {
			for i, sum := range sums {
				e.Set(sum, e.MulAdd(factor, xs[i], sum))
			}
		}
		eachStateRow(func(row Ptr, k []Vec) { addTo(recalled, k[0], s.Load(row)) }, e.Ptr("K"))

		e.While(token.Below(e.Int("Tokens")), func() {
			decay, beta := e.Broadcast(e.Ptr("Decay").Plus(token, 1)), e.Broadcast(of("Beta"))
			deltas := vec.Zip(func(v, old Vec) Vec { return e.Mul(beta, e.NegMulAdd(decay, old, v)) }, s.Load(of("V")), recalled)
			key, nextKey, outs := of("K"), of("K"), zeros(e, s.Vectors)
			e.If(e.AddInt(token, vec.N(1)).Below(e.Int("Tokens")), func() { e.Advance(nextKey, e.Int("KStride")) }, nil)
			for _, sum := range recalled {
				e.Set(sum, e.Zero())
			}
			eachStateRow(func(row Ptr, kqn []Vec) {
				state := vec.Zip(func(old, delta Vec) Vec { return e.MulAdd(kqn[0], delta, e.Mul(decay, old)) }, s.Load(row), deltas)
				s.Store(row, state)
				addTo(outs, kqn[1], state)
				addTo(recalled, kqn[2], state)
			}, key, of("Q"), nextKey)
			s.Store(of("Out"), vec.MapWith(e.Mul, outs, e.Float("Scale")))
			e.SetInt(token, e.AddInt(token, vec.N(1)))
		})
	})
}

func convolveRows(e Emitter) {
	out, x := strided(e, "Out", vec.F32), strided(e, "X", vec.F32)
	eachRow(e, func() {
		e.Sweep(e.Int("Cols"), 4, func(s Step) {
			sums, row, weights := s.Load(e.Ptr("Bias")), e.Pointer(x.Ptr), e.Ptr("Weights")
			e.Repeat(e.Int("Taps"), func() {
				xs, ws := s.Load(row), s.Load(weights)
				for i, sum := range sums {
					e.Set(sum, e.MulAdd(ws[i], xs[i], sum))
				}
				e.Advance(row, e.Int("XStride"))
				e.Advance(weights, e.Int("WeightsStride"))
			})
			s.Store(out.Ptr, sums)
			for _, next := range []Ptr{row, e.Pointer(out.Plus(e.Int("OutStride"), 1))} { // the processor does not foresee a task's next row
				for at := 0; at < s.Vectors*e.Lanes; at += lineBytes / 4 {
					e.PrefetchFar(next.Plus(s.Start, 1).At(at))
				}
			}
		})
	}, out, x)
}
