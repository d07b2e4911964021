package softmax

import (
	"github.com/heed/heed/internal/check"
	driver "github.com/heed/heed/internal/driver/softmax"
	"github.com/heed/heed/tensor"
)

// RowsBackward writes the gradient of [Rows]'s x, given its out and the gradient of that.
// It needs no x, and dx may be dout or out itself.
//
//	dx[r][c] = Scale·out[r][c]·(dout[r][c] − Σ dout[r][·]·out[r][·])
func RowsBackward(dx, dout, out tensor.Matrix[float32], opts Options) error {
	return backward(driver.Probabilities, "softmax backward", dx, dout, out, opts)
}

// LogRowsBackward is [RowsBackward] for [LogRows]:
//
//	dx[r][c] = Scale·(dout[r][c] − exp(out[r][c])·Σ dout[r][·])
func LogRowsBackward(dx, dout, out tensor.Matrix[float32], opts Options) error {
	return backward(driver.LogProbabilities, "log-softmax backward", dx, dout, out, opts)
}

func backward(of driver.Result, name string, dx, dout, out tensor.Matrix[float32], opts Options) error {
	err := check.Named(name,
		check.Write(check.Matrix("dx", dx), check.Matrix("dout", dout).InPlace(), check.Matrix("out", out).InPlace()),
		check.SameShape("dout", dout, "out", out),
		check.SameShape("dx", dx, "out", out),
		opts.check())
	if err == nil && dx.Cols > 0 {
		driver.Backward(of, dx, dout, out, opts.Scale, opts.Threads)
	}
	return err
}
