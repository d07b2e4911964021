package parallel

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestAWorkerPollsOnlyWhileCallsComeClose(t *testing.T) {
	var p pace
	const near, far = patience / 2, 5 * patience
	for i, c := range []struct{ gap, want time.Duration }{
		{near, patience}, {far, patience}, {near, patience}, {far, patience}, {far, 0}, {far, 0}, {near, patience},
	} {
		if p.borrowed(p.released + c.gap); p.patience() != c.want {
			t.Errorf("after gap %d, of %v, it polls for %v, want %v", i, c.gap, p.patience(), c.want)
		}
	}
}

func TestHelpersRestWhileTheyStall(t *testing.T) {
	var c crowding
	const ms = time.Millisecond
	stall := func(from, every time.Duration) time.Duration {
		for range 3 {
			from += every
			c.lost(8, 4*ms, from)
		}
		return from
	}
	c.lost(8, time.Second, time.Second)
	now := stall(2*time.Second, 30*ms)
	if got := c.allows(8, now); got != 8 {
		t.Fatalf("one long pause and rare short ones leave %d helpers", got)
	}
	now = stall(3*time.Second, 8*ms)
	if got := [2]int{c.allows(8, now), c.allows(3, now)}; got != [2]int{6, 3} {
		t.Errorf("frequent stalls leave %v helpers", got)
	}
	if got := c.allows(8, now+shortestRest); got != 8 {
		t.Errorf("after the rest there are %d", got)
	}
	now = stall(now+shortestRest, 8*ms)
	if got := c.allows(8, now+shortestRest); got != 6 {
		t.Errorf("the second rest is no longer: there are %d", got)
	}
}

func TestAGateWakesThoseWhoSleep(t *testing.T) {
	var gate Gate
	var open atomic.Bool
	var waiters sync.WaitGroup
	for range 3 {
		waiters.Go(func() {
			if gate.Await(open.Load); !open.Load() {
				t.Error("it let a waiter through too early")
			}
		})
	}
	for gate.sleepers.Load() < 3 {
		time.Sleep(patience)
	}
	gate.Signal()
	open.Store(true)
	gate.Signal()
	waiters.Wait()
}
