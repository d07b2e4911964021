// Package pool mixes the tokens of a sequence by pooling, as PoNet does in place of self-attention:
// over the whole sequence, over segments, and over local windows.
//
// A sequence is a matrix with a row for each token and a column for each channel. Time and memory
// are linear in its length. Maxima are exact, and follow Go's max: NaN wins, and +0 is above −0.
//
// The Backward functions overwrite their gradients, which must share no memory with each other or
// with an input. Of the tokens that tie for a maximum, the first gets all of its gradient; zeros of
// either sign tie, as do NaNs. Padding and other tokens that were left out get zeros.
package pool

import (
	"cmp"
	"fmt"

	"github.com/heed/heed/internal/check"
)

// Options adjusts a call. The zero value is the usual case.
type Options struct {
	// Mask, unless it is nil, is true for each real token and false for padding.
	// The rows of padding are never read. The maximum of no real token is −∞, and the mean is 0.
	Mask []bool
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

func (o Options) check(tokens int) error {
	return cmp.Or(checkFlags("option Mask", o.Mask, tokens), check.Threads(o.Threads))
}

func checkFlags(name string, flags []bool, tokens int) error {
	if flags == nil {
		return nil
	}
	return checkLength(name, len(flags), tokens, "tokens")
}

func checkLength(name string, length, needed int, things string) error {
	if length != needed {
		return fmt.Errorf("%s has %d values, but needs one for each of the %d %s", name, length, needed, things)
	}
	return nil
}
