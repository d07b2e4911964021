package kernel

import (
	"math"
	"slices"

	"github.com/heed/heed/gen/vec"
)

// polynomial returns c[0] + c[1]·x + c[2]·x² + … for each x.
func polynomial(e Emitter, xs []Vec, c ...float32) []Vec {
	top := e.Const(c[len(c)-1])
	ys := vec.Make(len(xs), func(int) Vec { return top })
	for _, coefficient := range slices.Backward(c[:len(c)-1]) {
		addend := e.Const(coefficient)
		ys = vec.Zip(func(y, x Vec) Vec { return e.MulAdd(y, x, addend) }, ys, xs)
	}
	return ys
}

// splitExponent writes each u as n + f, with n whole and |f| ≤ ½. It returns f, and the float whose
// exponent field is n + bias. That sum must lie from 0, which gives zero, to 254.
func splitExponent(e Emitter, us []Vec, bias float32) (fractions, powers []Vec) {
	shifter := e.Const(0x1.8p23 + bias) // a sum this large has no bits left for a fraction
	for _, u := range us {
		shifted := e.Add(u, shifter)
		fractions = append(fractions, e.Sub(u, e.Sub(shifted, shifter)))
		powers = append(powers, e.ShiftLeft(shifted, 23))
	}
	return fractions, powers
}

// weightCutoff is where weight gives up: at 2⁻¹⁰⁰, so that a weight times any ordinary value, or
// over any sum, is still no subnormal number.
const weightCutoff = 100

// weight returns 2^u for each u ≤ 0: exactly 1 at 0, exactly 0 from 2^−99.5 down, and NaN for NaN.
// The minimax polynomial is off by 9.2e-8 at most.
func weight(e Emitter, us []Vec) []Vec { return weightAbove(e, weightCutoff, us) }

// weightAbove is weight with another cutoff, which changes no bit of the weights that remain.
func weightAbove(e Emitter, cutoff int, us []Vec) []Vec {
	// With this bias, the cutoff's exponent field is zero. The polynomial makes up for the bias.
	unbias := float32(math.Ldexp(1, 127-cutoff))
	floor := e.Const(float32(-cutoff))
	fractions, powers := splitExponent(e, vec.Map(us, func(u Vec) Vec { return e.Max(floor, u) }), float32(cutoff))
	return vec.Zip(e.Mul, powers, polynomial(e, fractions,
		unbias, unbias*0.6931470036506653, unbias*0.24022242426872253,
		unbias*0.05550733581185341, unbias*0.009671512991189957, unbias*0.001326472731307149))
}

// subtrahend returns what to subtract from scores whose maximum is given. That is the maximum itself
// unless all scores are −∞, which must not meet another −∞.
func subtrahend(e Emitter, maximum Vec) Vec { return e.Max(e.Const(-math.MaxFloat32), maximum) }

// reciprocal returns 1/sum, or 0 for the sum of no weights.
func reciprocal(e Emitter, sum Vec) Vec {
	return e.Select(e.Equal(sum, e.Zero()), e.Zero(), e.Div(e.Const(1), sum))
}

// logOfSum returns ln x for x ≥ 1, NaN for NaN, and some finite number for 0.
func logOfSum(e Emitter, x Vec) Vec {
	n := e.ShiftRight(e.SubBits(x, e.Const(math.Sqrt2/2)), 23)
	m := e.SubBits(x, e.ShiftLeft(n, 23))
	return e.MulAdd(x, e.Zero(), logOfParts(e, e.ToFloat(n), m))
}

