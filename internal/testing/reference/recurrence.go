package reference

import "math"

// DeltaStep takes one token past a head's state, which has a row for each element of k, and returns Sᵀ·q.
func DeltaStep(state [][]float64, q, k, v []float64, logDecay, beta float64) []float64 {
	out := make([]float64, len(v))
	for c := range v {
		recalled := 0.0
		for i, row := range state {
			row[c] *= math.Exp(logDecay)
			recalled += k[i] * row[c]
		}
		for i, row := range state {
			row[c] += k[i] * beta * (v[c] - recalled)
			out[c] += q[i] * row[c]
		}
	}
	return out
}

// CausalConv returns the result for the last of some rows. weights has a row for each tap.
func CausalConv(rows, weights [][]float64, bias []float64) []float64 {
	out := make([]float64, len(weights[0]))
	copy(out, bias)
	for tap, ofTap := range weights {
		if r := len(rows) - len(weights) + tap; r >= 0 {
			for c, weight := range ofTap {
				out[c] += weight * rows[r][c]
			}
		}
	}
	return out
}
