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
	tables := []*micro.Table{&micro.NEONI8MM, &micro.NEONDot, &micro.NEON}
	switch {
	case !armHas(runtime.GOOS, cpuid.CPU.Has(cpuid.ASIMDDP), cpu.ARM64.HasASIMDDP):
		return tables[2:]
	case !armHas(runtime.GOOS, cpuid.CPU.Has(cpuid.I8MM), hasI8MM()):
		return tables[1:]
	}
	return tables
}
