package pool

import (
	"fmt"

	"github.com/heed/heed/internal/check"
	driver "github.com/heed/heed/internal/driver/pool"
	"github.com/heed/heed/tensor"
)

// LocalMax writes each channel's maximum over a window of tokens to out, which must not overlap x:
//
//	out[t][c] = max of x[u][c] for t − (window−1)/2 ≤ u ≤ t + window/2
//
// An odd window is centred on its token, and an even one reaches one further ahead. Windows are cut
// short at the ends. Beyond five tokens, the cost does not grow with the window.
func LocalMax(out, x tensor.Matrix[float32], window int, opts Options) error {
	err := check.Named("local max",
		check.Write(check.Matrix("out", out), check.Matrix("x", x)),
		check.SameShape("out", out, "x", x),
		checkWindow("window", window),
		opts.check(x.Rows))
	if err == nil && x.Rows > 0 && x.Cols > 0 {
		driver.LocalMax(out, x, window, opts.Mask, opts.Threads)
	}
	return err
}

func checkWindow(name string, window int) error {
	if window < 1 {
		return fmt.Errorf("%s is %d, but must be at least 1", name, window)
	}
	return nil
}
