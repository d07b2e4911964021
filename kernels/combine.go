package kernels

import (
	"cmp"
	"fmt"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/elementwise"
	"github.com/heed/heed/internal/driver/reduce"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/tensor"
)

// Operator is a function of two numbers.
type Operator int

// The operators.
const (
	Plus  Operator = iota // x + y
	Minus                 // x − y
	Times                 // x · y
	Over                  // x / y
	Max                   // the larger, or NaN if either is
	Min                   // the smaller, or NaN if either is
)

// String returns the name of op's constant.
func (op Operator) String() string {
	if !op.known() {
		return fmt.Sprintf("Operator(%d)", int(op))
	}
	return [micro.Operators]string{"Plus", "Minus", "Times", "Over", "Max", "Min"}[op]
}

func (op Operator) known() bool { return 0 <= op && op < micro.Operators }

// Combine applies op to each pair of elements, as Go's float32 arithmetic would. out may be x or y itself.
//
//	out[r][c] = x[r][c] op y[r][c]
//
// One of x and y may have a single column, which then stands for all: that is how to subtract
// each row's maximum, or divide by its sum. Either may be a [tensor.RepeatRow].
func Combine(out, x, y tensor.Matrix[float32], op Operator, opts Options) error {
	return combine("combine", out, x, y, op, opts)
}

func combine(name string, out, x, y tensor.Matrix[float32], op Operator, opts Options) error {
	err := cmp.Or(
		check.Write(check.Matrix("out", out), check.Matrix("x", x).InPlace(), check.Matrix("y", y).InPlace()),
		checkOperand("x", x, out), checkOperand("y", y, out))
	switch {
	case err != nil:
	case x.Cols != out.Cols && y.Cols != out.Cols:
		err = fmt.Errorf("out is %d × %d, but x and y are both %[1]d × 1; one of them must match out", out.Rows, out.Cols)
	case !op.known():
		err = fmt.Errorf("the operator is %d, but must be one of the constants from Plus to Min", op)
	}
	if err := check.Named(name, err, check.Threads(opts.Threads)); err != nil {
		return err
	}
	table := isa.Active()
	j := elementwise.Job{Kernel: table.Combine[op], Out: out, X: x, Y: y}
	if x.Cols != out.Cols {
		j.Kernel = table.CombineColumnX[op]
	} else if y.Cols != out.Cols {
		j.Kernel = table.CombineColumnY[op]
	}
	j.Run(opts.Threads, elementwise.Arithmetic)
	return nil
}

func checkOperand(name string, x, out tensor.Matrix[float32]) error {
	if x.Rows == out.Rows && (x.Cols == out.Cols || x.Cols == 1) {
		return nil
	}
	return cmp.Or(checkOneRow(name, x, out),
		fmt.Errorf("%s is %d × %d, but must match out, which is %d × %d, or be one column of as many rows", name, x.Rows, x.Cols, out.Rows, out.Cols))
}

// Reduce writes each row's sum for Plus, its maximum for Max, or its minimum for Min. out and x must not overlap.
//
//	out[r] = x[r][0] op x[r][1] op …
//
// An empty row gives 0, −∞ or +∞, and a result of zero is +0. Sums are as accurate as [Dot].
func Reduce(out []float32, x tensor.Matrix[float32], op Operator, opts Options) error {
	err := check.Write(check.Slice("out", out), check.Matrix("x", x))
	switch {
	case err != nil:
	case len(out) != x.Rows:
		err = fmt.Errorf("out has %d elements, but x has %d rows", len(out), x.Rows)
	case op != Plus && op != Max && op != Min:
		err = fmt.Errorf("the operator is %v, but must be Plus, Max or Min", op)
	}
	if err := check.Named("reduce", err, check.Threads(opts.Threads)); err != nil {
		return err
	}
	switch op {
	case Plus:
		reduce.RowSums(out, x, opts.Threads)
	case Max:
		reduce.RowMaxima(out, x, opts.Threads)
	default:
		reduce.RowMinima(out, x, opts.Threads)
	}
	return nil
}
