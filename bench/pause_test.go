package bench

import (
	"runtime"
	"runtime/metrics"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heed/heed/bench/workload"
	"github.com/heed/heed/internal/testing/testkit"
)

// BenchmarkStopTheWorld reports how long the garbage collector waits for goroutines to stop while
// swa-16k keeps every processor busy. Assembly cannot be preempted, so this shows the longest
// microkernel call, or else the longest time that the system took a processor away.
func BenchmarkStopTheWorld(b *testing.B) {
	w, err := workload.Named("swa-16k")
	testkit.Must(b, err)
	p, err := w.Prepare()
	testkit.Must(b, err)
	if runtime.GOMAXPROCS(0) < 2 {
		b.Skip("the collector needs a second processor to find a kernel running")
	}

	before, stop := stoppingTimes(), keepCollecting()
	for b.Loop() {
		testkit.Must(b, p.Call(0))
	}
	stop()
	after := stoppingTimes()

	var waits []float64 // in order, each as the upper edge of its bucket
	for i, count := range after.Counts {
		waits = append(waits, slices.Repeat(after.Buckets[i+1:i+2], int(count-before.Counts[i]))...)
	}
	if len(waits) == 0 {
		b.Fatal("the collector never ran")
	}
	b.ReportMetric(float64(len(waits)), "stops")
	b.ReportMetric(1e3*waits[len(waits)/2], "median-wait-ms")
	b.ReportMetric(1e3*waits[len(waits)-1], "longest-wait-ms")
}

func stoppingTimes() *metrics.Float64Histogram {
	samples := []metrics.Sample{{Name: "/sched/pauses/stopping/gc:seconds"}}
	metrics.Read(samples)
	return samples[0].Value.Float64Histogram()
}

// keepCollecting forces one collection after another until stop is called.
func keepCollecting() (stop func()) {
	var stopped atomic.Bool
	done := make(chan struct{})
	go func() {
		defer close(done)
		for !stopped.Load() {
			time.Sleep(time.Millisecond)
			runtime.GC()
		}
	}()
	return func() {
		stopped.Store(true)
		<-done
	}
}
