package kernels

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/elementwise"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/tensor"
)

// Add is [Combine] with Plus, so x or y may be a single column, and out may be either itself.
// To add a bias to every row, pass it as a [tensor.RepeatRow].
//
//	out[r][c] = x[r][c] + y[r][c]
func Add(out, x, y tensor.Matrix[float32], opts Options) error {
	return combine("add", out, x, y, Plus, opts)
}

// Multiply is [Combine] with Times: it multiplies element by element, and takes what [Add] takes.
//
//	out[r][c] = x[r][c] · y[r][c]
func Multiply(out, x, y tensor.Matrix[float32], opts Options) error {
	return combine("multiply", out, x, y, Times, opts)
}

// Scale multiplies a matrix by a number. out may be x itself.
//
//	out[r][c] = alpha · x[r][c]
func Scale(out, x tensor.Matrix[float32], alpha float32, opts Options) error {
	if err := check.Named("scale", checkUnary(out, x), check.Threads(opts.Threads)); err != nil {
		return err
	}
	j := elementwise.Job{Kernel: isa.Active().Scaled, Out: out, X: x, Y: x, Alpha: alpha}
	j.Run(opts.Threads, elementwise.Arithmetic)
	return nil
}

// Sqrt takes the square root of each element, correctly rounded. out may be x itself.
func Sqrt(out, x tensor.Matrix[float32], opts Options) error {
	return applyUnary("sqrt", isa.Active().Sqrt, out, x, opts)
}

// Erf takes the error function of each element, to a relative 3e-7. out may be x itself.
func Erf(out, x tensor.Matrix[float32], opts Options) error {
	return applyUnary("erf", isa.Active().Erf, out, x, opts)
}

// Log takes the natural logarithm of each element, to a relative 3e-7. Zero gives −∞, and a negative
// number NaN. out may be x itself.
func Log(out, x tensor.Matrix[float32], opts Options) error {
	return applyUnary("log", isa.Active().Log, out, x, opts)
}

// Clamp limits each element to the range from low to high. An infinite bound leaves its side open,
// and NaN stays NaN. out may be x itself.
//
//	out[r][c] = min(max(x[r][c], low), high)
func Clamp(out, x tensor.Matrix[float32], low, high float32, opts Options) error {
	err := checkUnary(out, x)
	if err == nil && !(low <= high) {
		err = fmt.Errorf("low is %v and high is %v, but neither may be NaN, and low must not be above high", low, high)
	}
	if err := check.Named("clamp", err, check.Threads(opts.Threads)); err != nil {
		return err
	}
	j := elementwise.Job{Kernel: isa.Active().Clamp, Out: out, X: x, Y: x, Alpha: low, Beta: high}
	j.Run(opts.Threads, elementwise.Arithmetic)
	return nil
}

func applyUnary(name string, kernel func(micro.ElementArgs), out, x tensor.Matrix[float32], opts Options) error {
	if err := check.Named(name, checkUnary(out, x), check.Threads(opts.Threads)); err != nil {
		return err
	}
	j := elementwise.Job{Kernel: kernel, Out: out, X: x, Y: x}
	j.Run(opts.Threads, elementwise.Transcendental)
	return nil
}

// Axpy adds a multiple of x to y, which has the same length and may be x itself.
// Unlike BLAS, it reads x even if alpha is zero, so a NaN there reaches y.
//
//	y[i] += alpha · x[i]
func Axpy(y, x []float32, alpha float32, opts Options) error {
	// The general checks and driver would take a short call several times as long as its arithmetic.
	if n := len(y); 0 < n && n <= elementwise.Block && len(x) == n && opts.Threads >= 0 && apart(&x[0], &y[0], n) {
		elementwise.ShortAxpy(y, x, alpha)
		return nil
	}
	err := check.Named("axpy",
		check.Write(check.Slice("y", y), check.Slice("x", x).InPlace()),
		checkLengths(x, y),
		check.Threads(opts.Threads))
	if err != nil {
		return err
	}
	row := tensor.Matrix[float32]{Data: y, Rows: 1, Cols: len(y)}
	j := elementwise.Job{Kernel: isa.Active().AddScaled, Out: row, X: row, Y: row, Alpha: alpha}
	j.X.Data = x
	j.Run(opts.Threads, elementwise.Arithmetic)
	return nil
}

// apart reports whether the n elements from x on and those from y on share no memory.
func apart(x, y *float32, n int) bool {
	a, b := uintptr(unsafe.Pointer(x)), uintptr(unsafe.Pointer(y))
	return max(a, b)-min(a, b) >= uintptr(n)*unsafe.Sizeof(*x)
}

func checkUnary(out, x tensor.Matrix[float32]) error {
	return cmp.Or(
		check.Write(check.Matrix("out", out), check.Matrix("x", x).InPlace()),
		check.SameShape("out", out, "x", x))
}

func checkBinary(out tensor.Matrix[float32], nameX string, x tensor.Matrix[float32], nameY string, y tensor.Matrix[float32]) error {
	return cmp.Or(
		check.Write(check.Matrix("out", out), check.Matrix(nameX, x).InPlace(), check.Matrix(nameY, y).InPlace()),
		checkOneRow(nameX, x, out),
		checkOneRow(nameY, y, out),
		check.SameShape("out", out, nameX, x),
		check.SameShape(nameY, y, nameX, x))
}

// checkOneRow explains the mistake of expecting a single row to be broadcast.
func checkOneRow(name string, x, out tensor.Matrix[float32]) error {
	if x.Rows == 1 && out.Rows > 1 && x.Cols == out.Cols {
		return fmt.Errorf("out is %d × %d, but %s is 1 × %d; to use its row for all, pass tensor.RepeatRow(row, %d)",
			out.Rows, out.Cols, name, x.Cols, out.Rows)
	}
	return nil
}

func checkLengths(x, y []float32) error {
	if len(x) != len(y) {
		return fmt.Errorf("y has %d elements, but must match x, which has %d", len(y), len(x))
	}
	return nil
}
