package stress

import (
	"bytes"
	"errors"
	"maps"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/heed/heed/internal/testing/testkit"
)

const goroutines = 64

// A crowd is every kernel, with the bits that each gives when it runs alone on one thread.
type crowd struct {
	jobs   map[string]job
	serial map[string][]float32
}

func newCrowd(t *testing.T) crowd {
	c := crowd{everyKernel(t), map[string][]float32{}}
	for name, job := range c.jobs {
		out, err := job(1)
		testkit.Must(t, err)
		c.serial[name] = out
	}
	return c
}

// run lets all goroutines loose at once, each starting at a different kernel.
// Each calls between, and then a kernel, in turn.
func (c crowd) run(t *testing.T, between func(turn int)) {
	names, turns := slices.Sorted(maps.Keys(c.jobs)), testkit.Rounds(12)
	outs, errs := make([][]float32, goroutines*turns), make([]error, goroutines*turns)
	start := make(chan struct{})
	var group sync.WaitGroup
	for g := range goroutines {
		group.Add(1)
		go func() {
			defer group.Done()
			<-start
			for turn := g * turns; turn < (g+1)*turns; turn++ {
				between(turn)
				outs[turn], errs[turn] = c.jobs[names[turn%len(names)]]([]int{0, 0, 1, 3, 1000}[turn/len(names)%5])
			}
		}()
	}
	close(start)
	group.Wait()
	testkit.Must(t, errors.Join(errs...))
	for turn, out := range outs {
		name := names[turn%len(names)]
		testkit.SameBits(t, name, out, c.serial[name])
	}
}

func TestCrowdGetsSerialBits(t *testing.T) {
	testkit.EachISA(t, func(t *testing.T) {
		c := newCrowd(t)
		t.Run("8 processors", func(t *testing.T) {
			testkit.Procs(t, 8)
			c.run(t, func(int) {})
		})
		t.Run("1 processor", func(t *testing.T) {
			testkit.Procs(t, 1)
			c.run(t, func(int) { runtime.Gosched() })
		})
		t.Run("changing processors", func(t *testing.T) {
			testkit.Procs(t, 2)
			c.run(t, func(turn int) {
				if turn%5 == 0 {
					runtime.GOMAXPROCS(1 + turn%8)
				}
			})
		})
	})
}

var workerState = regexp.MustCompile(`(?m)^goroutine \d+ \[([^,\]]+).*\n(?:.+\n)*created by .*/heed/internal/parallel\.`)

// workers returns the state of each goroutine that heed has started.
func workers(t *testing.T) (states []string) {
	var stacks bytes.Buffer
	testkit.Must(t, pprof.Lookup("goroutine").WriteTo(&stacks, 2))
	for _, match := range workerState.FindAllStringSubmatch(stacks.String(), -1) {
		states = append(states, match[1])
	}
	return states
}

// eventually waits for a condition, however slow the machine is.
func eventually(condition func() bool) bool {
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// A goroutine that waits on one channel runs no more until a call wakes it.
func TestIdleWorkersSleep(t *testing.T) {
	testkit.Procs(t, 8)
	newCrowd(t).run(t, func(int) {})
	awake := func(state string) bool { return state != "chan receive" }
	if len(workers(t)) == 0 {
		t.Fatal("no worker was started")
	}
	if !eventually(func() bool { return !slices.ContainsFunc(workers(t), awake) }) {
		t.Errorf("the idle workers' states are %q", workers(t))
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties each sync.Pool
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestNoGoroutineLeaks(t *testing.T) {
	const processors = 8 // no test asks for more
	others := func() int { return runtime.NumGoroutine() - len(workers(t)) }
	before, most := others(), max(processors, runtime.GOMAXPROCS(0))-1
	testkit.Procs(t, processors)
	newCrowd(t).run(t, func(int) {})
	if n := len(workers(t)); n > most {
		t.Errorf("there are %d workers, want at most %d", n, most)
	}
	if !eventually(func() bool { return others() <= before }) {
		t.Errorf("there are %d other goroutines, and there were %d", others(), before)
	}
}

// Scratch grows with the number of calls at once, but not with the number of calls.
func TestNoMemoryLeaks(t *testing.T) {
	if testing.Short() {
		t.Skip("too many calls for an emulator")
	}
	testkit.Procs(t, 4)
	useAndForget := func(rounds int) int64 {
		for _, job := range everyKernel(t) {
			for range rounds {
				_, err := job(0)
				testkit.Must(t, err)
			}
		}
		return liveHeap()
	}
	const slack = 64 << 10 // less than one output
	warm := useAndForget(40)
	for range 3 { // a worker may meet its largest task late, but a leak grows every time
		now := useAndForget(40)
		if now-warm < slack {
			return
		}
		t.Logf("the heap grew by %d bytes", now-warm)
		warm = now
	}
	t.Error("the heap keeps growing")
}
