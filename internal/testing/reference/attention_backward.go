package reference

import (
	"math"

	"github.com/heed/heed/tensor"
)

// AttentionGradients gives single rows of attention's gradients, for one sequence that is too long
// for finite differences. Its only option is which keys each query sees.
type AttentionGradients struct {
	dout, q, k, v tensor.View[float32]
	visible       func(query int) (start, end int)
	totals        map[[2]int]totals // by head and query, since many keys need each
}

// totals are a query's log-sum-exp, and the weighted mean of its weights' gradients.
type totals struct{ logSumExp, mean float64 }

// NewAttentionGradients computes nothing yet.
func NewAttentionGradients(dout, q, k, v tensor.View[float32], visible func(query int) (start, end int)) *AttentionGradients {
	return &AttentionGradients{dout, q, k, v, visible, map[[2]int]totals{}}
}

// OfQuery returns a row of dQ.
func (a *AttentionGradients) OfQuery(head, query int) []float64 {
	dq := make([]float64, a.q.Dim)
	for key, end := a.visible(query); key < end; key++ {
		_, slope := a.pair(head, query, key)
		addMultiple(dq, slope, a.k.Row(0, head/a.group(), key))
	}
	return dq
}

// OfKey returns a row of dK and one of dV.
func (a *AttentionGradients) OfKey(kvHead, key int) [2][]float64 {
	dk, dv := make([]float64, a.k.Dim), make([]float64, a.v.Dim)
	for head := kvHead * a.group(); head < (kvHead+1)*a.group(); head++ {
		for query := range a.q.Tokens {
			if start, end := a.visible(query); start <= key && key < end {
				weight, slope := a.pair(head, query, key)
				addMultiple(dk, slope, a.q.Row(0, head, query))
				addMultiple(dv, weight, a.dout.Row(0, head, query))
			}
		}
	}
	return [2][]float64{dk, dv}
}

func (a *AttentionGradients) group() int { return a.q.Heads / a.k.Heads }

// pair returns a key's weight for a query, and the gradient of their product.
func (a *AttentionGradients) pair(head, query, key int) (weight, slope float64) {
	scale := 1 / math.Sqrt(float64(a.q.Dim))
	products := func(key int) (score, gradient float64) {
		return scale * wideDot(a.q.Row(0, head, query), a.k.Row(0, head/a.group(), key)),
			wideDot(a.dout.Row(0, head, query), a.v.Row(0, head/a.group(), key))
	}
	t, known := a.totals[[2]int{head, query}]
	if !known {
		var sum, weighted float64
		for other, end := a.visible(query); other < end; other++ {
			score, gradient := products(other)
			w := math.Exp(score)
			sum, weighted = sum+w, weighted+w*gradient
		}
		t = totals{math.Log(sum), weighted / sum}
		a.totals[[2]int{head, query}] = t
	}
	score, gradient := products(key)
	weight = math.Exp(score - t.logSumExp)
	return weight, scale * weight * (gradient - t.mean)
}

func wideDot(x, y []float32) (sum float64) {
	for i, value := range x {
		sum += float64(value) * float64(y[i])
	}
	return sum
}

func addMultiple(sum []float64, factor float64, x []float32) {
	for i, value := range x {
		sum[i] += factor * float64(value)
	}
}
