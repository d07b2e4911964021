package nn

import (
	"errors"
	"fmt"
	"math"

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
// Only First and Mean can be trained.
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
		p.NoGradient("max pooling")
		p.Check(pool.SegmentMax(out, x, make([]int, x.Rows), opts))
	case pooling == WeightedMean:
		p.NoGradient("weighted mean pooling")
		weights, total := p.Scratch(1, x.Rows), float64(x.Rows)*float64(skip+1+states.Rows)/2
		for t := range weights.Data {
			weights.Data[t] = float32(float64(skip+t+1) / total)
		}
		p.Check(kernels.MatMul(out, weights, x, kernels.MatMulOptions{Threads: p.Threads}))
	default:
		if p.Check(pool.Mean(out.Row(0), x, opts)); p.Training() {
			p.Back(func() {
				p.AddGradient(x, func(dx Matrix) error { return pool.MeanBackward(dx, p.Gradient(out).Row(0), opts) })
			})
		}
		if pooling == SumOverRoot {
			p.Scale(out, float32(math.Sqrt(float64(x.Rows))))
		}
	}
}
