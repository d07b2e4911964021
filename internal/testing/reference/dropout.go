package reference

import "github.com/heed/heed/kernels"

// DropFactor returns what dropout multiplies an element by.
func DropFactor(drop kernels.Drop, row, col int) float64 {
	splitMix := func(x uint64) uint64 {
		x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
		x = (x ^ x>>27) * 0x94D049BB133111EB
		return x ^ x>>31
	}
	stream := splitMix(splitMix(drop.Seed+0x9E3779B97F4A7C15) + uint64(row)*0x9E3779B97F4A7C15)
	x := uint32(stream) + uint32(col)*0x9E3779B9
	x = (x^x>>16)*0x85EBCA6B ^ uint32(stream>>32)
	x = (x ^ x>>13) * 0xC2B2AE35
	if float32(int32(x))/(1<<32) < drop.Rate-0.5 {
		return 0
	}
	return 1 / (1 - float64(drop.Rate))
}
