package kernels

import (
	"fmt"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/convert"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/tensor"
)

// Options adjusts an operation that has no options of its own. The zero value is the usual case.
type Options struct {
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// Widen copies x to out as float32, which is exact. The two must not overlap.
func Widen[T tensor.Float](out tensor.Matrix[float32], x tensor.Matrix[T], opts Options) error {
	return copyAs("widen", isa.Active().Widen[micro.StorageOf[T]()], out, x, opts)
}

// Narrow copies x to out, rounding to the nearest T with ties to even. Values beyond T's range
// become infinite, and NaN stays NaN. The two must not overlap.
func Narrow[T tensor.Float](out tensor.Matrix[T], x tensor.Matrix[float32], opts Options) error {
	return copyAs("narrow", isa.Active().Narrow[micro.StorageOf[T]()], out, x, opts)
}

// Transpose sets out[c][r] = x[r][c]. The two must not overlap.
func Transpose(out, x tensor.Matrix[float32], opts Options) error {
	err := check.Named("transpose",
		check.Write(check.Matrix("out", out), check.Matrix("x", x)),
		checkTransposed(out, x),
		check.Threads(opts.Threads))
	if err != nil || x.Rows == 0 || x.Cols == 0 {
		return err
	}
	convert.Transpose(out, x, opts.Threads)
	return nil
}

func copyAs[To, From tensor.Float](name string, kernel func(micro.CopyArgs), out tensor.Matrix[To], x tensor.Matrix[From], opts Options) error {
	err := check.Named(name,
		check.Write(check.Matrix("out", out), check.Matrix("x", x)),
		check.SameShape("out", out, "x", x),
		check.Threads(opts.Threads))
	if err != nil || x.Rows == 0 || x.Cols == 0 {
		return err
	}
	convert.Run(kernel, out, x, opts.Threads)
	return nil
}

func checkTransposed(out, x tensor.Matrix[float32]) error {
	if out.Rows != x.Cols || out.Cols != x.Rows {
		return fmt.Errorf("out is %d × %d, but must be %d × %d, since x is %[4]d × %[3]d", out.Rows, out.Cols, x.Cols, x.Rows)
	}
	return nil
}
