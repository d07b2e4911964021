package parallel

import (
	"iter"
	"math/bits"
	"sync"
	"sync/atomic"
	"time"
)

// A worker is a goroutine that starts on first use and never ends.
type worker struct {
	team atomic.Pointer[team] // that borrowed it last
	seat atomic.Int32
	wake bell
	_    [2 * cacheLine]byte

	scratch Scratch
	_       [2 * cacheLine]byte
}

func (w *worker) serve() {
	var t *team
	var p plan
	seat, seated := 0, false
	called := func() bool {
		latest := w.team.Load()
		if seated || latest == nil || latest == t && latest.round.Load() == p.round {
			return seated
		}
		t, p, seat = latest, latest.current(), int(w.seat.Load())
		seated = seat < p.seats && t.members[seat].Load() == w
		return seated
	}
	wait := func() time.Duration {
		if t == nil {
			return patience
		}
		return t.pace.patience()
	}
	for {
		w.wake.await(wait, called)
		seated = false
		t.drain(p, seat, &w.scratch)
		t.done.ring()
	}
}

const mostWorkers = 1024

// A workerSet has a bit for each worker.
type workerSet [mostWorkers / 64]uint64

var pool struct {
	idle     [len(workerSet{})]atomic.Uint64
	_        [cacheLine]byte
	started  atomic.Int32
	starting sync.Mutex
	workers  [mostWorkers]*worker
}

// take adds up to n idle workers to the empty set s, and yields them. It prefers the first, so a
// lone caller always gets the same.
func (s *workerSet) take(n int) iter.Seq[*worker] {
	return func(yield func(*worker) bool) {
		for word := 0; n > 0 && word < len(s); {
			idle := pool.idle[word].Load()
			wanted := idle
			for range bits.OnesCount64(idle) - n {
				wanted &^= 1 << (bits.Len64(wanted) - 1)
			}
			if wanted == 0 {
				if started := int(pool.started.Load()); started >= 64*(word+1) {
					word++
				} else if !startWorker() {
					return
				}
			} else if pool.idle[word].CompareAndSwap(idle, idle&^wanted) {
				for s[word] |= wanted; wanted != 0; wanted &= wanted - 1 {
					n--
					yield(pool.workers[64*word+bits.TrailingZeros64(wanted)])
				}
			}
		}
	}
}

func (s *workerSet) giveBack() {
	for word, taken := range s {
		if taken != 0 {
			pool.idle[word].Or(taken)
		}
	}
	*s = workerSet{}
}

// startWorker reports whether there was a core for one more.
func startWorker() bool {
	if int(pool.started.Load()) >= Cores()-1 {
		return false
	}
	pool.starting.Lock()
	defer pool.starting.Unlock()
	if index := int(pool.started.Load()); index < Cores()-1 {
		w := new(worker)
		w.wake.init()
		pool.workers[index] = w
		pool.idle[index/64].Or(1 << (index % 64))
		pool.started.Add(1)
		go w.serve()
	}
	return true
}
