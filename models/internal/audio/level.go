package audio

import (
	"math"
	"slices"

	"github.com/heed/heed/kernels"
)

// Levels returns the least and the greatest mean square of some samples, over tenths of a second.
func Levels(samples []float32) (quietest, loudest float32) {
	quietest = math.MaxFloat32
	for block := range slices.Chunk(samples, Rate/10) {
		squares, _ := kernels.Dot(block, block, kernels.Options{Threads: 1}) // the lengths match
		if loudest = max(loudest, squares/(Rate/10)); len(block) == Rate/10 {
			quietest = min(quietest, squares/(Rate/10))
		}
	}
	return min(quietest, loudest), loudest
}
