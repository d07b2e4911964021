package parallel

import (
	"runtime"
	"sync/atomic"
	"time"
)

// patience is how long a goroutine polls before it sleeps. Waking one costs tens of microseconds,
// more than many whole calls, so workers stay awake across the gaps between a model's kernels.
const patience = 200 * time.Microsecond

// A pace tells a worker whether polling pays, from the gaps between the calls that borrowed it.
// The callers measure them, since a sleeper's own clock would include the time that it takes to wake.
type pace struct {
	released time.Time
	longGaps atomic.Int32 // in a row, up to tooSparse
}

const tooSparse = 2

func (p *pace) borrowed(now time.Time) {
	if now.Sub(p.released) <= patience {
		p.longGaps.Store(0)
	} else {
		p.longGaps.Store(min(p.longGaps.Load()+1, tooSparse))
	}
}

func (p *pace) patience() time.Duration {
	if p.longGaps.Load() == tooSparse {
		return 0
	}
	return patience
}

// A bell lets one goroutine wait for a condition that others bring about.
type bell struct {
	asleep atomic.Bool
	rung   chan struct{}
}

func (b *bell) init() {
	if b.rung == nil {
		b.rung = make(chan struct{}, 1)
	}
}

// await returns once ready has held.
func (b *bell) await(patience func() time.Duration, ready func() bool) {
	for !poll(patience(), ready) {
		b.asleep.Store(true)
		if ready() && b.asleep.CompareAndSwap(true, false) {
			return
		}
		<-b.rung
	}
}

// ring must follow each change that can make the waiter's condition hold.
func (b *bell) ring() {
	if b.asleep.Load() && b.asleep.CompareAndSwap(true, false) {
		b.rung <- struct{}{}
	}
}

// poll reports whether ready came to hold within patience. Other goroutines get their turns.
func poll(patience time.Duration, ready func() bool) bool {
	const checksPerTurn = 4096
	var start time.Time
	for {
		for range checksPerTurn {
			if ready() {
				return true
			}
		}
		if start.IsZero() {
			start = time.Now()
		}
		if time.Since(start) >= patience {
			return false
		}
		runtime.Gosched()
	}
}
