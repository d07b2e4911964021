// Package memory allocates on Go's heap, so the garbage collector counts and frees all of it.
package memory

import "unsafe"

// Line is the bytes in a cache line.
const Line = 64

// Aligned returns n zeros that start on a cache line. T must hold no pointers.
func Aligned[T any](n int) []T {
	size := int(unsafe.Sizeof(*new(T)))
	all := make([]T, n+Line/size)
	return all[int(-uintptr(unsafe.Pointer(&all[0]))%Line)/size:][:n:n]
}

// Streamed is Aligned and WillStream.
func Streamed[T any](n int) []T {
	data := Aligned[T](n)
	WillStream(data)
	return data
}

// WillStream is for new weights and caches, which are read from end to end again and again.
// On huge pages they take a 512th of the page faults and of the walks through page tables.
func WillStream[T any](data []T) {
	const least = 64 << 10 // so that a small model does not take megabytes
	if bytes := uintptr(len(data)) * unsafe.Sizeof(*new(T)); bytes >= least {
		wantHugePages(unsafe.Pointer(&data[0]), bytes)
	}
}
