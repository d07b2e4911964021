package parallel_test

import (
	"math"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/internal/testing/testkit"
	_ "github.com/heed/heed/kernels" // for its effect on goroutinesAtStart
)

var goroutinesAtStart = stacks()

func stacks() string {
	text := make([]byte, 1<<20)
	return string(text[:runtime.Stack(text, true)])
}

func TestImportStartsNoGoroutine(t *testing.T) {
	if strings.Contains(goroutinesAtStart, "created by github.com/") {
		t.Error(goroutinesAtStart)
	}
}

var each = parallel.NewLoop(func(do *func(int, *parallel.Scratch), task int, scratch *parallel.Scratch) {
	(*do)(task, scratch)
})

// runsOnce checks that each task is done once, and that its scratch is its own meanwhile.
// The counts are plain integers, so that the race detector sees whether Run waits for them.
func runsOnce(t *testing.T, tasks, threads int, inside func()) {
	counts := make([]int, tasks)
	do := func(task int, scratch *parallel.Scratch) {
		own := parallel.Take[int](scratch, 1+task)
		own[0] = task
		inside()
		counts[own[0]]++
	}
	each.Run(&do, tasks, threads)
	for task, count := range counts {
		if count != 1 {
			t.Errorf("task %d of %d on %d threads was done %d times", task, tasks, threads, count)
		}
	}
}

func TestEveryTaskOnce(t *testing.T) {
	testkit.Procs(t, 4)
	for tasks := range 20 {
		for _, threads := range []int{0, 1, 2, 3, 100} {
			runsOnce(t, tasks, threads, runtime.Gosched)
		}
	}
}

func TestNestedAndConcurrentRunsWhileProcsChange(t *testing.T) {
	testkit.Procs(t, 4)
	var callers sync.WaitGroup
	for caller := range 16 {
		callers.Add(1)
		go func() {
			defer callers.Done()
			for round := range testkit.Rounds(30) {
				if caller == 0 {
					runtime.GOMAXPROCS(1 + round%5)
				}
				runsOnce(t, 5, 3, func() { runsOnce(t, 4, 2, runtime.Gosched) })
			}
		}()
	}
	callers.Wait()
}

// eventually waits for a condition. Its limit only turns a hang into a failure.
func eventually(holds func() bool) bool {
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}

func workersSleep() bool {
	for _, stack := range strings.Split(stacks(), "\n\n") {
		if strings.Contains(stack, "(*worker).serve") && !strings.Contains(stack, "[chan receive") {
			return false
		}
	}
	return true
}

func TestWorkersSleepWhenIdleAndWakeForWork(t *testing.T) {
	const threads = 3
	testkit.Procs(t, threads)
	for range 3 {
		var arrived atomic.Int32
		runsOnce(t, threads, threads, func() {
			arrived.Add(1)
			if !eventually(func() bool { return arrived.Load() == threads }) {
				t.Error("the tasks did not run side by side")
			}
		})
		if !strings.Contains(stacks(), "(*worker).serve") || !eventually(workersSleep) {
			t.Fatalf("want sleeping workers, got\n%s", stacks())
		}
	}
}

func TestWarmRunsAllocateNothing(t *testing.T) {
	type job struct{ size int }
	loop := parallel.NewLoop(func(j *job, task int, scratch *parallel.Scratch) { parallel.Take[float32](scratch, j.size*task) })
	for _, threads := range []int{1, 4} {
		testkit.NoAllocs(t, func() error {
			loop.Run(&job{1000}, 16, threads)
			return nil
		})
	}
}

func TestScratchIsAlignedAndDisjoint(t *testing.T) {
	do := func(_ int, scratch *parallel.Scratch) {
		var taken [][]uint16
		for i, n := range []int{0, 1, 32, 33, 5000, 7, 100000} {
			values := parallel.Take[uint16](scratch, n)
			if len(values) != n || uintptr(unsafe.Pointer(unsafe.SliceData(values)))%64 != 0 {
				t.Errorf("asked for %d values, got %d at %p", n, len(values), values)
			}
			for j := range values {
				values[j] = uint16(i)
			}
			taken = append(taken, values)
		}
		for i, values := range taken[1:] {
			if values[0] != uint16(i+1) || values[len(values)-1] != uint16(i+1) {
				t.Errorf("piece %d was overwritten", i+1)
			}
		}
	}
	each.Run(&do, 2, 1) // the first task grows the scratch, and the second finds room
}

func TestThreads(t *testing.T) {
	testkit.Procs(t, 4)
	for _, c := range []struct {
		option      int
		nanoseconds float64
		want        int
	}{{0, 1e9, 4}, {1, 1e9, 1}, {3, 1e9, 3}, {math.MaxInt, 1e300, 4}, {0, 1000, 1}, {4, 0, 1}} {
		if got := parallel.Threads(c.option, c.nanoseconds); got != c.want {
			t.Errorf("%+v gives %d", c, got)
		}
	}
}

func TestThreadsStayWithinTheProcessors(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(runtime.NumCPU() + 30))
	if !eventually(func() bool { return parallel.Threads(0, 1e12) == runtime.NumCPU() }) {
		t.Errorf("%d threads on %d processors", parallel.Threads(0, 1e12), runtime.NumCPU())
	}
}

// The rounds follow each other closely and differ in size, so that late workers meet the next one's counts.
func TestManyWorkersThroughManyRounds(t *testing.T) {
	testkit.Procs(t, 70)
	s := testkit.Seed(t, 1)
	for range testkit.Rounds(500) {
		runsOnce(t, s.Between(2, 150), s.Between(2, 70), func() {})
	}
}

func TestGridCoversEachElementOnce(t *testing.T) {
	s := testkit.Seed(t, 1)
	for range testkit.Rounds(300) {
		rows, cols, elements := s.IntN(20), s.IntN(50), s.Between(1, 100)
		grid, counts := parallel.NewGrid(rows, cols, elements), make([]int, rows*cols)
		for task := range grid.Tasks() {
			b := grid.Block(task)
			if size := b.Rows * b.Cols; size < 1 || size > elements {
				t.Fatalf("%+v has the block %+v", grid, b)
			}
			for i := range b.Rows * b.Cols {
				counts[(b.Row+i/b.Cols)*cols+b.Col+i%b.Cols]++
			}
		}
		for i, count := range counts {
			if count != 1 {
				t.Fatalf("%+v covers element %d %d times", grid, i, count)
			}
		}
	}
	if got := parallel.Pieces(math.MaxInt, 2); got != math.MaxInt/2+1 {
		t.Errorf("the largest int makes %d pairs", got)
	}
}

func TestLargeScratchIsReusedAndThenGivenBack(t *testing.T) {
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	loop := parallel.NewLoop(func(size *int, _ int, scratch *parallel.Scratch) { parallel.Take[byte](scratch, *size) })
	call := func(size int) func() error {
		return func() error {
			parallel.Hold(func(scratch *parallel.Scratch) {
				parallel.Take[byte](scratch, size)
				loop.Run(&size, 8, 4)
			})
			return nil
		}
	}
	before := live()
	testkit.NoAllocs(t, call(8<<20))
	testkit.NoAllocs(t, call(1000))
	if grown := live() - before; grown > 1<<20 {
		t.Errorf("%d KiB stay live", grown>>10)
	}

	var first, second runtime.MemStats
	runtime.ReadMemStats(&first)
	parallel.Hold(func(scratch *parallel.Scratch) { parallel.Take[byte](scratch, 1000) })
	if runtime.ReadMemStats(&second); second.TotalAlloc-first.TotalAlloc >= 1000 {
		t.Error("a collection took the small scratch too")
	}
}
