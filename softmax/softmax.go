// Package softmax computes the softmax of each row of a matrix, its logarithm, and its normaliser.
//
// Any finite scores work, however large or low. A score of −∞ gets no weight, and a row with a NaN
// or +∞ becomes NaN. A score 69 or more below its row's largest counts as exactly zero in sums and
// probabilities, which keeps slow subnormal numbers out of whatever comes next.
package softmax

import (
	"fmt"

	"github.com/heed/heed/internal/check"
	driver "github.com/heed/heed/internal/driver/softmax"
	"github.com/heed/heed/tensor"
)

// Options adjusts a call. The zero value is the usual case.
type Options struct {
	// Scale multiplies x first: it is 1/temperature. Left at zero, it is 1.
	Scale float32
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// Rows writes the softmax of each row of x to out, which may be x itself:
//
//	out[r][c] = exp(Scale·x[r][c]) / Σ exp(Scale·x[r][·])
//
// A row that is all −∞ gives zeros.
func Rows(out, x tensor.Matrix[float32], opts Options) error {
	return matrixOf(driver.Probabilities, "softmax", out, x, opts)
}

// LogRows writes the log-softmax of each row of x to out, which may be x itself:
//
//	out[r][c] = Scale·x[r][c] − ln Σ exp(Scale·x[r][·])
//
// A row that is all −∞ stays so.
func LogRows(out, x tensor.Matrix[float32], opts Options) error {
	return matrixOf(driver.LogProbabilities, "log-softmax", out, x, opts)
}

// LogSumExp writes one value for each row of x to out, which must not overlap x:
//
//	out[r] = ln Σ exp(Scale·x[r][·])
//
// A row that is empty or all −∞ gives −∞.
func LogSumExp(out []float32, x tensor.Matrix[float32], opts Options) error {
	err := check.Write(check.Slice("out", out), check.Matrix("x", x))
	if err == nil && len(out) != x.Rows {
		err = fmt.Errorf("out has %d elements, but needs one for each of x's %d rows", len(out), x.Rows)
	}
	if err = check.Named("log-sum-exp", err, opts.check()); err == nil {
		driver.Run(driver.LogTotals, tensor.RowMajor(out, len(out), 1), x, opts.Scale, opts.Threads)
	}
	return err
}

func matrixOf(want driver.Result, name string, out, x tensor.Matrix[float32], opts Options) error {
	err := check.Named(name,
		check.Write(check.Matrix("out", out), check.Matrix("x", x).InPlace()),
		check.SameShape("out", out, "x", x),
		opts.check())
	if err == nil && x.Cols > 0 {
		driver.Run(want, out, x, opts.Scale, opts.Threads)
	}
	return err
}

func (o Options) check() error {
	if err := check.Finite("Scale", o.Scale); err != nil {
		return err
	}
	return check.Threads(o.Threads)
}
