package memory

import (
	"syscall"
	"unsafe"
)

// wantHugePages takes in the whole of the pages at both ends, or else a matrix of a few megabytes
// would have almost none. The advice changes no content, and the system is free to refuse it.
func wantHugePages(first unsafe.Pointer, bytes uintptr) {
	const huge = 2 << 20
	start, end := uintptr(first)&^(huge-1), (uintptr(first)+bytes+huge-1)&^(huge-1)
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, start, end-start, syscall.MADV_HUGEPAGE)
}
