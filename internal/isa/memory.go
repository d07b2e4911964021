package isa

import "github.com/klauspost/cpuid/v2"

// skylakeServer is the model number that Skylake's server processors share with Cascade Lake and Cooper Lake,
// which have the same caches.
const skylakeServer = 85

// StreamsNear reports whether weights come from memory faster if prefetched straight into the first-level
// cache. Skylake gains up to a tenth by that, and Zen 4 would lose a third. It changes no result.
var StreamsNear = cpuid.CPU.VendorID == cpuid.Intel && cpuid.CPU.Family == 6 && cpuid.CPU.Model == skylakeServer
