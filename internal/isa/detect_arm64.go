//go:build !purego

package isa

import (
	"runtime"

	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/cpu"

	"github.com/heed/heed/internal/micro"
)

// Every arm64 processor has NEON.
func assembled() []*micro.Table {
	if armHas(runtime.GOOS, cpuid.CPU.Has(cpuid.ASIMDDP), cpu.ARM64.HasASIMDDP) {
		return []*micro.Table{&micro.NEONDot, &micro.NEON}
	}
	return []*micro.Table{&micro.NEON}
}
