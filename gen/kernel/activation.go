package kernel

import (
	"math"

	"github.com/heed/heed/gen/vec"
)

// An activation is one of the functions that package micro numbers, under its name there.
type activation struct {
	name  string
	apply func(e Emitter, xs []Vec) []Vec
	// derive returns the function's values and its derivatives. What a kernel does not use is dropped.
	derive func(e Emitter, xs []Vec) (values, derivatives []Vec)
}

var activations = []activation{
	{"Identity", func(_ Emitter, xs []Vec) []Vec { return xs }, deriveIdentity},
	{"ReLU", relu, deriveReLU},
	{"GELU", gelu.apply, gelu.derive},
	{"GELUTanh", geluTanh.apply, geluTanh.derive},
	{"SiLU", silu.apply, silu.derive},
	{"Tanh", tanh, deriveTanh},
	{"Exp", exponential, deriveExponential},
	{"Sigmoid", sigmoid, deriveSigmoid},
}

func deriveIdentity(e Emitter, xs []Vec) (values, derivatives []Vec) {
	return xs, vec.Map(xs, func(Vec) Vec { return e.Const(1) })
}

// relu returns max(x, 0). Adding zero settles the sign of a zero, on which ISAs differ.
func relu(e Emitter, xs []Vec) []Vec {
	return vec.Map(xs, func(x Vec) Vec { return e.Add(e.Max(e.Zero(), x), e.Zero()) })
}

// deriveReLU gives the derivative 0 at 0. Where x is not positive, the value is that 0, or else NaN.
func deriveReLU(e Emitter, xs []Vec) (values, derivatives []Vec) {
	values = relu(e, xs)
	return values, vec.Map(values, func(y Vec) Vec { return e.Select(e.Less(e.Zero(), y), e.Const(1), y) })
}

// A smoothReLU is x·F(x) for a distribution function F that is symmetric about zero. Written as
// max(x, 0) − |x|·F(−|x|), it needs no care for signs, and never multiplies an infinity by zero.
type smoothReLU struct {
	limit   float32                                   // the size a at which tail and density are exactly zero
	tail    func(e Emitter, sizes []Vec) []Vec        // F(−a)
	density func(e Emitter, sizes, tails []Vec) []Vec // F′(a)
}

func (f smoothReLU) apply(e Emitter, xs []Vec) []Vec {
	values, _ := f.derive(e, xs)
	return values
}

// derive uses that the derivative at −a is F(−a) − a·F′(a), and that the derivatives at ±a add up to 1.
func (f smoothReLU) derive(e Emitter, xs []Vec) (values, derivatives []Vec) {
	sizes := vec.Map(xs, func(x Vec) Vec { return e.Min(e.Const(f.limit), e.Abs(x)) })
	tails := f.tail(e, sizes)
	values = vec.Make(len(xs), func(i int) Vec { return e.NegMulAdd(sizes[i], tails[i], relu(e, xs[i:i+1])[0]) })
	densities := f.density(e, sizes, tails)
	return values, vec.Make(len(xs), func(i int) Vec { return mirror(e, xs[i], e.NegMulAdd(sizes[i], densities[i], tails[i])) })
}

// mirror returns y where x is negative, and 1 − y elsewhere.
func mirror(e Emitter, x, y Vec) Vec { return e.Select(e.Less(x, e.Zero()), y, e.Sub(e.Const(1), y)) }

// gelu is x·Φ(x). The polynomial is log₂ Φ(−a), fitted to minimise the largest error in both
// Φ(−a) and a·Φ(−a), which is 1.8e-7. It falls all the way to the limit.
var gelu = smoothReLU{
	limit: 12,
	tail: func(e Emitter, sizes []Vec) []Vec {
		return weight(e, polynomial(e, sizes,
			-1, -1.1511219, -0.45904148, -0.053027727, 0.007823546, -0.0006893547, 2.386318e-05))
	},
	density: func(e Emitter, sizes, _ []Vec) []Vec {
		const log2Peak = -1.3257480647361592 // of 1/√(2π)
		return weight(e, polynomial(e, vec.Zip(e.Mul, sizes, sizes), log2Peak, -math.Log2E/2))
	},
}

