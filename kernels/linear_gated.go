package kernels

import (
	"cmp"
	"fmt"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/tensor"
)

// GatedLinearOptions adjusts [GatedLinear].
type GatedLinearOptions struct {
	// Bias, unless it is nil, has a value for each row of w.
	Bias []float32
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// GatedLinear is the first layer of a SwiGLU block and its kin. The first half of w's rows make the
// gates and the second half their values, so out has half as many columns:
//
//	out[r][c] = f(y[r][c]) · y[r][c + out.Cols]   where y = Linear(x, w)
//
// It gives the bits of [Linear] and then [Gated]. With quantised weights, y never leaves the cache.
func GatedLinear(out, x tensor.Matrix[float32], w *Weights, f Activation, opts GatedLinearOptions) error {
	const name = "gated linear"
	memory := check.Write(check.Matrix("out", out), check.Matrix("x", x), check.Slice("Bias", opts.Bias))
	if err := check.Named(name, cmp.Or(memory, w.takes(x, opts.Bias)), f.check(), check.Threads(opts.Threads)); err != nil {
		return err
	}
	switch {
	case w.Rows()%2 != 0:
		return fmt.Errorf("%s: w has %d outputs, but needs a gate and a value for each result", name, w.Rows())
	case out.Rows != x.Rows || out.Cols != w.Rows()/2:
		return fmt.Errorf("%s: out is %d × %d, but must be %d × %d: x's rows by half of w's outputs", name, out.Rows, out.Cols, x.Rows, w.Rows()/2)
	}
	l := w.layer(opts.Bias, f)
	l.ApplyGated(out, x, opts.Threads)
	return nil
}
