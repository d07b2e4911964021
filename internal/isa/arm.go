package isa

// armHas joins what the two libraries say of an optional Arm feature. Only the system knows those,
// and a library that cannot ask it has no say.
func armHas(system string, byCPUID, bySys bool) bool {
	switch system {
	case "linux", "android":
		return byCPUID && bySys
	case "darwin", "ios":
		return byCPUID
	}
	return bySys
}
