package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long a goroutine polls before it sleeps. Waking one costs tens of microseconds,
// more than many whole calls, so workers stay awake across the gaps between a model's kernels.
const patience = 200 * time.Microsecond

// A pace tells workers whether polling pays, from the gaps between the calls that borrowed them.
// The callers measure them, since a sleeper's own clock would include the time that it takes to wake.
type pace struct {
	released time.Duration
	longGaps atomic.Int32 // in a row, up to tooSparse
}

const tooSparse = 2

func (p *pace) borrowed(now time.Duration) {
	if now-p.released <= patience {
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

// A Gate lets tasks wait for conditions that other tasks of their loop bring about.
type Gate struct {
	sleepers atomic.Int32
	mutex    sync.Mutex
	changed  sync.Cond
}

// Await returns once ready has held.
func (g *Gate) Await(ready func() bool) {
	if poll(patience, ready) {
		return
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.changed.L == nil {
		g.changed.L = &g.mutex
	}
	for g.sleepers.Add(1); !ready(); {
		g.changed.Wait()
	}
	g.sleepers.Add(-1)
}

// Signal must follow each change that can make a waiter's condition hold.
func (g *Gate) Signal() {
	if g.sleepers.Load() > 0 {
		g.mutex.Lock()
		g.changed.Broadcast()
		g.mutex.Unlock()
	}
}

// poll reports whether ready came to hold within patience. Other goroutines get their turns, but not
// too often: each offer can wake one of the runtime's threads, which then competes for the core.
func poll(patience time.Duration, ready func() bool) bool {
	const checksPerLook, turn = 1024, 50 * time.Microsecond
	var start, offered time.Duration
	for {
		for range checksPerLook {
			if ready() {
				return true
			}
		}
		now := clock()
		if start == 0 {
			start, offered = now, now
		}
		if now-start >= patience {
			return false
		}
		if now-offered >= turn && !cores.spare.Load() {
			runtime.Gosched()
			offered = now
		}
	}
}
