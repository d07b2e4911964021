//go:build unix

package bench

import (
	"syscall"
	"testing"
	"time"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
)

// BenchmarkSparseCalls makes a small call on two threads every millisecond, and reports the share of a
// core that the process takes.
func BenchmarkSparseCalls(b *testing.B) {
	s := testkit.Seed(b, 1)
	out, x := testkit.View[float32](s, 1, 8, 32, 64), testkit.View[float32](s, 1, 8, 32, 64)
	used := func() time.Duration {
		var usage syscall.Rusage
		testkit.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before, inCalls := used(), time.Duration(0)
	for b.Loop() {
		time.Sleep(time.Millisecond)
		start := time.Now()
		testkit.Must(b, kernels.Attention(out, x, x, x, kernels.AttentionOptions{Threads: 2}))
		inCalls += time.Since(start)
	}
	b.ReportMetric(100*(used()-before).Seconds()/b.Elapsed().Seconds(), "%core")
	b.ReportMetric(inCalls.Seconds()*1e6/float64(b.N), "µs/call")
}
