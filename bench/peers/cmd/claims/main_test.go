package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
)

func TestEachClaimGivesItsTablesAndChart(t *testing.T) {
	rows := map[string][]string{
		"rnope": {"QK-Norm", "Alternating: NoPE layers", "All full"}, "roberta": {"Dynamic"},
		"ponet": {"Attention", "Gain"}, "transformer-xl": {"Trained without"},
	}
	text := filepath.Join(t.TempDir(), "text")
	testkit.Must(t, os.WriteFile(text, []byte(strings.Repeat("Light is bent by a prism. ", 4000)), 0o600))
	for name := range claims {
		var out strings.Builder
		l, image := lab{seeds: 1, effort: 0.004, textFile: text, progress: io.Discard}, filepath.Join(t.TempDir(), "chart.svg")
		testkit.Must(t, l.run(&out, name, image))
		for _, row := range rows[name] {
			if !strings.Contains(out.String(), "\n| "+row+" | ") || strings.Contains(out.String(), "|  |") {
				t.Errorf("%s lacks the row %q, or has an empty cell:\n%s", name, row, &out)
			}
		}
		if drawn, err := os.ReadFile(image); err != nil || !strings.Contains(string(drawn), rows[name][0]) {
			t.Errorf("%s: the chart lacks %q (%v)", name, rows[name][0], err)
		}
	}
}

func TestAMissingTextIsAnError(t *testing.T) {
	l := lab{seeds: 1, effort: 1, textFile: "absent.txt"}
	testkit.Refused(t, l.run(io.Discard, "roberta", ""), "absent.txt")
}

func TestAHaystackHasOneNeedle(t *testing.T) {
	random := seeded(0)
	for length := 6; length < 200; length++ {
		e, at := haystack(random, length)
		markers := 0
		for _, id := range e.IDs[:length-1] {
			if id == marker {
				markers++
			}
		}
		if len(e.IDs) != length || markers != 1 || e.IDs[at] != marker || e.IDs[at+1] != e.Labels[length-1] {
			t.Fatalf("%v has the labels %v and a needle at %d", e.IDs, e.Labels, at)
		}
	}
}
