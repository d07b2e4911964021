// Package optimizer drives the update of parameters from their gradients.
package optimizer

import (
	"math"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

const (
	block           = 8192 // the most parameters for one microkernel call
	nanosPerElement = 0.5
)

// AdamW is the checked arguments of one step. The slices have one length.
type AdamW struct {
	W, Mean, Square, Gradient          []float32
	Step                               int
	Rate, Beta1, Beta2, Epsilon, Decay float64
}

type job struct {
	AdamW
	kernel func(micro.AdamArgs)
	args   micro.AdamArgs
}

// Run takes the step. The option is the caller's Threads.
func (a *AdamW) Run(option int) {
	// The corrections for the moments' start at zero go into the rate and epsilon.
	first, second := 1-power(a.Beta1, a.Step), math.Sqrt(1-power(a.Beta2, a.Step))
	j := job{*a, isa.Active().AdamW, micro.AdamArgs{
		Beta1: float32(a.Beta1), Rest1: float32(1 - a.Beta1), Beta2: float32(a.Beta2), Rest2: float32(1 - a.Beta2),
		Decay: float32(a.Rate * a.Decay), Rate: float32(a.Rate * second / first), Epsilon: float32(max(a.Epsilon*second, micro.LeastMoment)),
	}}
	loop.Run(&j, parallel.Pieces(len(a.W), block), parallel.Threads(option, nanosPerElement*float64(len(a.W))))
}

var loop = parallel.NewLoop(func(j *job, task int, _ *parallel.Scratch) {
	args, at := j.args, task*block
	args.W, args.Mean, args.Square, args.Gradient, args.N = &j.W[at], &j.Mean[at], &j.Square[at], &j.Gradient[at], min(block, len(j.W)-at)
	j.kernel(args)
})

// power returns xⁿ with the same bits everywhere, which math.Pow does not promise.
func power(x float64, n int) float64 {
	result := 1.0
	for ; n > 0; n, x = n/2, x*x {
		if n%2 == 1 {
			result = float64(result * x)
		}
	}
	return result
}