// geluTanh is x/2·(1 + tanh(u/2)) = x·σ(u), for u = tanhGain·(x + tanhCubic·x³).
var geluTanh = smoothReLU{
	limit: 12,
	tail: func(e Emitter, sizes []Vec) []Vec {
		const slope = -tanhGain * math.Log2E
		return logistic(e, vec.Zip(e.Mul, sizes, polynomial(e, vec.Zip(e.Mul, sizes, sizes), slope, slope*tanhCubic)))
	},
	density: func(e Emitter, sizes, tails []Vec) []Vec {
		return vec.Zip(e.Mul, logisticDerivatives(e, tails), polynomial(e, vec.Zip(e.Mul, sizes, sizes), tanhGain, 3*tanhGain*tanhCubic))
	},
}

const tanhGain, tanhCubic = 2 * math.Sqrt2 / math.SqrtPi, 0.044715

// silu is x·σ(x).
var silu = smoothReLU{
	limit: weightCutoff,
	tail: func(e Emitter, sizes []Vec) []Vec {
		return logistic(e, vec.MapWith(e.Mul, sizes, e.Const(-math.Log2E)))
	},
	density: func(e Emitter, _, tails []Vec) []Vec { return logisticDerivatives(e, tails) },
}

// sigmoid returns σ(x) = 1/(1 + e^−x).
func sigmoid(e Emitter, xs []Vec) []Vec {
	values, _ := deriveSigmoid(e, xs)
	return values
}

func deriveSigmoid(e Emitter, xs []Vec) (values, derivatives []Vec) {
	tails := logistic(e, vec.Map(xs, func(x Vec) Vec { return e.Mul(e.Abs(x), e.Const(-math.Log2E)) }))
	return vec.Zip(func(x, tail Vec) Vec { return mirror(e, x, tail) }, xs, tails), logisticDerivatives(e, tails)
}

// deriveTanh takes 4·σ′(2x), since 1 − tanh² x would cancel.
func deriveTanh(e Emitter, xs []Vec) (values, derivatives []Vec) {
	values = tanh(e, xs)
	_, quarters := deriveSigmoid(e, vec.Zip(e.Add, xs, xs))
	return values, vec.MapWith(e.Mul, quarters, e.Const(4))
}

func deriveExponential(e Emitter, xs []Vec) (values, derivatives []Vec) {
	values = exponential(e, xs)
	return values, values
}

// logisticDerivatives returns σ′ = σ·(1 − σ) for each value of σ.
func logisticDerivatives(e Emitter, sigmas []Vec) []Vec {
	return vec.Map(sigmas, func(s Vec) Vec { return e.NegMulAdd(s, s, s) })
}

// logistic returns 2^u/(1 + 2^u) for each u ≤ 0.
func logistic(e Emitter, us []Vec) []Vec {
	return vec.Map(weight(e, us), func(w Vec) Vec { return e.Div(w, e.Add(w, e.Const(1))) })
}

// exponential returns e^x wherever that is a normal float32, zero below and +∞ above.
func exponential(e Emitter, xs []Vec) []Vec {
	const (
		lowest, tooHigh = -87.33654, 88.72284
		ln2High         = 0x1.62e4p-1 // so short that its product with n is exact
		shifter         = 0x1.8p23    // a sum this large has no bits left for a fraction
	)
	// e^x = 2ⁿ·e^r, with n whole and |r| ≤ ½·ln 2. The polynomial is off by a relative 3.2e-9 at most.
	shifted := vec.Map(xs, func(x Vec) Vec { return e.MulAdd(x, e.Const(math.Log2E), e.Const(shifter)) })
	rests := vec.Zip(func(x, shifted Vec) Vec {
		n := e.Sub(shifted, e.Const(shifter))
		return e.NegMulAdd(n, e.Const(math.Ln2-ln2High), e.NegMulAdd(n, e.Const(ln2High), x))
	}, xs, shifted)
	nearOne := polynomial(e, rests, 1, 1, 0.49999994, 0.16666521, 0.041668262, 0.008368673, 0.0013820993)
	return vec.Make(len(xs), func(i int) Vec {
		x, y := xs[i], e.AddBits(nearOne[i], e.ShiftLeft(shifted[i], 23))
		y = e.Select(e.Less(x, e.Const(tooHigh)), y, e.Sub(x, e.NegInf())) // which keeps a NaN
		return e.Select(e.Less(x, e.Const(lowest)), e.Zero(), y)
	})
}
