package kernels

import (
	"fmt"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/dense"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/tensor"
)

// MatMulOptions adjusts [MatMul] and [MatMul64]. The zero value is the plain product.
type MatMulOptions struct {
	// TransposeA and TransposeB put an operand's transpose in its place.
	TransposeA, TransposeB bool
	// Blend scales the product and adds what out held. Make one with [AlphaBeta].
	Blend Blend
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// Blend is how a product goes into its output. The zero value overwrites it, as AlphaBeta(1, 0) does.
type Blend struct {
	alpha, beta float64
	given       bool
}

// AlphaBeta returns the blend out = alpha·a·b + beta·out. As in BLAS, a factor of zero means that
// its matrices are not read, so a NaN in them does no harm.
func AlphaBeta(alpha, beta float32) Blend { return AlphaBeta64(float64(alpha), float64(beta)) }

// AlphaBeta64 is [AlphaBeta] with the precision of [MatMul64]. [MatMul] rounds its factors to float32.
func AlphaBeta64(alpha, beta float64) Blend { return Blend{alpha, beta, true} }

// MatMul sets out to the matrix product of a and b:
//
//	out[r][c] = Σ a[r][k]·b[k][c]
//
// out must overlap neither. If b is the same in many calls, [Linear] is faster.
func MatMul(out, a, b tensor.Matrix[float32], opts MatMulOptions) error {
	err := check.Write(check.Matrix("out", out), check.Matrix("a", a), check.Matrix("b", b))
	opts.Blend.alpha, opts.Blend.beta = float64(float32(opts.Blend.alpha)), float64(float32(opts.Blend.beta))
	p := dense.Product{Out: dense.View(out, false), A: dense.View(a, opts.TransposeA), B: dense.View(b, opts.TransposeB)}
	return opts.multiply(&p, err, extent{out.Rows, out.Cols}, extent{a.Rows, a.Cols}, extent{b.Rows, b.Cols})
}

// MatMul64 is [MatMul] in float64.
func MatMul64(out, a, b tensor.Matrix64, opts MatMulOptions) error {
	err := check.Write(check.Matrix64("out", out), check.Matrix64("a", a), check.Matrix64("b", b))
	p := dense.Product{Out: dense.View64(out, false), A: dense.View64(a, opts.TransposeA), B: dense.View64(b, opts.TransposeB)}
	return opts.multiply(&p, err, extent{out.Rows, out.Cols}, extent{a.Rows, a.Cols}, extent{b.Rows, b.Cols})
}

// multiply completes and runs p, unless err, the fault in its operands' memory, or a later check refuses it.
func (opts *MatMulOptions) multiply(p *dense.Product, err error, out, a, b extent) error {
	givenA, givenB := a, b
	a, b = a.transposedIf(opts.TransposeA), b.transposedIf(opts.TransposeB)
	switch {
	case err != nil:
	case a.cols != b.rows:
		err = fmt.Errorf("a is %d × %d and b is %d × %d, but a's %s must be as many as b's %s",
			givenA.rows, givenA.cols, givenB.rows, givenB.cols, innerA[opts.TransposeA], innerB[opts.TransposeB])
	case out != extent{a.rows, b.cols}:
		err = fmt.Errorf("out is %d × %d, but the product is %d × %d", out.rows, out.cols, a.rows, b.cols)
	}
	if err := check.Named("matmul", err, check.Threads(opts.Threads)); err != nil {
		return err
	}
	p.Table, p.Rows, p.Cols, p.Depth, p.Alpha = isa.Active(), a.rows, b.cols, a.cols, 1
	if opts.Blend.given {
		p.Alpha, p.Beta = opts.Blend.alpha, opts.Blend.beta
	}
	if p.Alpha == 0 || p.Depth == 0 {
		p.Alpha, p.Depth = 0, 0
	}
	p.Run(opts.Threads)
	return nil
}

// The axes that a product sums over, by whether the operand is transposed.
var (
	innerA = map[bool]string{false: "columns", true: "rows (with TransposeA)"}
	innerB = map[bool]string{false: "rows", true: "columns (with TransposeB)"}
)

type extent struct{ rows, cols int }

func (e extent) transposedIf(transpose bool) extent {
	if transpose {
		return extent{e.cols, e.rows}
	}
	return e
}
