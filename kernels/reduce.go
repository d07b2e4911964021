package kernels

import (
	"fmt"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/reduce"
)

// Dot returns Σ x[i]·y[i] for two slices of one length, and zero if they are empty.
// Blocks are summed in float32 and their sums in float64, so length costs little accuracy.
func Dot(x, y []float32, opts Options) (float32, error) {
	if len(x) != len(y) || opts.Threads < 0 {
		return 0, check.Named("dot", checkLengths(x, y), check.Threads(opts.Threads))
	}
	return reduce.Dot(x, y, opts.Threads), nil
}

// Argmax returns the index of the largest element of x, the first if there are several, or −1 if x
// is empty. As in PyTorch, a NaN counts as larger than any number, and −0 equals +0.
func Argmax(x []float32, opts Options) (int, error) {
	if err := check.Named("argmax", check.Threads(opts.Threads)); err != nil || len(x) == 0 {
		return -1, err
	}
	return reduce.Argmax(x, opts.Threads), nil
}

// TopK fills indices with those of the largest elements of x, largest first. It orders as [Argmax]
// does: equal elements by their index, and a NaN before any number. For a few indices of a long x, it
// costs little more than reading x once.
func TopK(indices []int, x []float32, opts Options) error {
	var err error
	if len(indices) > len(x) {
		err = fmt.Errorf("indices has %d elements, but x only %d", len(indices), len(x))
	} else if uint64(len(x)) > reduce.MaxRanked {
		err = fmt.Errorf("x has %d elements, but the limit is 2³²", len(x))
	}
	if err = check.Named("top-k", err, check.Threads(opts.Threads)); err == nil && len(indices) > 0 {
		reduce.TopK(indices, x)
	}
	return err
}
