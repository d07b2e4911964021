package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// A team is the workers that one call has borrowed.
type team struct {
	work    work
	members []*worker
	shares  []share      // the caller's, and then each member's
	busy    atomic.Int32 // members that hold an offer or are working
	done    bell
}

type work interface {
	run(task int, scratch *Scratch)
}

// A share is consecutive tasks. Each goroutine starts on its own, so it reads memory in long runs and
// finds the same data in its cache from call to call. Then it helps with the others'.
type share struct {
	next atomic.Int64
	end  int64
	_    [2*cacheLine - 16]byte
}

type worker struct {
	seat    int // the index of its share
	offer   atomic.Pointer[team]
	wake    bell
	pace    pace
	scratch Scratch
	_       [cacheLine]byte
}

// pool holds the workers that no call has borrowed. They start on first use and never end.
var pool struct {
	sync.Mutex
	idle    []*worker
	started int
}

// run does the tasks on the calling goroutine and on as many of the wanted helpers as are idle.
func (t *team) run(work work, tasks, helpers int, scratch *Scratch) {
	t.work = work
	t.done.init()
	if len(t.shares) <= helpers {
		t.shares = make([]share, helpers+1)
	}
	t.borrow(helpers)
	for seat, seats, first := 0, len(t.members)+1, 0; seat < seats; seat++ {
		t.shares[seat].next.Store(int64(first))
		first += Pieces(tasks-first, seats-seat)
		t.shares[seat].end = int64(first)
	}
	t.busy.Store(int32(len(t.members)))
	now := time.Now()
	for i, w := range t.members {
		w.seat = i + 1
		w.pace.borrowed(now)
		w.offer.Store(t)
		w.wake.ring()
	}
	t.drain(0, scratch)
	for _, w := range t.members {
		if w.offer.CompareAndSwap(t, nil) { // nobody waits for a worker that has not woken yet
			t.busy.Add(-1)
		}
	}
	t.done.await(func() time.Duration { return patience }, func() bool { return t.busy.Load() == 0 })
	t.levelScratch(scratch)
	now = time.Now()
	for _, w := range t.members {
		w.pace.released = now
	}

	pool.Lock()
	pool.idle = append(pool.idle, t.members...)
	pool.Unlock()
}

func (t *team) drain(seat int, scratch *Scratch) {
	seats := len(t.members) + 1
	for i := range seats {
		for s := &t.shares[(seat+i)%seats]; s.next.Load() < s.end; {
			if task := s.next.Add(1) - 1; task < s.end {
				t.work.run(int(task), scratch)
			}
		}
	}
}

func (t *team) borrow(helpers int) {
	pool.Lock()
	defer pool.Unlock()
	for len(pool.idle) < helpers && pool.started < runtime.GOMAXPROCS(0)-1 {
		w := new(worker)
		w.wake.init()
		pool.idle = append(pool.idle, w)
		pool.started++
		go w.serve()
	}
	keep := max(len(pool.idle)-helpers, 0)
	t.members = append(t.members[:0], pool.idle[keep:]...)
	pool.idle = pool.idle[:keep]
}

// levelScratch gives everyone the largest scratch, so that whoever takes which task next time,
// nothing is allocated.
func (t *team) levelScratch(own *Scratch) {
	for _, w := range t.members {
		own.match(&w.scratch)
	}
	for _, w := range t.members {
		w.scratch.match(own)
		w.scratch.release()
	}
}

func (w *worker) serve() {
	for {
		w.wake.await(w.pace.patience, func() bool { return w.offer.Load() != nil })
		if t := w.offer.Swap(nil); t != nil {
			t.drain(w.seat, &w.scratch)
			if t.busy.Add(-1) == 0 {
				t.done.ring()
			}
		}
	}
}
