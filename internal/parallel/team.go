package parallel

import (
	"sync/atomic"
	"time"
)

// A team is a caller and the workers that it has borrowed. They stay with it between calls, and all
// watch its one counter. So handing a loop over, and taking it back, writes nothing for each of them.
type team struct {
	round  atomic.Uint32
	shapes [2]atomic.Uint64 // the seats and the tasks of even and of odd rounds
	work   work             // read only by whoever holds a task, and so keeps the round from ending
	level  int              // the size of every member's scratch, unless it is uneven
	pace   pace
	_      [2 * cacheLine]byte

	uneven  atomic.Bool
	done    bell
	members []atomic.Pointer[worker] // by seat; the caller has the first
	seats   []seat
	_       [2 * cacheLine]byte

	borrowed workerSet
}

type work interface {
	run(task int, scratch *Scratch)
}

// A seat has a share of consecutive tasks. Each goroutine starts on its own, so it reads memory in long
// runs and finds the same data in its cache from call to call. Then it helps with the others'.
//
// Both counts have their round in the upper half. One of an earlier round stands for zero.
type seat struct {
	taken atomic.Uint64 // of the share
	done  atomic.Uint64 // by whoever sits here
	_     [2*cacheLine - 16]byte
}

// A plan is one round of a team.
type plan struct {
	round        uint32
	seats, tasks int
}

func (p plan) stamp(count int) uint64 { return uint64(p.round)<<32 | uint64(count) }

func (p plan) count(stamped uint64) int {
	if uint32(stamped>>32) != p.round {
		return 0
	}
	return int(uint32(stamped))
}

// share returns the first task of a seat.
func (p plan) share(seat int) int { return seat*(p.tasks/p.seats) + min(seat, p.tasks%p.seats) }

var teams spares[team]

// shareOut does the tasks on the calling goroutine and on as many of the wanted helpers as are idle.
func shareOut(work work, tasks, helpers int, scratch *Scratch) {
	t := teams.take()
	if t == nil || len(t.seats) <= helpers || t.round.Load() == 1<<32-1 {
		size := max(helpers+1, Cores())
		t = &team{members: make([]atomic.Pointer[worker], size), seats: make([]seat, size)}
		t.done.init()
	}
	began := clock()
	t.pace.borrowed(began)
	p := plan{t.round.Load() + 1, t.borrow(crowd.allows(helpers, began)), tasks}
	t.work = work
	if len(scratch.kept) != t.level {
		t.uneven.Store(true)
	}
	t.shapes[p.round%2].Store(uint64(p.seats)<<32 | uint64(tasks))
	t.round.Store(p.round)
	for seat := 1; seat < p.seats; seat++ {
		t.members[seat].Load().wake.ring()
	}

	own := t.drain(p, 0, scratch)
	idle := clock()
	if t.pace.released = idle; !t.finished(p) {
		t.done.await(func() time.Duration { return patience }, func() bool { return t.finished(p) })
		t.pace.released = clock()
	}
	if stall := t.pace.released - idle - 2*(idle-began)/time.Duration(max(own, 1)); stall > shortestStall {
		crowd.lost(p.seats-1, stall, t.pace.released)
	} else if t.pace.patience() > 0 && p.tasks >= p.seats && 4*t.absent(p) >= p.seats { // although they were not asleep
		crowd.lost(p.seats-1, idle-began, t.pace.released)
	}
	if t.uneven.Load() {
		t.levelScratch(p.seats, scratch)
	}
	t.borrowed.giveBack()
	teams.give(t)
}

// borrow seats up to so many workers, and returns the seats that are then filled.
func (t *team) borrow(helpers int) int {
	seats := 1
	for w := range t.borrowed.take(helpers) {
		if t.members[seats].Load() != w || w.team.Load() != t || int(w.seat.Load()) != seats {
			t.members[seats].Store(w)
			w.seat.Store(int32(seats))
			w.team.Store(t)
			t.uneven.Store(true)
		}
		seats++
	}
	return seats
}

// current returns the latest round.
func (t *team) current() plan {
	for {
		round := t.round.Load()
		if shape := t.shapes[round%2].Load(); t.round.Load() == round {
			return plan{round, int(shape >> 32), int(uint32(shape))}
		}
	}
}

// drain does tasks until none is left, and returns how many. It is harmless once the round is over,
// so nobody waits for a worker that holds no task.
func (t *team) drain(p plan, own int, scratch *Scratch) (done int) {
	for i := range p.seats {
		seat := (own + i) % p.seats
		first, size, taken := p.share(seat), p.share(seat+1)-p.share(seat), &t.seats[seat].taken
		for {
			before := taken.Load()
			next := p.count(before)
			if t.round.Load() != p.round {
				return done
			}
			if next == size {
				break
			}
			if !taken.CompareAndSwap(before, p.stamp(next+1)) {
				continue
			}
			if t.work.run(first+next, scratch); len(scratch.memory) != t.level && !t.uneven.Load() {
				t.uneven.Store(true)
			}
			done++
			t.seats[own].done.Store(p.stamp(done))
		}
	}
	return done
}

func (t *team) finished(p plan) bool {
	done := 0
	for seat := range p.seats {
		done += p.count(t.seats[seat].done.Load())
	}
	return done == p.tasks
}

// absent returns how many helpers did no task.
func (t *team) absent(p plan) (helpers int) {
	for seat := 1; seat < p.seats; seat++ {
		if p.count(t.seats[seat].done.Load()) == 0 {
			helpers++
		}
	}
	return helpers
}

// levelScratch gives everyone the largest scratch, so that whoever takes which task next time,
// nothing is allocated.
func (t *team) levelScratch(seats int, own *Scratch) {
	for seat := 1; seat < seats; seat++ {
		own.match(&t.members[seat].Load().scratch)
	}
	for seat := 1; seat < seats; seat++ {
		scratch := &t.members[seat].Load().scratch
		scratch.match(own)
		scratch.release()
	}
	if t.level != len(own.kept) {
		for seat := seats; seat < len(t.members); seat++ {
			t.members[seat].Store(nil) // so that they are levelled when they come back
		}
	}
	t.level = len(own.kept)
	t.uneven.Store(false)
}
