package pool

import (
	"fmt"

	"github.com/heed/heed/internal/check"
)

// SplitAtSpecial writes segment ids that give each special token a segment of its own, and each
// run of other tokens another:
//
//	[CLS] a b [SEP] c [SEP] pad pad
//	  0   1 1   2   3   4    5   5
//
// The first id is 0. As in PoNet's code, an id is skipped between two special tokens in a row.
func SplitAtSpecial(segments []int, special []bool) error {
	if err := checkLength("segments", len(segments), len(special), "tokens"); err != nil {
		return check.Named("split at special tokens", err)
	}
	id := 0
	for token, is := range special {
		if is && token > 0 {
			id++
		}
		segments[token] = id
		if is {
			id++
		}
	}
	return nil
}

// SplitEvenly writes the segment ids that PoNet uses for the Long Range Arena. They make at most
// count segments, and can make fewer:
//
//	segments[t] = t / (len(segments)/count + 1)
func SplitEvenly(segments []int, count int) error {
	if count < 1 {
		return fmt.Errorf("split evenly: count is %d, but must be at least 1", count)
	}
	for token := range segments {
		segments[token] = token / (len(segments)/count + 1)
	}
	return nil
}
