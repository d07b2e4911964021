package parallel

import (
	"runtime"
	"sync/atomic"
	"time"
)

var epoch = time.Now()

func clock() time.Duration { return time.Since(epoch) }

var cores struct {
	count atomic.Int32
	spare atomic.Bool  // GOMAXPROCS is higher, so other goroutines need no turns from the workers
	until atomic.Int64 // asking the runtime takes its global lock, so an answer serves for a while
}

// Cores returns the most goroutines that can work at once: GOMAXPROCS, unless there are fewer processors.
func Cores() int {
	if m := pretended.Load(); m != nil {
		return m.Cores
	}
	if now := clock(); int64(now) >= cores.until.Load() {
		procs := runtime.GOMAXPROCS(0)
		cores.count.Store(int32(min(procs, runtime.NumCPU(), mostWorkers+1)))
		cores.spare.Store(procs > runtime.NumCPU())
		cores.until.Store(int64(now + time.Millisecond))
	}
	return int(cores.count.Load())
}

// A Machine stands in for this one, in tests and in models of larger ones.
type Machine struct {
	Cores int
	// Run, if not nil, does the tasks of each loop that would be shared, on the calling goroutine.
	Run func(tasks, threads int, do func(task int))
}

var pretended atomic.Pointer[Machine]

// Pretend cuts and shares all work as for m, until restore is called.
func Pretend(m Machine) (restore func()) {
	previous := pretended.Swap(&m)
	return func() { pretended.Store(previous) }
}

// A crowding notices that the cores are not all ours, as beside a busy neighbour. The system then
// stops a worker for milliseconds in the middle of a task, and short loops are quicker without it.
// Calls update it without a lock: a lost update only delays a decision.
type crowding struct {
	most    atomic.Int32 // helpers, while until is not zero
	until   atomic.Int64 // when to try with more
	rest    atomic.Int64 // how long it last did without them
	stalled atomic.Int64 // since the time below
	since   atomic.Int64
}

var crowd crowding

const (
	shortestStall             = 500 * time.Microsecond
	stallWindow               = 40 * time.Millisecond
	shortestRest, longestRest = 2 * stallWindow, 32 * stallWindow
)

// allows returns how many of the wanted helpers to ask.
func (c *crowding) allows(wanted int, now time.Duration) int {
	until := c.until.Load()
	if until == 0 || pretended.Load() != nil {
		return wanted
	}
	if int64(now) >= until {
		more := c.most.Load()*3/2 + 1
		if c.most.Store(more); int(more) >= Cores()-1 {
			c.until.Store(0)
		} else {
			c.until.Store(int64(now + stallWindow))
		}
	}
	return min(wanted, int(c.most.Load()))
}

// lost takes time for which a caller waited for a stopped helper, or worked without those that it had asked.
// When that fills a quarter of the time, calls do without a quarter of them for a while.
func (c *crowding) lost(helpers int, excess, now time.Duration) {
	excess = min(excess, stallWindow/8) // one pause, however long, shows no crowd
	if since := time.Duration(c.since.Load()); now-since > stallWindow {
		if now-since > time.Duration(c.rest.Load())+4*stallWindow {
			c.rest.Store(0)
		}
		c.since.Store(int64(now))
		c.stalled.Store(0)
	}
	if time.Duration(c.stalled.Add(int64(excess))) > stallWindow/4 {
		rest := min(max(2*time.Duration(c.rest.Load()), shortestRest), longestRest)
		c.rest.Store(int64(rest))
		c.stalled.Store(0)
		c.most.Store(int32(helpers * 3 / 4))
		c.until.Store(int64(now + rest))
	}
}
