package kernels

import (
	"errors"
	"fmt"
	"math"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/quant"
	"github.com/heed/heed/tensor"
)

// Affine is a quantisation in which an int8 code stands for Scale·(code − ZeroPoint).
// For codes of uint8, give their zero point less 128. Scale's magnitude must be from 2⁻¹²⁶ to 2¹²⁰.
type Affine struct {
	Scale     float32
	ZeroPoint int8
}

func (a Affine) check() error {
	if size := math.Abs(float64(a.Scale)); 0x1p-126 <= size && size <= 0x1p120 {
		return nil
	}
	return fmt.Errorf("the Scale is %v, but its magnitude must be from 2⁻¹²⁶ to 2¹²⁰", a.Scale)
}

// IntegerLinear is [Linear] for a model that says how its inputs are quantised, as int8 ONNX files do. w must be [INT8].
// Each x is first rounded as ONNX's QuantizeLinear would do it, with ties to even, and the codes are multiplied as integers:
//
//	code = min(max(round(x / Scale) + ZeroPoint, −128), 127)
//	x    = Scale·(code − ZeroPoint)
//
// A NaN or an infinity in a row of x makes all of that row's sums NaN.
// The first call with a zero point sums each row of w, and keeps those sums with it.
func IntegerLinear(out, x tensor.Matrix[float32], input Affine, w *Weights, opts LinearOptions) error {
	err := check.Named("integer linear", checkLinear(out, x, w, &opts), w.holdsCodes(), input.check(), opts.Activation.check(), check.Threads(opts.Threads))
	if err != nil {
		return err
	}
	l := w.layer(opts.Bias, opts.Activation)
	l.Residual, l.Before, l.Affine = opts.Residual, opts.PreActivation, quant.Affine(input)
	l.Apply(out, x, opts.Threads)
	return nil
}

// PackCodes sets the rows of w from first on, one for each of the scales, to that scale times the row's codes.
// w must be [INT8], and no weight changes its value. Calls for different rows may run at once.
// The scales are not checked: weights past ±2¹¹⁴, which [PackRows] refuses, can overflow in a product.
func PackCodes(w *Weights, first int, codes []int8, scales []float32) error {
	const name = "pack codes"
	if err := check.Named(name, w.holdsCodes()); err != nil {
		return err
	}
	if err := check.Named(name, w.holds(first, len(scales))); err != nil {
		return err
	}
	if len(codes) != len(scales)*w.Cols() {
		return fmt.Errorf("%s: there are %d codes, but %d scales and %d columns need %d", name, len(codes), len(scales), w.Cols(), len(scales)*w.Cols())
	}
	w.blocks.SetCodes(first, codes, scales)
	return nil
}

func (w *Weights) holdsCodes() error {
	if w != nil && w.Format() != INT8 {
		return errNoCodes
	}
	return w.present()
}

var errNoCodes = errors.New("w is not INT8; make it with NewQuantizedWeights")
