package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heed/heed/internal/parallel"
)

// Apart checks that no two slices of a list share memory. The list may be long.
func Apart(name string, list [][]float32) (err error) {
	type span struct {
		first, last uintptr
		index       int
	}
	parallel.Hold(func(scratch *parallel.Scratch) {
		spans := parallel.Take[span](scratch, len(list))[:0]
		for i, s := range list {
			if len(s) > 0 {
				spans = append(spans, span{address(s), address(s[len(s)-1:]), i})
			}
		}
		slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
		for i := 1; i < len(spans) && err == nil; i++ {
			if a, b := spans[i-1], spans[i]; b.first <= a.last {
				err = fmt.Errorf("%s[%d] overlaps %[1]s[%[3]d]; they must share no memory", name, min(a.index, b.index), max(a.index, b.index))
			}
		}
	})
	return err
}

// Boundaries checks a list of where sequences start, which ends in the tokens of the named argument.
func Boundaries(what string, starts []int, name string, tokens int) error {
	if len(starts) == 0 || starts[0] != 0 || starts[len(starts)-1] != tokens {
		return fmt.Errorf("%s must start at 0 and end at %s's %d tokens", what, name, tokens)
	}
	for i := 1; i < len(starts); i++ {
		if starts[i] < starts[i-1] {
			return fmt.Errorf("%s must not fall, but goes from %d to %d at index %d", what, starts[i-1], starts[i], i)
		}
	}
	return nil
}
