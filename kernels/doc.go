// Package kernels computes attention, and the other arithmetic of a sequence model's layers.
//
// Every function checks its arguments before it writes anything, is safe to call from many
// goroutines, and allocates nothing once warm. Its results have the same bits for any number of
// threads and on AVX-512, AVX2 and NEON alike.
package kernels

import (
	"cmp"

	"github.com/heed/heed/internal/isa"
)

// ISA names the instruction set that heed runs on: "avx512", "avx2", "neon" or "portable".
//
// It is the first of those that the processor supports. Setting the environment variable HEED_ISA
// to one of the names rules out the ones before it. HEED_ISA also takes the tiers that speed up
// quantised weights, each just before its instruction set: "avx512bf16", "avx512vnni", "avxvnni", "neoni8mm" and "neondot".
// Any other value rules out none.
func ISA() string {
	table := isa.Active()
	return cmp.Or(table.Base, table).Name
}
