package rope

import (
	"math"

	"github.com/heed/heed/internal/micro"
)

// ratesPerPair is the number of rows in micro.AnglesArgs.Rates.
const ratesPerPair = 2 * micro.PositionDigits

// NewRates returns frequencies in the form that the kernels read.
func NewRates(frequencies []float64) []float32 {
	rates := make([]float32, ratesPerPair*len(frequencies))
	fillRates(rates, frequencies)
	return rates
}

// fillRates writes frequencies in the form of micro.AnglesArgs.Rates.
func fillRates(rates []float32, frequencies []float64) {
	const (
		fineBits = 64 - micro.CoarseBits
		unit     = 4 * 0x1p-64 // in quarter turns
	)
	pairs := len(frequencies)
	for n, f := range frequencies {
		turns := f / (2 * math.Pi)
		phase := int64((turns-math.Floor(turns))*0x1p63) << 1 // whole turns overflow, and so drop out
		for digit := range micro.PositionDigits {
			fine := phase << micro.CoarseBits >> micro.CoarseBits
			rates[2*digit*pairs+n] = float32((phase-fine)>>fineBits) * (unit * (1 << fineBits))
			rates[(2*digit+1)*pairs+n] = float32(float64(fine)) * unit
			phase <<= micro.DigitBits
		}
	}
}
