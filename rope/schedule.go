package rope

import (
	"fmt"
	"math"

	"github.com/heed/heed/internal/exact"
)

// A schedule gives the frequencies for a text of any length.
type schedule struct {
	logTheta  float64
	amplitude float64

	short       []float64 // for texts of up to shortLength tokens
	shortLength int
	long        []float64 // for longer ones; if nil, short ones are stretched by growth
	growth      float64
}

func newSchedule(pairs int, theta float64, scaling Scaling) (schedule, error) {
	s := schedule{logTheta: exact.Log(theta), amplitude: 1, short: make([]float64, pairs), shortLength: math.MaxInt}
	for n := range s.short {
		s.short[n] = exact.Exp(-s.logTheta * float64(n) / float64(pairs))
	}
	switch scaling.(type) {
	case nil:
		return s, nil
	case Linear, Dynamic, YaRN, Llama3, LongRoPE:
		if err := scaling.scale(&s); err != nil {
			return s, fmt.Errorf("%T: %w", scaling, err)
		}
		return s, nil
	}
	return s, fmt.Errorf("config Scaling is a %T, but must be a Linear, Dynamic, YaRN, Llama3 or LongRoPE value", scaling)
}

// Fill writes the frequencies for a text of the given length.
func (s *schedule) Fill(frequencies []float64, length int) {
	switch {
	case length <= s.shortLength:
		copy(frequencies, s.short)
	case s.long != nil:
		copy(frequencies, s.long)
	default:
		// Raising theta by stretch^(R/(R−2)) slows each pair by a fixed ratio more than the one before.
		stretch := 1 + s.growth*float64(length-s.shortLength)/float64(s.shortLength)
		ratio, slowed := exact.Exp(-exact.Log(stretch)/float64(max(len(s.short)-1, 1))), 1.0
		for n, f := range s.short {
			frequencies[n] = f * slowed
			slowed *= ratio
		}
	}
}
