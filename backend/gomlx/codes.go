package gomlx

import (
	"cmp"
	"math"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"

	"github.com/heed/heed/kernels"
)

// onCodes takes a layer whose x is codes with one scale and zero point, as in int8 ONNX files. Otherwise it returns out.
func (f *function) onCodes(out, x, weight, bias compute.Value, config compute.FusedQuantizedDenseConfig) (compute.Value, error) {
	input, onFloats := config.XQuantization, config
	onFloats.XQuantization, onFloats.QuantizedMatmul = nil, false
	q, ok := newQuantizedLayer(f, shapeOf(x), shapeOf(out), weight, onFloats)
	several := func(v *value) bool { return v != nil && !isSingle(v) }
	if !ok || input.Scheme != compute.QuantLinear || slices.ContainsFunc(valuesOf(input.Scale, input.ZeroPoint), several) {
		return out, nil
	}
	integers := q.constant && q.scalesOutputs() && (input.ZeroPoint == nil || shapeOf(input.ZeroPoint).DType == shapeOf(x).DType)
	if !integers && (stockHasSIMD || !q.worthExpanding()) {
		return out, nil
	}

	scalar := func(v compute.Value) compute.Value {
		return q.keep(f.Reshape(q.keep(f.ConvertDType(v, dtypes.Float32))))
	}
	scale, zeroPoint := scalar(input.Scale), input.ZeroPoint
	if zeroPoint == nil {
		zeroPoint = q.keep(f.ConvertDType(q.keep(f.Constant([]int8{0})), shapeOf(x).DType))
	}
	var floats compute.Value
	if before := unrounded(x.(*value), input); before != nil && integers {
		floats = before
	} else {
		floats = q.keep(f.Mul(q.keep(f.Sub(q.keep(f.ConvertDType(x, dtypes.Float32)), scalar(zeroPoint))), scale))
	}
	if !integers && bias != nil { // only beside codes may its type differ from x's
		bias = q.keep(f.ConvertDType(bias, dtypes.Float32))
	}
	if q.err != nil {
		return nil, q.err
	} else if !integers {
		return f.FusedQuantizedDense(floats, weight, bias, onFloats)
	}
	codes, scales := q.asINT8()
	if q.err != nil {
		return nil, q.err
	}
	return f.retake(out, x, weight, bias, config, func(out compute.Value, activation kernels.Activation) {
		l := newLayer(q.layout, activation, floats, codes, bias)
		l.scales, l.inputs[scaleInput], l.inputs[zeroPointInput] = scales.(*value), scale.(*value), zeroPoint.(*value)
		l.offer(out)
	})
}

// unrounded returns the floats that q's scale and zero point have turned into these codes, if the graph does that as ONNX would:
//
//	ConvertDType(Clamp(lowest code, Round(floats / scale) + zero point, highest code))
func unrounded(codes *value, q *compute.Quantization) *value {
	low, high := float32(math.MinInt8), float32(math.MaxInt8)
	if codes.shape.DType == dtypes.Uint8 {
		low, high = 0, math.MaxUint8
	}
	clamped := func(v *value) *value {
		if v.operand("Clamp", 0).is(low) && v.operand("Clamp", 2).is(high) {
			return v.operand("Clamp", 1)
		}
		return nil
	}
	rounded := clamped(codes.operand("ConvertDType", 0))
	if zeroPoint, _ := q.ZeroPoint.(*value); zeroPoint != nil {
		added := rounded.operand("Add", 1).single()
		madeWhole := added != nil && zeroPoint.operand("ConvertDType", 0).single() == added && clamped(added.operand("Round", 0)) != nil
		if !madeWhole && added.operand("ConvertDType", 0).single() != zeroPoint.single() {
			return nil
		}
		rounded = rounded.operand("Add", 0)
	}
	quotient := rounded.operand("Round", 0)
	floats := quotient.operand("Div", 0)
	sameScale := quotient.operand("Div", 1).single() == q.Scale.(*value).single()
	if floats == nil || floats.shape.DType != dtypes.Float32 || !sameDims(floats, codes) || !sameScale {
		return nil
	}
	return floats
}

// integerLinear is kernels.IntegerLinear for a scale that may vanish or not be finite, and a zero point of int8 or uint8.
func integerLinear(out, x matrix, scale, zeroPoint array, w *kernels.Weights, opts kernels.LinearOptions) error {
	input := kernels.Affine{Scale: scale.floats()[0]}
	if unsigned, ok := zeroPoint.flat.([]uint8); ok {
		input.ZeroPoint = int8(int(unsigned[0]) - 128)
	} else {
		input.ZeroPoint = zeroPoint.flat.([]int8)[0]
	}
	if size := math.Abs(float64(input.Scale)); 0x1p-126 <= size && size <= math.MaxFloat32 {
		return kernels.IntegerLinear(out, x, input, w, opts)
	}
	degenerate := borrow(x.Rows, x.Cols) // it is zeros, or not finite
	defer degenerate.release()
	scaled := degenerate.rows(x.Cols)
	return cmp.Or(kernels.Scale(scaled, x, input.Scale, kernels.Options{Threads: opts.Threads}), kernels.Linear(out, scaled, w, opts))
}
