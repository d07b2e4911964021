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
)

// Combine applies op to each pair of elements, as Go's float32 arithmetic would. out may be x or y itself.
//
//	out[r][c] = x[r][c] op y[r][c]
//
// One of x and y may have a single column, which then stands for all: that is how to subtract
// each row's maximum, or divide by its sum. Either may be a [tensor.RepeatRow].
func Combine(out, x, y tensor.Matrix[float32], op Operator, opts Options) error {
	table := isa.Active()
	perOperator, wideX, wideY := &table.Combine, x, y
	if x.Cols == 1 && y.Cols != 1 {
		perOperator, wideX.Cols = &table.CombineColumnX, y.Cols
	} else if y.Cols == 1 && x.Cols != 1 {
		perOperator, wideY.Cols = &table.CombineColumnY, x.Cols
	}
	err := cmp.Or(
		check.Write(check.Matrix("out", out), check.Matrix("x", x).InPlace(), check.Matrix("y", y).InPlace()),
		checkOneRow("x", wideX, out), checkOneRow("y", wideY, out),
		check.SameShape("out", out, "x", wideX), check.SameShape("y", wideY, "x", wideX))
	if err == nil && (op < 0 || op >= micro.Operators) {
		err = fmt.Errorf("the operator is %d, but must be one of the constants from Plus to Max", op)
	}
	if err := check.Named("combine", err, check.Threads(opts.Threads)); err != nil {
		return err
	}
	j := elementwise.Job{Kernel: perOperator[op], Out: out, X: x, Y: y}
	j.Run(opts.Threads, elementwise.Arithmetic)
	return nil
}

// Reduce writes the sum of each row of x if op is Plus, or its maximum if op is Max. The two must not overlap.
//
//	out[r] = x[r][0] op x[r][1] op …
//
// An empty row gives 0 or −∞, and a result of zero is +0. Sums are as accurate as [Dot].
func Reduce(out []float32, x tensor.Matrix[float32], op Operator, opts Options) error {
	err := check.Write(check.Slice("out", out), check.Matrix("x", x))
	switch {
	case err != nil:
	case len(out) != x.Rows:
		err = fmt.Errorf("out has %d elements, but x has %d rows", len(out), x.Rows)
	case op != Plus && op != Max:
		err = fmt.Errorf("the operator is %d, but must be Plus or Max", op)
	}
	if err := check.Named("reduce", err, check.Threads(opts.Threads)); err != nil {
		return err
	}
	if op == Plus {
		reduce.RowSums(out, x, opts.Threads)
	} else {
		reduce.RowMaxima(out, x, opts.Threads)
	}
	return nil
}
