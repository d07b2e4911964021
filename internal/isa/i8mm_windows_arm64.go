//go:build !purego

package isa

import "golang.org/x/sys/windows"

// x/sys/cpu does not ask Windows for this feature. Older releases report it only along with SVE's.
func hasI8MM() bool {
	return windows.IsProcessorFeaturePresent(windows.PF_ARM_V82_I8MM_INSTRUCTIONS_AVAILABLE) ||
		windows.IsProcessorFeaturePresent(windows.PF_ARM_SVE_I8MM_INSTRUCTIONS_AVAILABLE)
}
