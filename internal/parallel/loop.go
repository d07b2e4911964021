// Package parallel shares the tasks of one call among worker goroutines, without allocating.
//
// Results never depend on it: a driver cuts its work by shape wherever the cut affects rounding,
// and only asks [Threads] how many goroutines should take the pieces.
package parallel

// Waking a first helper must save this many nanoseconds, and each further one that many.
const firstShare, furtherShare = 6000, 1500

// Threads returns how many goroutines should share work that takes one about the given nanoseconds.
// The option is the caller's Threads.
func Threads(option int, nanoseconds float64) int {
	if option == 1 || nanoseconds < 2*firstShare {
		return 1
	}
	limit := Cores()
	if option > 0 {
		limit = min(limit, option)
	}
	return int(min(float64(limit), nanoseconds/furtherShare))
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
	spare spares[call[J]]
}

// NewLoop returns a loop whose tasks are done by do. Each task starts with an empty scratch.
func NewLoop[J any](do func(job *J, task int, scratch *Scratch)) *Loop[J] {
	return &Loop[J]{do: do}
}

// Run does tasks 0 to tasks−1, in any order, on the caller and up to threads−1 workers.
// It works on a copy of job, so the caller's stays on its stack. A task may itself call Run.
func (l *Loop[J]) Run(job *J, tasks, threads int) {
	c := l.take()
	c.job = *job
	helpers := min(threads, tasks) - 1
	switch m := pretended.Load(); {
	case helpers <= 0 || tasks >= 1<<31-1: // a team counts in 32 bits
		for task := range tasks {
			c.run(task, &c.scratch)
		}
	case m != nil && m.Run != nil:
		m.Run(tasks, helpers+1, func(task int) { c.run(task, &c.scratch) })
	default:
		shareOut(c, tasks, helpers, &c.scratch)
	}
	c.job = *new(J) // let go of the caller's memory
	l.give(c)
}

func (l *Loop[J]) give(c *call[J]) {
	c.scratch.release()
	l.spare.give(c)
}

func (l *Loop[J]) take() *call[J] {
	if c := l.spare.take(); c != nil {
		return c
	}
	return &call[J]{do: l.do}
}

// A call is one run of a loop.
type call[J any] struct {
	do      func(*J, int, *Scratch)
	job     J
	scratch Scratch // the calling goroutine's
}

func (c *call[J]) run(task int, scratch *Scratch) {
	c.do(&c.job, task, scratch)
	scratch.used = 0
}
