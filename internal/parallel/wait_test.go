package parallel

import (
	"testing"
	"time"
)

func TestAWorkerPollsOnlyWhileCallsComeClose(t *testing.T) {
	var p pace
	const near, far = patience / 2, 5 * patience
	for i, c := range []struct{ gap, want time.Duration }{
		{near, patience}, {far, patience}, {near, patience}, {far, patience}, {far, 0}, {far, 0}, {near, patience},
	} {
		if p.borrowed(p.released.Add(c.gap)); p.patience() != c.want {
			t.Errorf("after gap %d, of %v, it polls for %v, want %v", i, c.gap, p.patience(), c.want)
		}
	}
}
