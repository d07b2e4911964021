//go:build linux && amd64

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestOnlyAWholeReportCounts(t *testing.T) {
	for _, c := range []struct {
		console  string
		status   int
		reported bool
	}{
		{"booting\r\navx512vm: exit status 0\r\n", 0, true},
		{"avx512vm: exit status 137\r\n", 137, true},
		{"avx512vm: exit status 1", 0, false},
		{"Kernel panic\r\n", 0, false},
		{"", 0, false},
	} {
		if status, reported := awaitExit(strings.NewReader(c.console)); status != c.status || reported != c.reported {
			t.Errorf("%q gives %d, %t; want %d, %t", c.console, status, reported, c.status, c.reported)
		}
	}
}

func TestInputs(t *testing.T) {
	root := t.TempDir()
	at := func(name string) string { return filepath.Join(root, name) }
	for _, dir := range []string{"testdata", "cases", "kernels/testdata", "other/testdata"} {
		if err := os.MkdirAll(at(dir), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(at("go.mod"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for vectors, extra := range map[string][]string{"": nil, "absent": nil, "cases": {at("cases")}, at("cases") + "/": {at("cases")}} {
		want := append([]string{at("go.mod"), at("testdata"), at("kernels/testdata")}, extra...)
		if got := inputs(at("kernels"), vectors); !slices.Equal(got, want) {
			t.Errorf("HEED_VECTORS=%s gives %q, want %q", vectors, got, want)
		}
	}
}

func TestGuestEnv(t *testing.T) {
	got := guestEnv([]string{"HOME=/root", "HEED_ISA=avx512", "NOTE=HEED_ISA", "GODEBUG=a=1"})
	if want := []string{"HEED_ISA=avx512", "GODEBUG=a=1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
