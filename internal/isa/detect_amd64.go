//go:build !purego

package isa

import (
	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/cpu"

	"github.com/heed/heed/internal/micro"
)

func assembled() []*micro.Table { return supported(hasFeature) }

// hasFeature asks both libraries. Only x/sys/cpu obeys GODEBUG=cpu.*, and only cpuid knows F16C.
func hasFeature(name string) bool {
	switch name {
	case "AVX":
		return cpuid.CPU.Has(cpuid.AVX) && cpu.X86.HasAVX
	case "AVX2":
		return cpuid.CPU.Has(cpuid.AVX2) && cpu.X86.HasAVX2
	case "FMA3":
		return cpuid.CPU.Has(cpuid.FMA3) && cpu.X86.HasFMA
	case "F16C":
		return cpuid.CPU.Has(cpuid.F16C)
	case "AVX512F":
		return cpuid.CPU.Has(cpuid.AVX512F) && cpu.X86.HasAVX512 && cpu.X86.HasAVX512F
	case "AVX512DQ":
		return cpuid.CPU.Has(cpuid.AVX512DQ) && cpu.X86.HasAVX512DQ
	case "AVX512BW":
		return cpuid.CPU.Has(cpuid.AVX512BW) && cpu.X86.HasAVX512BW
	case "AVX512VL":
		return cpuid.CPU.Has(cpuid.AVX512VL) && cpu.X86.HasAVX512VL
	case "AVX512VNNI":
		return cpuid.CPU.Has(cpuid.AVX512VNNI) && cpu.X86.HasAVX512VNNI
	case "AVX512BF16":
		return cpuid.CPU.Has(cpuid.AVX512BF16) && cpu.X86.HasAVX512BF16
	case "AVXVNNI":
		return cpuid.CPU.Has(cpuid.AVXVNNI) && cpu.X86.HasAVXVNNI
	}
	return false
}

// supported returns the tables whose every feature is there.
func supported(has func(feature string) bool) []*micro.Table {
	var tables []*micro.Table
	for _, table := range []*micro.Table{&micro.AVX512BF16, &micro.AVX512VNNI, &micro.AVX512, &micro.AVXVNNI, &micro.AVX2} {
		complete := true
		for _, feature := range table.Features {
			complete = complete && has(feature)
		}
		if complete {
			tables = append(tables, table)
		}
	}
	return tables
}
