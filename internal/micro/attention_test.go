package micro

import (
	"testing"
	"unsafe"
)

var anchor byte // a stack's addresses could move

func TestJoinCoversRowsWithoutGaps(t *testing.T) {
	const rows, rowBytes = 16, 256
	first := unsafe.Pointer(&anchor)
	var l Lookahead
	l.Aim(first, rows, rowBytes, rowBytes, 1)
	for range 2 { // a walk is joined before each product that takes it
		if l.Join(); l[AheadPart] != 0 || l[AheadEnd] != int(uintptr(first))+rows*rowBytes {
			t.Errorf("rows from %d are walked as %v", uintptr(first), l)
		}
	}
	l.Aim(first, rows, rowBytes, 2*rowBytes, 1)
	before := l
	if l.Join(); l != before {
		t.Errorf("rows with gaps are walked as %v, and not as %v", l, before)
	}
}
