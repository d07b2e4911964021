package nn

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/pool"
)

// Pooling is how the last hidden states of a sequence become one vector.
type Pooling int

// The kinds of pooling.
const (
	ByRecipe Pooling = iota // what the folder says; in Pool, Mean
	Mean
	First
	Pooler // First through the checkpoint's pooler
	Last
	Max
	SumOverRoot  // the sum over the square root of the number of tokens
	WeightedMean // each token counts as much as its position, from 1
)

// CheckPooling returns an error if there is no such pooling, or the model lacks what it needs.
func (m *Model) CheckPooling(pooling Pooling) error {
	if pooling < ByRecipe || pooling > WeightedMean {
		return fmt.Errorf("the Pooling is %d, but must be one of the constants, such as Mean or First", pooling)
	}
	if pooling == Pooler && !m.Pooler.Present() {
		return errors.New("the checkpoint has no pooler")
	}
	return nil
}

// Pool writes the one row of out from the states after the first skip, of which there must be some.
func (m *Model) Pool(p *Pass, out, states Matrix, skip int, pooling Pooling) {
	defer p.Release(p.Mark())
	x, opts := states.SliceRows(skip, states.Rows), pool.Options{Threads: p.Threads}
	switch {
	case !p.OK():
	case pooling == First:
		p.Copy(out, x.SliceRows(0, 1))
	case pooling == Last:
		p.Copy(out, x.SliceRows(x.Rows-1, x.Rows))
	case pooling == Pooler:
		p.Linear(out, x.SliceRows(0, 1), m.Pooler)
		p.RequireFinite(out, "the pooler")
	case pooling == Max:
		segments := make([]int, x.Rows)
		if p.Check(pool.SegmentMax(out, x, segments, opts)); p.Training() {
			p.OnBackward(func() {
				p.AddGradient(x, func(dx Matrix) error { return pool.SegmentMaxBackward(dx, p.Gradient(out), x, segments, opts) })
			})
		}
	case pooling == WeightedMean:
		weights, total := p.Scratch(1, x.Rows), float64(x.Rows)*float64(skip+1+states.Rows)/2
		for t := range weights.Data {
			weights.Data[t] = float32(float64(skip+t+1) / total)
		}
		p.Copy(out, p.Multiply(weights, x, false))
	default:
		if p.Check(pool.Mean(out.Row(0), x, opts)); p.Training() {
			p.OnBackward(func() {
				p.AddGradient(x, func(dx Matrix) error { return pool.MeanBackward(dx, p.Gradient(out).Row(0), opts) })
			})
		}
		if pooling == SumOverRoot {
			p.Scale(out, float32(math.Sqrt(float64(x.Rows))))
		}
	}
}

// Normalize scales the one row of x to length 1, in place. Like PyTorch, it divides by no less than 1e-12.
func (p *Pass) Normalize(x Matrix) {
	if !p.OK() {
		return
	}
	squares, err := kernels.Dot(x.Row(0), x.Row(0), p.Kernel())
	p.Check(err)
	if p.Scale(x, float32(1/max(math.Sqrt(float64(squares)), 1e-12))); p.Training() {
		unit := slices.Clone(x.Row(0))
		p.OnBackward(func() { // a move along the vector changes nothing
			d := p.Gradient(x).Row(0)
			along, err := kernels.Dot(d, unit, p.Kernel())
			p.Check(cmp.Or(err, kernels.Axpy(d, unit, -along, p.Kernel())))
		})
	}
}
