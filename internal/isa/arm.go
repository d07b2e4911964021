package isa

// armHas joins what the two libraries say of an optional Arm feature. Only the system knows those,
// and cpuid can ask only Linux and macOS.
func armHas(system string, byCPUID, bySys bool) bool {
	switch system {
	case "linux", "android", "darwin":
		return byCPUID && bySys
	}
	return bySys
}
