// Package scaling models how work would run on more cores than this machine has. It cuts the work as
// for that many, times each task and what lies between the loops on one, and replays the times on
// ideal cores. Those share no memory bus and no cache, so it shows only the limits of heed's own making.
package scaling

import (
	"math"
	"slices"
	"time"

	"github.com/heed/heed/internal/parallel"
)

// A Trace is the times of some work.
type Trace struct {
	Serial time.Duration // outside the loops
	Loops  []Loop
}

// A Loop is tasks that up to so many threads share.
type Loop struct {
	Threads int
	Tasks   []time.Duration
}

// Record does the work, which must call kernels from one goroutine, as it would be cut for so many cores.
func Record(cores int, work func()) (t Trace) {
	inLoop, last := false, time.Now()
	lap := func() time.Duration {
		before := last
		last = time.Now()
		return last.Sub(before)
	}
	defer parallel.Pretend(parallel.Machine{Cores: cores, Run: func(tasks, threads int, do func(task int)) {
		if inLoop { // all cores are taken, so it is part of the outer task
			for task := range tasks {
				do(task)
			}
			return
		}
		t.Serial += lap()
		loop := Loop{threads, make([]time.Duration, tasks)}
		t.Loops, inLoop = append(t.Loops, loop), true
		lap()
		for task := range tasks {
			do(task)
			loop.Tasks[task] = lap()
		}
		inLoop = false
	}})()
	work()
	t.Serial += lap()
	return t
}

// Quietest returns the least time that several traces of the same work have for each part.
// One interruption of a task would otherwise count as a wait of all the cores.
func Quietest(traces ...Trace) Trace {
	best := traces[0]
	for _, t := range traces[1:] {
		best.Serial = min(best.Serial, t.Serial)
		for i, loop := range t.Loops[:min(len(t.Loops), len(best.Loops))] {
			if own := best.Loops[i].Tasks; len(own) == len(loop.Tasks) {
				for task := range own {
					own[task] = min(own[task], loop.Tasks[task])
				}
			}
		}
	}
	return best
}

// Replay returns the time on ideal cores, given what it costs to hand a loop to a second one.
// Each doubling of a loop's threads costs that much again, since larger processors have longer ways.
func (t Trace) Replay(handOver time.Duration) time.Duration {
	total := t.Serial
	for _, loop := range t.Loops {
		total += loop.replay() + time.Duration(float64(handOver)*math.Log2(float64(loop.Threads)))
	}
	return total
}

// replay deals the tasks as the workers do: each takes its own run, and then helps with the next ones.
func (l Loop) replay() time.Duration {
	shares, clocks := make([][]time.Duration, l.Threads), make([]time.Duration, l.Threads)
	for seat, rest := 0, l.Tasks; seat < l.Threads; seat++ {
		size := parallel.Pieces(len(rest), l.Threads-seat)
		shares[seat], rest = rest[:size], rest[size:]
	}
	for range l.Tasks {
		free := slices.Index(clocks, slices.Min(clocks))
		seat := free
		for len(shares[seat]) == 0 {
			seat = (seat + 1) % l.Threads
		}
		clocks[free], shares[seat] = clocks[free]+shares[seat][0], shares[seat][1:]
	}
	return slices.Max(clocks)
}

var wait = parallel.NewLoop(func(span *time.Duration, _ int, _ *parallel.Scratch) {
	for start, passed := time.Now(), time.Duration(0); passed < *span; {
		passed = time.Since(start)
	}
})

// HandOver returns how much longer two threads take for a task each than one takes for its own.
func HandOver() time.Duration {
	span := 5 * time.Microsecond
	median := func(threads int) time.Duration {
		times := make([]time.Duration, 20000)
		for i := range times {
			start := time.Now()
			wait.Run(&span, threads, threads)
			times[i] = time.Since(start)
		}
		slices.Sort(times)
		return times[len(times)/2]
	}
	return median(2) - median(1)
}
