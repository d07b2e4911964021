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

// OneStream reports whether one core reads memory fastest in a single stream, prefetched into the first-level cache.
var OneStream = cpuid.CPU.VendorID == cpuid.AMD && cpuid.CPU.Family >= zen5

// StreamsNear reports whether float weights come from memory faster if prefetched straight into the first-level
// cache. Skylake and Zen 5 gain up to a tenth by that, and Zen 4 would lose a third.
var StreamsNear = OneStream || cpuid.CPU.VendorID == cpuid.Intel && cpuid.CPU.Family == 6 && cpuid.CPU.Model == skylakeServer

// StreamPrefetch is how to prefetch one long stream of quantised weights.
var StreamPrefetch = func() int {
	switch {
	case StreamsNear:
		return micro.PrefetchNear
	case cpuid.CPU.VendorID == cpuid.AMD:
		return micro.PrefetchNone // any would get in the way of its own prefetcher
	}
	return micro.PrefetchFar
}()

// fastPairs reports whether VDPBF16PS beats the two multiply-adds that it stands for. Intel's takes longer.
var fastPairs = cpuid.CPU.VendorID == cpuid.AMD
