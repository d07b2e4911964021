package main

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/heed/heed/bench/workload"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/testing/testkit"
)

func matches(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("%s does not match:\n%s", pattern, text)
	}
}

func TestBenchReport(t *testing.T) {
	if testing.Short() {
		t.Skip("too long for -short")
	}
	report := succeeds(t, "bench", "softmax-1k")
	matches(t, report, `^processor +\S.*\nISA +`+isa.Active().Name+`\nthreads +1 of \d+\npeak +[\d.]+ GFLOP/s`)
	matches(t, report, `\n 1/1 +softmax-1k +[\d.]+ [µm]?s +[\d.]+ GB/s +\*?(\d\d?|100)% +~?[\d.]+x +\de-0\d ok\n\n`)
}

func TestBenchTSV(t *testing.T) {
	if testing.Short() {
		t.Skip("too long for -short")
	}
	testkit.Procs(t, 2)
	const times = `\t\d+\.\d{4}\t\d+\.\d{4}\n`
	matches(t, succeeds(t, "bench", "-tsv", "-threads", "0", "softmax-vocab", "softmax-1k"),
		`^workload\tpeer\tthreads\tmedian_ms\tmin_ms\nsoftmax-vocab\theed\t2`+times+`softmax-1k\theed\t2`+times+`$`)
}

func TestCurveDoublesTheThreadsUpToAll(t *testing.T) {
	var out strings.Builder
	testkit.Must(t, printCurve(&out, []string{"a"}, 6, func(threads int) ([]float64, error) { return []float64{0.012 / float64(threads)}, nil }))
	if want := "a\t1\t12.0000\t1.00\na\t2\t6.0000\t2.00\na\t4\t3.0000\t4.00\na\t6\t2.0000\t6.00\n"; out.String() != want {
		t.Errorf("got %q", out.String())
	}
	fails(t, 2, `no workload "softmax-2k"`, "bench", "-scaling", "softmax-2k")
}

func TestBenchRefusesBeforeItRuns(t *testing.T) {
	fails(t, 2, `no workload "softmax-2k"`, "bench", "softmax-1k", "softmax-2k")
	fails(t, 2, "-threads is -1", "bench", "-threads", "-1")
	fails(t, 2, `"two"`, "bench", "-threads", "two")
}

func TestBenchPrintsNoTimeForAFailure(t *testing.T) {
	broken := []workload.Workload{{Name: "broken", Prepare: func() (*workload.Problem, error) { return nil, errors.New("no room") }}}
	var tsv strings.Builder
	testkit.Refused(t, printTSV(&tsv, broken, 1), "broken: no room")
	matches(t, tsv.String(), `min_ms\n$`)
}

func TestDuration(t *testing.T) {
	for seconds, want := range map[float64]string{14.26e-6: "14.3 µs", 999.7e-6: "1 ms", 0.2304: "230 ms", 31.04: "31 s "} {
		if got := duration(seconds); got != want {
			t.Errorf("%v s is %q, want %q", seconds, got, want)
		}
	}
}
