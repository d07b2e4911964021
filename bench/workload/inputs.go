package workload

import (
	"math"
	"math/rand/v2"
	"unsafe"
)

// aligned returns n zero elements that start on a cache line.
func aligned[T any](n int) []T {
	const cacheLine = 64
	size := unsafe.Sizeof(*new(T))
	memory := make([]T, n+cacheLine)
	return memory[-uintptr(unsafe.Pointer(&memory[0]))%cacheLine/size:][:n:n]
}

// output returns n NaNs that start on a cache line, so that no check passes on an unwritten element.
func output(n int) []float32 {
	out, nan := aligned[float32](n), float32(math.NaN())
	for i := range out {
		out[i] = nan
	}
	return out
}

// normal returns n roughly normal values of variance 1 that start on a cache line.
// Each is the sum of three uniform ones cut from one random word, as the largest inputs need 67 million.
func normal(seed uint64, n int) []float32 {
	const bits = 21
	const mask, half = 1<<bits - 1, 1 << (bits - 1)
	values, random := aligned[float32](n), rand.NewPCG(seed, 0)
	for i := range values {
		word := random.Uint64()
		values[i] = float32(int32(word&mask+word>>bits&mask+word>>(2*bits)&mask)-3*half) / half
	}
	return values
}
