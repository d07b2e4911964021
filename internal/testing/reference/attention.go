package reference

import (
	"math"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// Attention returns one query's row of the output, and its log-sum-exp.
func Attention[T tensor.Float](q tensor.View[float32], k, v tensor.View[T], o kernels.AttentionOptions, batch, head, query int) (out []float64, logSumExp float64) {
	weights, visible, logSumExp := AttentionWeights(q, k, o, batch, head, query)
	out = make([]float64, v.Dim)
	for _, key := range visible {
		weights[key] *= DropFactor(o.Dropout, (batch*q.Heads+head)*q.Tokens+query, key)
		for d, x := range Widen(v.Row(batch, head/(q.Heads/k.Heads), key)) {
			out[d] += weights[key] * x
		}
	}
	for d := 0; math.IsNaN(logSumExp) && d < len(out); d++ {
		out[d] = logSumExp // also when only a sink is to blame
	}
	return out, logSumExp
}

// AttentionWeights returns one query's probability for each key, the keys that it sees, and its log-sum-exp.
func AttentionWeights[T tensor.Float](q tensor.View[float32], k tensor.View[T], o kernels.AttentionOptions, batch, head, query int) (weights []float64, visible []int, logSumExp float64) {
	firstKey, keys, position := place(q.Tokens, k.Tokens, o, batch, query)
	left, right := o.Window.Sides()
	scale := float64(o.Scale)
	if scale == 0 {
		scale = 1 / math.Sqrt(float64(max(q.Dim, 1)))
	}
	x := Widen(q.Row(batch, head, query))

	var scores []float64
	for j := range keys {
		key, back := firstKey+j, position-j
		bias := 0.0
		if o.Bias.Dim > 0 {
			bias = float64(repeated(o.Bias, batch, head, query)[key])
		}
		if o.Causal && back < 0 || back > left || -back > right ||
			o.Mask.Dim > 0 && !repeated(o.Mask, batch, head, query)[key] || math.IsInf(bias, -1) {
			continue
		}
		score := biasedDot(x, o.Relative.ContentBias, head, Widen(k.Row(batch, head/(q.Heads/k.Heads), key)))
		if r := o.Relative.Distances; r.Tokens > 0 {
			score += biasedDot(x, o.Relative.PositionBias, head, Widen(r.Row(0, head, r.Tokens-1-back)))
		}
		score *= scale
		if limit := float64(o.Softcap); limit != 0 {
			score = limit * math.Tanh(score/limit)
		}
		if o.ALiBi != nil {
			score -= float64(o.ALiBi[head]) * math.Abs(float64(back))
		}
		if o.DistanceBias != nil {
			size := len(o.DistanceBias) / q.Heads
			score += float64(o.DistanceBias[head*size+min(max(size/2-back, 0), size-1)])
		}
		scores, visible = append(scores, score+bias), append(visible, key)
	}
	if o.Sinks != nil {
		scores = append(scores, float64(o.Sinks[head]))
	}

	logs, logSumExp := LogSoftmax(scores, 1)
	weights = make([]float64, k.Tokens)
	for i, key := range visible {
		weights[key] = math.Exp(logs[i])
	}
	return weights, visible, logSumExp
}

// place returns the keys of a query's sequence, and the query's position among them.
func place(queries, keys int, o kernels.AttentionOptions, batch, query int) (firstKey, length, position int) {
	sequence := batch
	if starts := o.Packed.Queries; starts != nil {
		for sequence = 0; starts[sequence+1] <= query; {
			sequence++
		}
		query, queries = query-starts[sequence], starts[sequence+1]-starts[sequence]
		if o.Packed.Keys != nil {
			starts = o.Packed.Keys
		}
		firstKey, keys = starts[sequence], starts[sequence+1]-starts[sequence]
	}
	length, lined := keys, keys
	if o.KeyLengths != nil {
		length = o.KeyLengths[sequence]
		lined = max(length, min(queries, keys))
	}
	return firstKey, length, query + o.Offset.Position(queries, lined)
}

// repeated returns a row of v, whose axes of size 1 repeat.
func repeated[T tensor.Element](v tensor.View[T], batch, head, token int) []T {
	return v.Row(batch%v.Batch, head%v.Heads, token%v.Tokens)
}

// biasedDot returns (x + the head's part of bias)·y.
func biasedDot(x []float64, bias []float32, head int, y []float64) float64 {
	sum := 0.0
	for d, value := range x {
		if bias != nil {
			value += float64(bias[head*len(x)+d])
		}
		sum += value * y[d]
	}
	return sum
}
