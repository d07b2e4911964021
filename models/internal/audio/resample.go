package audio

import (
	"math"
	"slices"

	"github.com/heed/heed/kernels"
)

// A resampler is a polyphase filter: a sinc in a Blackman window, which cuts off just below half the lower rate.
type resampler struct {
	from, to int64
	taps     int
	phases   [][]float32 // the filter for each fraction of a sample by which an output follows an input

	pending        []float32 // the input that is still needed
	dropped, given int64     // how many inputs came before it, and how many outputs there have been
}

func newResampler(from, to int) *resampler {
	const zeroCrossings, passed, maxPhases = 32, 0.94, 1280 // the usual rates need no more phases, and others are rounded
	r := &resampler{from: int64(from), to: int64(to)}
	if from == to {
		return r
	}
	cutoff := passed * min(1, float64(to)/float64(from))
	half, count := int(zeroCrossings/cutoff)+1, 1
	for count < maxPhases && count*from%to != 0 {
		count++
	}
	r.taps, r.pending, r.phases = 2*half, make([]float32, half-1), make([][]float32, count)
	for phase := range r.phases {
		r.phases[phase] = make([]float32, r.taps)
		for i := range r.taps {
			x, sinc := math.Pi*(float64(i-half+1)-float64(phase)/float64(count)), cutoff
			if x != 0 {
				sinc = math.Sin(cutoff*x) / x
			}
			r.phases[phase][i] = float32(sinc * (0.42 + 0.5*math.Cos(x/float64(half)) + 0.08*math.Cos(2*x/float64(half))))
		}
	}
	return r
}

// appendTo appends the outputs that more input allows.
func (r *resampler) appendTo(out, input []float32, last bool) []float32 {
	if r.from == r.to {
		return append(out, input...)
	}
	if r.pending = append(r.pending, input...); last {
		r.pending = append(r.pending, make([]float32, r.taps/2)...)
	}
	for ; ; r.given++ {
		first := int(r.given*r.from/r.to - r.dropped)
		if first+r.taps > len(r.pending) {
			r.pending, r.dropped = slices.Delete(r.pending, 0, first), r.dropped+int64(first)
			return out
		}
		filter := r.phases[r.given*r.from%r.to*int64(len(r.phases))/r.to]
		sample, _ := kernels.Dot(filter, r.pending[first:][:r.taps], kernels.Options{Threads: 1}) // the lengths match
		out = append(out, sample)
	}
}
