package reference

import (
	"math"

	"github.com/heed/heed/tensor"
)

// Sequence returns the values of x as [token][channel]. A mask is true for its real tokens.
func Sequence(x tensor.Matrix[float32]) [][]float64 {
	rows := make([][]float64, x.Rows)
	for token := range rows {
		rows[token] = Widen(x.Row(token))
	}
	return rows
}

// MaxOver returns each channel's maximum over the tokens that are chosen.
func MaxOver(x [][]float64, channels int, chosen func(token int) bool) []float64 {
	best := make([]float64, channels)
	for c := range best {
		best[c] = math.Inf(-1)
	}
	for token, row := range x {
		if chosen(token) {
			for c, v := range row {
				best[c] = max(best[c], v)
			}
		}
	}
	return best
}

// InWindow reports whether token u lies in the local window of token t.
func InWindow(u, t, window int) bool { return t-u <= (window-1)/2 && u-t <= window/2 }

// Mean returns each channel's mean over the real tokens, or zeros if there are none.
func Mean(x [][]float64, channels int, mask []bool) []float64 {
	mean, count := make([]float64, channels), 0.0
	for token, row := range x {
		if mask[token] {
			count++
			for c, v := range row {
				mean[c] += v
			}
		}
	}
	for c := range mean {
		mean[c] /= max(count, 1)
	}
	return mean
}

// GlobalPool returns the attention of the mean of q over the real tokens of k.
func GlobalPool(q, k [][]float64, channels, heads int, mask []bool) []float64 {
	mean, out, dim := Mean(q, channels, mask), make([]float64, channels), channels/heads
	for start := 0; start < channels; start += dim {
		var keys [][]float64
		var scores []float64
		for token, row := range k {
			if mask[token] {
				key, score := row[start:start+dim], 0.0
				for d, v := range key {
					score += mean[start+d] * v
				}
				keys, scores = append(keys, key), append(scores, score)
			}
		}
		for i, weight := range Softmax(scores, 1/math.Sqrt(float64(dim))) {
			for d, v := range keys[i] {
				out[start+d] += weight * v
			}
		}
	}
	return out
}

// PoNet is the input of PoNet's token mixing.
type PoNet struct {
	Global               []float64
	Gate, Segment, Local [][]float64
	Segments             []int
	Mask, Special        []bool
	Window               int
}

// Mix returns the mixed row of token t.
func (p PoNet) Mix(t int) []float64 {
	const leftOut = -10_000
	out := make([]float64, len(p.Global))
	if !p.Mask[t] {
		return out
	}
	for c := range out {
		segment, local := math.Inf(-1), math.Inf(-1)
		for u := range p.Mask {
			s, l := p.Segment[u][c], p.Local[u][c]
			if !p.Mask[u] {
				s, l = leftOut, leftOut
			} else if p.Special[u] {
				l = leftOut
			}
			if p.Segments[u] == p.Segments[t] {
				segment = max(segment, s)
			}
			if InWindow(u, t, p.Window) {
				local = max(local, l)
			}
		}
		if p.Special[t] {
			segment, local = 0, 0
		}
		out[c] = (p.Global[c]+segment)*p.Gate[t][c] + local
	}
	return out
}
