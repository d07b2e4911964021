package main

import (
	"slices"
	"testing"
)

func TestFullestLoopIsAnInnermostOne(t *testing.T) {
	const listing = `
0000000000000100 <f>:
  100:      	fmla	v0.4s, v1.4s, v2.4s
  104:      	b.lt	0x114 <f+0x14>
  108:      	fmla	v3.4s, v1.4s, v2.s[0]
  10c:      	fmla	v4.4s, v1.4s, v2.s[1]
  110:      	b.ge	0x108 <f+0x8>
  114:      	fmla	v5.4s, v1.4s, v2.4s
  118:      	cbnz	x1, 0x114 <f+0x14>
  11c:      	b	0x100 <f>
`
	want := loop{"fmla\tv3.4s, v1.4s, v2.s[0]", "fmla\tv4.4s, v1.4s, v2.s[1]", "b.ge\tagain"}
	if got := fullestLoop(listing, mulAdd); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := fullestLoop("  100: addq $0x1, %rax\n  104: jne 0x100 <f>\n", mulAdd); got != nil {
		t.Errorf("got %q from a function without multiply-adds", got)
	}
}
