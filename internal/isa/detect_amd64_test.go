//go:build !purego

package isa

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/micro"
)

func TestOneMissingFeatureRulesAnISAOut(t *testing.T) {
	defer func(before bool) { fastPairs = before }(fastPairs)
	fastPairs = true
	for missing, want := range map[string]string{
		"nothing": "avx512bf16", "AVXVNNI": "avx512bf16", "AVX512BF16": "avx512vnni", "AVX512VNNI": "avx512",
		"AVX512F": "avxvnni", "AVX512DQ": "avxvnni", "AVX512BW": "avxvnni", "AVX512VL": "avxvnni",
		"AVX512F AVXVNNI": "avx2",
		"AVX":             "portable", "AVX2": "portable", "FMA3": "portable", "F16C": "portable",
	} {
		tables := supported(func(feature string) bool { return !slices.Contains(strings.Fields(missing), feature) })
		if got := choose(append(tables, &micro.Portable), "").Name; got != want {
			t.Errorf("without %s the choice is %s, want %s", missing, got, want)
		}
	}
}

// The environment is read at start-up, so each case takes a new process.
func TestEnvironmentLowersTheChoice(t *testing.T) {
	ifAvailable := func(table *micro.Table, otherwise string) string {
		if slices.Contains(Available(), table) {
			return table.Name
		}
		return otherwise
	}
	avx2 := ifAvailable(&micro.AVX2, "portable")
	withoutAVX512 := ifAvailable(&micro.AVXVNNI, avx2)
	withoutVNNI := ifAvailable(&micro.AVX512, withoutAVX512)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for setting, want := range map[string]string{
		"HEED_ISA=":                  choose(Available(), "").Name,
		"HEED_ISA=avx512":            withoutVNNI,
		"GODEBUG=cpu.avx512vnni=off": withoutVNNI,
		"HEED_ISA=avx2":              avx2,
		"HEED_ISA=portable":          "portable",
		"GODEBUG=cpu.avx512f=off":    withoutAVX512,
		"GODEBUG=cpu.avx512dq=off":   withoutAVX512,
		"GODEBUG=cpu.avx512bw=off":   withoutAVX512,
		"GODEBUG=cpu.avx512vl=off":   withoutAVX512,
		"GODEBUG=cpu.avx2=off":       "portable",
		"GODEBUG=cpu.avx=off":        "portable",
		"GODEBUG=cpu.fma=off":        "portable",
		"GODEBUG=cpu.all=off":        "portable",
	} {
		child := exec.Command(self, "-test.run=^TestExpectedISA$", "-test.v")
		child.Env = append(os.Environ(), "HEED_ISA=", "HEED_EXPECT_ISA="+want, setting)
		if output, err := child.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
			t.Errorf("%s: %v\n%s", setting, err, output)
		}
	}
}
