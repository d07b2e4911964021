package pool

import (
	"github.com/heed/heed/internal/check"
	driver "github.com/heed/heed/internal/driver/pool"
	"github.com/heed/heed/tensor"
)

// Mean writes each channel's mean over the real tokens to out, which must not overlap x.
// Padding does not change its bits, and it stays accurate over long sequences.
func Mean(out []float32, x tensor.Matrix[float32], opts Options) error {
	err := check.Named("mean",
		check.Write(check.Slice("out", out), check.Matrix("x", x)),
		checkLength("out", len(out), x.Cols, "channels"),
		opts.check(x.Rows))
	if err == nil && x.Cols > 0 {
		driver.Mean(out, x, opts.Mask, opts.Threads)
	}
	return err
}
