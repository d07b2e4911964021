// Package parallel shares the tasks of one call among worker goroutines, without allocating.
//
// Results never depend on it: a driver cuts its work by shape wherever the cut affects rounding,
// and only asks [Threads] how many goroutines should take the pieces.
package parallel

import (
	"runtime"
	"sync"
)

// minShare is the least work, in nanoseconds, that pays for handing it to another goroutine.
const minShare = 6000

// Threads returns how many goroutines should share work that takes one about the given nanoseconds.
// The option is the caller's Threads.
func Threads(option int, nanoseconds float64) int {
	if option == 1 || nanoseconds < 2*minShare {
		return 1
	}
	limit := runtime.GOMAXPROCS(0)
	if option > 0 {
		limit = min(limit, option)
	}
	return int(min(float64(limit), nanoseconds/minShare))
}

// Pieces returns how many pieces of the given size cover n.
func Pieces(n, size int) int {
	if n <= 0 {
		return 0
	}
	return (n-1)/size + 1
}

// A Loop runs the tasks of jobs of type J. A driver keeps one in a package variable.
type Loop[J any] struct {
	do    func(job *J, task int, scratch *Scratch)
	mutex sync.Mutex
	spare []*call[J] // unlike a sync.Pool, this survives garbage collection
}

// NewLoop returns a loop whose tasks are done by do. Each task starts with an empty scratch.
func NewLoop[J any](do func(job *J, task int, scratch *Scratch)) *Loop[J] {
	return &Loop[J]{do: do}
}

// maxSpare bounds the memory that a burst of concurrent calls leaves behind.
const maxSpare = 256

// Run does tasks 0 to tasks−1, in any order, on the caller and up to threads−1 workers.
// It works on a copy of job, so the caller's stays on its stack. A task may itself call Run.
func (l *Loop[J]) Run(job *J, tasks, threads int) {
	c := l.take()
	c.job = *job
	if helpers := min(threads, tasks) - 1; helpers > 0 {
		c.team.run(c, tasks, helpers, &c.scratch)
	} else {
		for task := range tasks {
			c.run(task, &c.scratch)
		}
	}
	c.job = *new(J) // let go of the caller's memory
	l.give(c)
}

func (l *Loop[J]) give(c *call[J]) {
	c.scratch.release()
	l.mutex.Lock()
	if len(l.spare) < maxSpare {
		l.spare = append(l.spare, c)
	}
	l.mutex.Unlock()
}

func (l *Loop[J]) take() *call[J] {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	last := len(l.spare) - 1
	if last < 0 {
		return &call[J]{do: l.do}
	}
	c := l.spare[last]
	l.spare[last], l.spare = nil, l.spare[:last]
	return c
}

// A call is one run of a loop.
type call[J any] struct {
	do      func(*J, int, *Scratch)
	job     J
	scratch Scratch // the calling goroutine's
	team    team
}

func (c *call[J]) run(task int, scratch *Scratch) {
	c.do(&c.job, task, scratch)
	scratch.used = 0
}
