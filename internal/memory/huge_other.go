//go:build !linux

package memory

import "unsafe"

func wantHugePages(unsafe.Pointer, uintptr) {}
