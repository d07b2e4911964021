package kernel

import (
	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

var optimizerFamily = Family{"optimizer", []Kernel{{Slot: "AdamW", Body: adamW}}}

func adamW(e Emitter) {
	w, gradient := e.Ptr("W"), e.Ptr("Gradient")
	mean, square := e.Ptr("Mean"), e.Ptr("Square")
	e.Sweep(e.Int("N"), 2, func(s Step) {
		// average moves the moments at p towards the terms.
		average := func(p Ptr, beta string, terms []Vec) []Vec {
			moments := vec.Zip(func(moment, term Vec) Vec {
				moment = e.MulAdd(moment, e.Float(beta), term)
				return e.Select(e.Less(e.Abs(moment), e.Const(micro.LeastMoment)), e.Zero(), moment)
			}, s.Load(p), terms)
			s.Store(p, moments)
			return moments
		}
		gs := s.Load(gradient)
		means := average(mean, "Beta1", vec.MapWith(e.Mul, gs, e.Float("Rest1")))
		squares := average(square, "Beta2", vec.Zip(e.Mul, vec.MapWith(e.Mul, gs, e.Float("Rest2")), gs))
		moves := vec.Zip(e.Div, means, vec.MapWith(e.Add, vec.Map(squares, e.Sqrt), e.Float("Epsilon")))
		s.Store(w, vec.Zip(func(w, move Vec) Vec {
			return e.NegMulAdd(move, e.Float("Rate"), e.NegMulAdd(w, e.Float("Decay"), w))
		}, s.Load(w), moves))
	})
}
