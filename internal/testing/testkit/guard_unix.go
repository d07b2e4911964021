//go:build unix

package testkit

import (
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Guarded returns n zero elements between two unmapped pages, touching the later one if atEnd and
// else the earlier. They last until the test ends.
func Guarded[T any](t testing.TB, n int, atEnd bool) []T {
	page, size := os.Getpagesize(), n*int(unsafe.Sizeof(*new(T)))
	inner := (size + page - 1) / page * page
	memory, err := unix.Mmap(-1, 0, inner+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	Must(t, err)
	t.Cleanup(func() { Must(t, unix.Munmap(memory)) })
	if inner > 0 {
		Must(t, unix.Mprotect(memory[page:page+inner], unix.PROT_READ|unix.PROT_WRITE))
	}
	start := page
	if atEnd {
		start += inner - size
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&memory[start])), n)
}
