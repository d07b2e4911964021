package kernels

import (
	"cmp"
	"fmt"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/dense"
	"github.com/heed/heed/internal/driver/elementwise"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/tensor"
)

// LinearBackward is the backward pass of [Linear], given dout, the gradient of its out. It sets dx, and
// adds to the parameters' gradients dw and dbias. With d = dout · Activation′(PreActivation):
//
//	dx[r][k]  = Σ d[r][c]·w[c][k]
//	dw[c][k] += Σ d[r][c]·x[r][k]
//	dbias[c] += Σ d[r][c]
//
// A gradient that is the zero Matrix, or nil, is not computed. None may overlap another argument.
// The gradient of Residual is dout itself. If w is quantised, there is no dw, and dx is that of floats
// with the same values: it takes no account of the rounding of x.
//
// opts are those of the forward call. If they have an Activation but no PreActivation, that is
// computed again, which takes as long as the forward call did.
func LinearBackward(dx, dw tensor.Matrix[float32], dbias []float32, dout, x tensor.Matrix[float32], w *Weights, opts LinearOptions) error {
	l := dense.Layer{X: x, Bias: opts.Bias, Activation: int(opts.Activation), Before: opts.PreActivation, DX: dx, DW: dw, DBias: dbias}
	err := check.Named("linear backward",
		checkGradientMemory(&l, check.Matrix("dout", dout)),
		checkLayer("dout", dout, x, w, &opts),
		checkGradientShapes(&l, w),
		opts.Activation.check(), check.Threads(opts.Threads))
	if err != nil {
		return err
	}
	l.Table, l.W, l.Blocks = isa.Active(), &w.packed, w.blocks
	l.Backward(dout, opts.Threads)
	return nil
}

func checkGradientMemory(l *dense.Layer, incoming check.Region) error {
	return check.Outputs(3, check.Matrix("dx", l.DX), check.Matrix("dw", l.DW), check.Slice("dbias", l.DBias),
		incoming, check.Matrix("x", l.X), check.Slice("Bias", l.Bias), check.Matrix("PreActivation", l.Before))
}

func checkGradientShapes(l *dense.Layer, w *Weights) error {
	switch {
	case w == nil:
		return errNoWeights
	case w.blocks != nil && given(l.DW):
		return fmt.Errorf("w is quantised to %v, but dw needs weights that hold floats", w.Format())
	case l.DBias != nil && len(l.DBias) != w.Rows():
		return fmt.Errorf("dbias has %d values, but w has %d outputs", len(l.DBias), w.Rows())
	}
	shape := tensor.Matrix[float32]{Rows: w.Rows(), Cols: w.Cols()}
	return cmp.Or(checkOptional("dx", l.DX, "x", l.X), checkOptional("dw", l.DW, "w", shape))
}

// EmbedBackward adds each row of dout, the gradient of [Embed]'s out, to the gradient of the row that
// it came from. dw has the table's shape. Rows with the same id add up, in order.
//
//	dw[ids[i]][c] += dout[i][c]
func EmbedBackward(dw, dout tensor.Matrix[float32], ids []int, opts Options) error {
	err := check.Write(check.Matrix("dw", dw), check.Matrix("dout", dout))
	if err == nil && (dout.Rows != len(ids) || dout.Cols != dw.Cols) {
		err = fmt.Errorf("dout is %d × %d, but must be %d × %d: a row of dw for each id", dout.Rows, dout.Cols, len(ids), dw.Cols)
	}
	if err := check.Named("embed backward", err, checkIDs("ids", ids, dw.Rows), check.Threads(opts.Threads)); err != nil {
		return err
	}
	elementwise.AddToRows(dw, dout, ids, opts.Threads)
	return nil
}
