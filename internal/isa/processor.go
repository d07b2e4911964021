package isa

import (
	"github.com/klauspost/cpuid/v2"

	"github.com/heed/heed/internal/micro"
)

// What follows is chosen by the processor's make, and changes no result.

const (
	// skylakeServer is the model number that Skylake's server processors share with Cascade Lake and Cooper Lake,
	// which have the same caches.
	skylakeServer = 85
	zen5          = 26 // its family
)

// StreamsNear reports whether float weights come from memory faster if prefetched straight into the first-level
// cache. Skylake gains up to a tenth by that, and Zen 4 would lose a third.
var StreamsNear = cpuid.CPU.VendorID == cpuid.Intel && cpuid.CPU.Family == 6 && cpuid.CPU.Model == skylakeServer

// StreamPrefetch is how to prefetch one long stream of quantised weights.
var StreamPrefetch = func() int {
	switch amd := cpuid.CPU.VendorID == cpuid.AMD; {
	case amd && cpuid.CPU.Family < zen5:
		return micro.PrefetchNone // any would get in the way of its own prefetcher
	case amd || StreamsNear:
		return micro.PrefetchNear
	}
	return micro.PrefetchFar
}()

// fastPairs reports whether VDPBF16PS beats the two multiply-adds that it stands for. Intel's takes longer.
var fastPairs = cpuid.CPU.VendorID == cpuid.AMD
