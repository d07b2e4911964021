package kernels

import (
	"cmp"
	"fmt"
	"math"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/elementwise"
	"github.com/heed/heed/internal/driver/optimizer"
	"github.com/heed/heed/internal/driver/reduce"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/tensor"
)

// AdamWOptions adjusts [AdamW]. The zero value is plain Adam, with its paper's settings.
type AdamWOptions struct {
	// WeightDecay, times the rate, is the part of each weight that a step takes away.
	WeightDecay float64
	// Betas are the parts of the two moments that a step keeps. Make them with [NewBetas].
	Betas Betas
	// Epsilon keeps the divisor above zero. Left at zero, it is 1e-8.
	Epsilon float64
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// Betas are Adam's β₁ and β₂. The zero value is 0.9 and 0.999.
type Betas struct {
	first, second float64
	given         bool
}

// NewBetas returns β₁ and β₂. [AdamW] needs each to be at least 0 and below 1.
func NewBetas(first, second float64) Betas { return Betas{first, second, true} }

// AdamW updates the parameters w from their gradient, as PyTorch's optimiser of that name does.
// mean and square are its state, which starts as zeros, and step counts from 1:
//
//	mean   = β₁·mean + (1 − β₁)·gradient
//	square = β₂·square + (1 − β₂)·gradient²
//	w     −= rate · (WeightDecay·w + mean/(1 − β₁^step) / (√(square/(1 − β₂^step)) + Epsilon))
//
// The four slices have one length, and share no memory. A moment below 2⁻¹²⁰ becomes zero, rather
// than decay to a slow subnormal number. After a step, [PackRows] refreshes the packed copy of w.
func AdamW(w, mean, square, gradient []float32, step int, rate float64, opts AdamWOptions) error {
	betas := cmp.Or(opts.Betas, NewBetas(0.9, 0.999))
	a := optimizer.AdamW{
		W: w, Mean: mean, Square: square, Gradient: gradient, Step: step,
		Rate: rate, Beta1: betas.first, Beta2: betas.second, Epsilon: cmp.Or(opts.Epsilon, 1e-8), Decay: opts.WeightDecay,
	}
	err := check.Named("AdamW",
		check.Outputs(3, check.Slice("w", w), check.Slice("mean", mean), check.Slice("square", square), check.Slice("gradient", gradient)),
		checkAdam(&a),
		checkAmount("rate", rate), checkAmount("option WeightDecay", a.Decay), checkAmount("option Epsilon", a.Epsilon),
		check.Threads(opts.Threads))
	if err == nil {
		a.Run(opts.Threads)
	}
	return err
}

func checkAdam(a *optimizer.AdamW) error {
	switch n := len(a.W); {
	case len(a.Mean) != n || len(a.Square) != n || len(a.Gradient) != n:
		return fmt.Errorf("mean, square and gradient have %d, %d and %d elements, but must all match w, which has %d",
			len(a.Mean), len(a.Square), len(a.Gradient), n)
	case a.Step < 1:
		return fmt.Errorf("step is %d, but must count from 1", a.Step)
	case !(0 <= min(a.Beta1, a.Beta2) && max(a.Beta1, a.Beta2) < 1):
		return fmt.Errorf("option Betas is %v and %v, but each must be at least 0 and below 1", a.Beta1, a.Beta2)
	}
	return nil
}

func checkAmount(name string, x float64) error {
	if !(0 <= x && x <= math.MaxFloat32) {
		return fmt.Errorf("%s is %v, but must be finite as a float32, and not negative", name, x)
	}
	return nil
}

// ClipNorm returns the norm of all the gradients together, √(Σ g²). If that is above limit, it then
// multiplies each by limit/norm. A limit of +Inf only measures.
//
// Any finite values work. A NaN or an infinity gives a norm that is not finite, and nothing is changed.
// The slices must share no memory, so list the gradient of tied weights once.
func ClipNorm(gradients [][]float32, limit float64, opts Options) (norm float64, err error) {
	if err = check.Apart("gradients", gradients); err == nil && !(limit > 0) {
		err = fmt.Errorf("limit is %v, but must be above 0", limit)
	}
	if err := check.Named("clip norm", err, check.Threads(opts.Threads)); err != nil {
		return 0, err
	}
	for _, g := range gradients {
		norm += reduce.Squares(g, opts.Threads)
	}
	if norm = math.Sqrt(norm); norm > limit && !math.IsInf(norm, 0) {
		for _, g := range gradients {
			row := tensor.RowMajor(g, 1, len(g))
			j := elementwise.Job{Kernel: isa.Active().Scaled, Out: row, X: row, Y: row, Alpha: float32(limit / norm)}
			j.Run(opts.Threads, elementwise.Arithmetic)
		}
	}
	return norm, nil
}
