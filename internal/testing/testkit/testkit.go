// Package testkit is what heed's tests share: every ISA, guarded memory, comparisons and digests.
package testkit

import (
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/internal/testing/reference"
)

// The special values, as float32.
var (
	NaN = float32(math.NaN())
	Inf = float32(math.Inf(1))
)

// EachISA runs test as a subtest on every instruction set and tier present, or only on HEED_ISA.
// The choice is global, so tests that use it must not be parallel.
func EachISA(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	tables, err := isa.Requested()
	Must(t, err)
	eachTable(t, tables, test)
}

// EachBaseISA is [EachISA] for a test without quantised products. It leaves out each tier whose base
// runs, since the two share every other microkernel.
func EachBaseISA(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	tables, err := isa.Requested()
	Must(t, err)
	repeats := func(table *micro.Table) bool { return slices.Contains(tables, table.Base) }
	eachTable(t, slices.DeleteFunc(slices.Clone(tables), repeats), test)
}

func eachTable(t *testing.T, tables []*micro.Table, test func(t *testing.T)) {
	t.Helper()
	for _, table := range tables {
		t.Run(table.Name, func(t *testing.T) {
			defer isa.Use(table)()
			test(t)
		})
	}
}

// Procs sets GOMAXPROCS for the rest of the test, so that Threads counts on a small machine too.
func Procs(t testing.TB, n int) {
	previous := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(previous) })
	t.Cleanup(parallel.Pretend(parallel.Machine{Cores: n}))
}

// Rounds returns how many rounds a property test runs: n, or a few with -short, as under emulation.
func Rounds(n int) int {
	if testing.Short() {
		return max(n/10, 3)
	}
	return n
}

// Must stops the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Refused checks that err is an error that mentions each of the phrases.
func Refused(t testing.TB, err error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one that mentions %q", phrases)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("error %q does not mention %q", err, phrase)
		}
	}
}

// Close checks that |got − want| ≤ atol + rtol·|want| everywhere. A wanted NaN or infinity must be
// matched, and a wanted value beyond float32's range counts as infinite.
func Close[W float32 | float64](t testing.TB, what string, got []float32, want []W, atol, rtol float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d values, want %d", what, len(got), len(want))
	}
	for i, g := range reference.Widen(got) {
		w := float64(want[i])
		near := !math.IsInf(w, 0) && math.Abs(g-w) <= atol+rtol*math.Abs(w)
		if !near && got[i] != float32(w) && !(math.IsNaN(g) && math.IsNaN(w)) {
			t.Fatalf("%s[%d] = %g, want %g within %g + %g relative", what, i, g, w, atol, rtol)
		}
	}
}

// SameBits checks that got is want, bit for bit but for the payloads of NaNs.
func SameBits(t testing.TB, what string, got, want []float32) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d values, want %d", what, len(got), len(want))
	}
	for i := range got {
		if g, w := canonicalBits(got[i]), canonicalBits(want[i]); g != w {
			t.Fatalf("%s[%d] = %g (%#08x), want %g (%#08x)", what, i, got[i], g, want[i], w)
		}
	}
}

func canonicalBits(x float32) uint32 {
	if math.IsNaN(float64(x)) {
		return 0x7FC00000
	}
	return math.Float32bits(x)
}

// NoAllocs checks that call allocates nothing once warm, with four processors to work on.
// (testing.AllocsPerRun would leave it one.)
func NoAllocs(t testing.TB, call func() error) {
	t.Helper()
	Procs(t, 4)
	Must(t, call())
	// The runtime allocates now and then as goroutines first sleep, so one clean round is enough.
	const rounds, calls = 20, 3
	var before, after runtime.MemStats
	for range rounds {
		runtime.ReadMemStats(&before)
		for range calls {
			Must(t, call())
		}
		if runtime.ReadMemStats(&after); after.Mallocs == before.Mallocs {
			return
		}
	}
	t.Errorf("%d warm calls made %d allocations, want none", calls, after.Mallocs-before.Mallocs)
}

// Root returns the folder of the module under test.
func Root(t testing.TB) string {
	dir, err := os.Getwd()
	Must(t, err)
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		if filepath.Dir(dir) == dir {
			t.Fatal("no go.mod above the working directory")
		}
		dir = filepath.Dir(dir)
	}
}

// Vectors returns the folder of conformance cases: HEED_VECTORS, or else testdata.
// A relative path counts from the module's root.
func Vectors(t testing.TB) string {
	dir := os.Getenv("HEED_VECTORS")
	if dir == "" {
		dir = "testdata"
	}
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(Root(t), dir)
}