// logarithm returns ln x for each x, with the special cases of Go's math.Log.
func logarithm(e Emitter, xs []Vec) []Vec {
	const (
		leastNormal = 0x1p-126
		lift        = 23  // 2^lift times a subnormal number is normal
		bias        = 126 // keeps the exponent positive, since shifts bring in zeros
	)
	return vec.Map(xs, func(x Vec) Vec {
		subnormal := e.Less(x, e.Const(leastNormal))
		normal := e.Mul(x, e.Select(subnormal, e.Const(1<<lift), e.Const(1)))
		excess := e.Select(subnormal, e.Const(bias+lift), e.Const(bias))
		biased := e.AddBits(normal, e.ConstBits(bias<<23))
		n := e.ShiftRight(e.SubBits(biased, e.Const(math.Sqrt2/2)), 23)
		y := logOfParts(e, e.Sub(e.ToFloat(n), excess), e.SubBits(biased, e.ShiftLeft(n, 23)))
		y = e.Select(e.Less(x, e.Const(float32(math.Inf(1)))), y, x) // which keeps +∞ and NaN
		y = e.Select(e.Less(x, e.Zero()), e.Const(float32(math.NaN())), y)
		return e.Select(e.Equal(x, e.Zero()), e.NegInf(), y)
	})
}

// logOfParts returns ln(2ⁿ·m), for m within a factor √2 of 1.
func logOfParts(e Emitter, n, m Vec) Vec {
	// ln m = 2·atanh s, for s = (m−1)/(m+1).
	s := e.Div(e.Sub(m, e.Const(1)), e.Add(m, e.Const(1)))
	series := polynomial(e, []Vec{e.Mul(s, s)}, 2, 2.0/3, 2.0/5, 2.0/7, 2.0/9)[0]
	return e.MulAdd(n, e.Const(math.Ln2), e.Mul(s, series))
}

// tanh returns tanh x for each x, with a small relative error near zero too.
func tanh(e Emitter, xs []Vec) []Vec {
	// With g = e^(−2|x|) − 1, tanh |x| = −g/(g + 2). Below 2⁻³⁰, g is −1 anyway.
	us := vec.Map(xs, func(x Vec) Vec { return e.Max(e.Const(-30), e.Mul(e.Abs(x), e.Const(-2*math.Log2E))) })
	return mapPowerLessOne(e, us, func(i int, g Vec) Vec { return withSignOf(e, e.Div(g, e.Add(g, e.Const(2))), xs[i]) })
}

// erf returns erf x for each x, with a small relative error near zero too.
func erf(e Emitter, xs []Vec) []Vec {
	// erf a = 1 − 2^(a·P(a)). P is fitted to the relative error of that, which is 6.4e-8 at most. From 4 on, erf rounds to 1.
	sizes := vec.Map(xs, func(x Vec) Vec { return e.Min(e.Const(4), e.Abs(x)) })
	us := vec.Zip(e.Mul, sizes, polynomial(e, sizes,
		-1.627907, -0.91844344, -0.1483299, 0.027875502, -0.0002970003, -0.0018057384, 0.0005496161, -5.872226e-05))
	return mapPowerLessOne(e, us, func(i int, g Vec) Vec { return withSignOf(e, g, xs[i]) })
}

// mapPowerLessOne applies f to g = 2^u − 1 for each u from −126 to 0. It does not cancel near zero.
func mapPowerLessOne(e Emitter, us []Vec, f func(i int, g Vec) Vec) []Vec {
	fractions, powers := splitExponent(e, us, 127)
	excess := vec.Zip(e.Mul, fractions, polynomial(e, fractions, // 2^f − 1, off by a relative 1.1e-8 at most
		0.6931471824645996, 0.24022649228572845, 0.05550357326865196,
		0.009618237614631653, 0.0013390735257416964, 0.00015403512225020677))
	return vec.Make(len(us), func(i int) Vec { return f(i, e.MulAdd(powers[i], excess[i], e.Sub(powers[i], e.Const(1)))) })
}

func negated(e Emitter, x Vec) Vec { return e.Xor(x, e.ConstBits(1<<31)) }

// exactMin is NaN if either is, and puts −0 below +0, like Go's min.
func exactMin(e Emitter, a, b Vec) Vec { return negated(e, e.ExactMax(negated(e, a), negated(e, b))) }

func withSignOf(e Emitter, size, x Vec) Vec { return e.Or(e.Abs(size), e.Sign(x)) }

func squareRoot(e Emitter, xs []Vec) []Vec { return vec.Map(xs, e.Sqrt) }
