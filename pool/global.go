package pool

import (
	"cmp"
	"fmt"

	"github.com/heed/heed/internal/check"
	driver "github.com/heed/heed/internal/driver/pool"
	"github.com/heed/heed/tensor"
)

// Global writes PoNet's summary of a whole sequence to out, which must overlap neither q nor k.
// The [Mean] of q is the one query of an attention over the real tokens, whose keys and values are
// both k. In each head, of size dim:
//
//	out = Σ softmax(mean·k[t] / √dim)·k[t]
func Global(out []float32, q, k tensor.Matrix[float32], heads int, opts Options) error {
	err := cmp.Or(
		check.Write(check.Slice("out", out), check.Matrix("q", q), check.Matrix("k", k)),
		check.SameShape("k", k, "q", q),
		checkLength("out", len(out), q.Cols, "channels"),
		checkHeads(heads, q.Cols),
		opts.check(q.Rows))
	if err == nil && q.Cols > 0 {
		err = driver.Global(out, q, k, heads, opts.Mask, opts.Threads)
	}
	return check.Named("global pooling", err)
}

func checkHeads(heads, channels int) error {
	if heads < 1 || channels%heads != 0 {
		return fmt.Errorf("heads is %d, but must be at least 1 and divide the %d channels", heads, channels)
	}
	return nil
}
