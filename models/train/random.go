package train

import (
	"encoding/binary"
	"math/rand/v2"
)

// What random numbers are drawn for. A saved run depends on these values.
const (
	forWeights = iota
	forHoldingOut
	forOrder
	forMasks
	forDropout
	forEvaluation
)

// stream returns random numbers that depend on its arguments alone.
func stream(seed, purpose, index uint64) *rand.Rand {
	var key [32]byte
	for i, word := range []uint64{seed, purpose, index} {
		binary.LittleEndian.PutUint64(key[8*i:], word)
	}
	return rand.New(rand.NewChaCha8(key))
}
