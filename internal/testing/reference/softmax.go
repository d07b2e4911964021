// Package reference is each of heed's formulas in float64, as a few obvious loops.
// It shares no code with the kernels, which tests and benchmarks hold to it.
package reference

import (
	"math"

	"github.com/heed/heed/tensor"
)

// Widen returns the values of xs.
func Widen[T tensor.Float](xs []T) []float64 {
	wide := make([]float64, len(xs))
	for i, x := range xs {
		switch x := any(x).(type) {
		case float32:
			wide[i] = float64(x)
		case tensor.Float16:
			wide[i] = float64(x.Float32())
		case tensor.BFloat16:
			wide[i] = float64(x.Float32())
		}
	}
	return wide
}

// LogSoftmax returns the log-softmax of scale·x, and the log-sum-exp that it subtracts.
func LogSoftmax(x []float64, scale float64) (logs []float64, logSumExp float64) {
	best := math.Inf(-1)
	for _, v := range x {
		best = max(best, scale*v)
	}
	logs = make([]float64, len(x))
	if math.IsInf(best, -1) {
		for i := range logs {
			logs[i] = best
		}
		return logs, best
	}
	sum := 0.0
	for _, v := range x {
		sum += math.Exp(scale*v - best)
	}
	for i, v := range x {
		logs[i] = scale*v - best - math.Log(sum)
	}
	return logs, best + math.Log(sum)
}

// Softmax returns the softmax of scale·x.
func Softmax(x []float64, scale float64) []float64 {
	probabilities, _ := LogSoftmax(x, scale)
	for i, log := range probabilities {
		probabilities[i] = math.Exp(log)
	}
	return probabilities
}
