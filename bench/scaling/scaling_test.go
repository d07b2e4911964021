package scaling

import (
	"slices"
	"testing"
	"time"

	"github.com/heed/heed/internal/parallel"
)

func TestReplay(t *testing.T) {
	trace := Trace{Serial: 100, Loops: []Loop{{2, []time.Duration{1, 1, 9, 5}}, {4, []time.Duration{3, 3, 3, 3, 3}}}}
	// In the first loop, the first thread takes over the 5. The second loop needs two turns.
	if got, want := trace.Replay(10), time.Duration(100+9+10+6+20); got != want {
		t.Errorf("got %d, want %d", got, want)
	}
	other := Trace{Serial: 90, Loops: []Loop{{2, []time.Duration{2, 2, 2, 2}}}}
	if got := Quietest(trace, other); got.Serial != 90 || !slices.Equal(got.Loops[0].Tasks, []time.Duration{1, 1, 2, 2}) {
		t.Errorf("the quietest is %v", got)
	}
}

func TestRecordSeesEachOuterLoop(t *testing.T) {
	done := 0
	inner := parallel.NewLoop(func(*int, int, *parallel.Scratch) { done++ })
	outer := parallel.NewLoop(func(job *int, _ int, _ *parallel.Scratch) { inner.Run(job, 3, 3) })
	trace := Record(64, func() {
		outer.Run(new(int), 100, parallel.Threads(0, 1e9))
		inner.Run(new(int), 7, 1)
	})
	if done != 307 || len(trace.Loops) != 1 || trace.Loops[0].Threads != 64 || len(trace.Loops[0].Tasks) != 100 {
		t.Errorf("%d tasks ran, in the loops %v", done, trace.Loops)
	}
}
