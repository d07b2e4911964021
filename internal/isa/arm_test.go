package isa

import "testing"

func TestArmFeaturesComeFromTheLibrariesThatCanAsk(t *testing.T) {
	for system, want := range map[string][2]bool{"linux": {false, false}, "darwin": {false, false}, "windows": {false, true}} {
		if got := [2]bool{armHas(system, true, false), armHas(system, false, true)}; got != want || !armHas(system, true, true) {
			t.Errorf("on %s, cpuid alone and x/sys alone give %v, want %v", system, got, want)
		}
	}
}
