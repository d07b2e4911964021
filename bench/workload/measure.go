package workload

import (
	"fmt"
	"math/bits"
	"runtime"
	"time"

	"github.com/heed/heed/bench/peak"
)

// A Trial is a workload that is warm, and whose output has passed the check.
type Trial struct {
	problem *Problem
	threads int
	warmUp  peak.Times
	worst   float64
}

// Start prepares, warms up and checks the workload.
func (w Workload) Start(threads int) (*Trial, error) {
	runtime.GC() // the inputs of the workload before may be large
	p, err := w.Prepare()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", w.Name, err)
	}
	t := &Trial{problem: p, threads: threads}
	t.warmUp = peak.Time(50*time.Millisecond, 1, func() { err = p.Call(threads) })
	if err != nil {
		return nil, fmt.Errorf("%s: %w", w.Name, err)
	}
	t.worst, err = w.Check(p)
	return t, err
}

// Time times calls until span has passed and there are at least so many.
func (t *Trial) Time(span time.Duration, atLeast int) peak.Times {
	runtime.GC()                                                              // or collecting the check's garbage would run beside the calls
	return peak.Time(span, atLeast, func() { _ = t.problem.Call(t.threads) }) // Start saw it succeed
}

// Time times the workload as the native peers are timed: a warm-up, the check, then 0.4 s and three calls at least.
func (w Workload) Time(threads int) (peak.Times, error) {
	t, err := w.Start(threads)
	if err != nil {
		return nil, err
	}
	return t.Time(400*time.Millisecond, 3), nil
}

// A Result is a quick measurement of a workload.
type Result struct {
	Heed, Plain Estimate
	Peak        float64 // of the workload's limit, in the unit of [Workload.Rate]
	OwnPeak     bool    // no bare loop was as fast as the workload's fastest call, so Peak is the rate of that
	Error       float64 // as [Workload.Check] returns it
}

// An Estimate is the time of one call.
type Estimate struct {
	Seconds float64
	Sampled bool // a part of the work was timed, and the time scaled up
}

// Measure takes about a second, given the machine's peak GFLOP/s on those threads.
func (w Workload) Measure(threads int, gflops float64) (Result, error) {
	const (
		span      = 250 * time.Millisecond
		shortSpan = 100 * time.Millisecond
		tooLong   = 2 // seconds, at the peak rate
	)
	timed := w
	if w.Sample != nil && float64(w.Flops)/1e9/gflops > tooLong {
		timed = *w.Sample
	}
	t, err := timed.Start(threads)
	if err != nil {
		return Result{}, err
	}
	times := t.warmUp
	if times[0] < span.Seconds() {
		times = t.Time(span, 1)
	}
	r := Result{Heed: Estimate{Seconds: times.Median()}, Plain: t.problem.timePlain(shortSpan), Error: t.worst}
	if timed.Flops != w.Flops {
		scale := float64(w.Flops) / float64(timed.Flops)
		r.Heed, r.Plain = Estimate{r.Heed.Seconds * scale, true}, Estimate{r.Plain.Seconds * scale, true}
	}

	best, _ := timed.Rate(times[0])
	r.Peak, r.OwnPeak = limit(best, func(try int) float64 {
		switch span := shortSpan << try; {
		case w.Limit == Integer:
			return peak.MultiplyBytes(threads, span)
		case w.Limit == Read:
			return peak.Read(int(w.Bytes), threads, span)
		case w.Limit == Copy:
			return peak.Copy(int(w.Bytes), threads, span)
		case try > 0:
			return peak.MulAdd(threads, span)
		}
		return gflops
	})
	return r, nil
}

// limit returns a rate that no call has passed. A bare loop that loses to a kernel was most likely
// disturbed, so it gets further tries. If it loses those too, the kernel has shown what the machine can do.
func limit(fastestCall float64, bareLoop func(try int) float64) (rate float64, own bool) {
	for try := range 3 {
		if rate := bareLoop(try); rate >= fastestCall {
			return rate, false
		}
	}
	return fastestCall, true
}

// timePlain times the plain loop: on a sample, and then as a whole if that fits in span.
func (p *Problem) timePlain(span time.Duration) Estimate {
	start := time.Now()
	if done := len(p.sample(span)); done < p.Parts {
		return Estimate{time.Since(start).Seconds() * float64(p.Parts) / float64(done), true}
	}
	return Estimate{Seconds: peak.Time(span, 1, func() {
		for part := range p.Parts {
			p.Plain(part)
		}
	}).Median()}
}

// sample does parts of the plain loop for as long as span, and returns which. In bit-reversed order
// any first few are evenly spread, which matters where they differ in size.
func (p *Problem) sample(span time.Duration) (done []int) {
	width, start := bits.Len(uint(p.Parts-1)), time.Now()
	for i := uint(0); len(done) < p.Parts && (i == 0 || time.Since(start) < span); i++ {
		if part := int(bits.Reverse(i) >> (bits.UintSize - width)); part < p.Parts {
			p.Plain(part)
			done = append(done, part)
		}
	}
	return done
}
