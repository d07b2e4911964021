package gomlx

import (
	"cmp"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/heed/heed/kernels"
)

// formats lists GGML's that heed multiplies as integers.
var formats = map[compute.GGMLQuantType]kernels.Format{
	compute.GGMLQ8_0: kernels.Q8_0, compute.GGMLQ4_0: kernels.Q4_0, compute.GGMLQ4_1: kernels.Q4_1,
	compute.GGMLQ5_0: kernels.Q5_0, compute.GGMLQ5_1: kernels.Q5_1,
	compute.GGMLQ4_K: kernels.Q4_K, compute.GGMLQ5_K: kernels.Q5_K, compute.GGMLQ6_K: kernels.Q6_K,
}

const (
	// mostExpanded limits the constant weights of a layer that are kept as floats. Models with
	// larger layers are quantised so that they fit in memory.
	mostExpanded = 1 << 22
	// fewestRows of x repay expanding weights in every execution.
	fewestRows = 8
)

func (f *function) FusedQuantizedDense(x, weight, bias compute.Value, config compute.FusedQuantizedDenseConfig) (compute.Value, error) {
	out, err := f.recorder.FusedQuantizedDense(x, weight, bias, config)
	if config.XQuantization != nil && f.takes(out, bias) {
		return f.onCodes(out, x, weight, bias, config)
	} else if !f.takes(out, x, bias) {
		return out, err
	}
	q, ok := newQuantizedLayer(f, shapeOf(x), shapeOf(out), weight, config)
	if !ok {
		return out, nil
	}
	weights, scale := q.operands()
	if weights == nil || q.err != nil {
		return out, nil
	}
	return f.retake(out, x, weight, bias, config, func(out compute.Value, activation kernels.Activation) {
		if scale != nil && q.layout.format == 0 {
			offer(out, kernel{inputs: valuesOf(x, weights, bias, scale), weights: new(q.layout), run: scaledLinear(q.layout, activation)})
			return
		}
		l := newLayer(q.layout, activation, x, weights, bias)
		l.scales = valuesOf(scale)[0]
		l.offer(out)
	})
}

// retake records a layer again, since it must follow what makes its kernel's inputs, and passes it to take.
func (f *function) retake(
	out, x, weight, bias compute.Value, config compute.FusedQuantizedDenseConfig, take func(out compute.Value, activation kernels.Activation),
) (compute.Value, error) {
	after := config.Activation
	activation, fused := activations[after.Type]
	if !fused {
		config.Activation = compute.ActivationConfig{}
	}
	delete(f.builder.values, twinOf(out))
	out, err := f.recorder.FusedQuantizedDense(x, weight, bias, config)
	if err != nil {
		return nil, err
	}
	if take(out, activation); !fused {
		return f.FusedActivation(out, after)
	}
	return out, nil
}

// scaledLinear multiplies by the codes themselves, and then by each output's scale.
func scaledLinear(layout weightLayout, activation kernels.Activation) kernelFunc {
	return func(out, in []array, threads int) error {
		y, scale := out[0].rows(layout.widths[0]), in[3].row()
		scale.Rows, scale.Stride = y.Rows, 0
		return cmp.Or(
			linear(y, in[0].rows(layout.inputs), in[weightsInput], layout, 0, kernels.LinearOptions{Threads: threads}),
			kernels.Combine(y, y, scale, kernels.Times, kernels.Options{Threads: threads}),
			finishLinear(y, kernels.LinearOptions{Bias: in[2].floats(), Activation: activation, Threads: threads}))
	}
}

func (f *function) FusedQuantizedDenseVJP(x, weight, bias, y, dout compute.Value, config compute.FusedQuantizedDenseConfig) (dx, dbias compute.Value, err error) {
	dx, dbias, err = f.recorder.FusedQuantizedDenseVJP(x, weight, bias, y, dout, config)
	if !f.takes(dx, x, bias, y, dout) || config.Activation.Type.VJPRequiresInput() || slices.ContainsFunc(valuesOf(dx, bias, y, dout), isHalf) {
		return dx, dbias, err
	}
	layer, ok := newQuantizedLayer(f, shapeOf(dx), shapeOf(dout), weight, config)
	if !ok || !layer.worthExpanding() {
		return dx, dbias, nil
	}
	dsums, rowAxes := layer.beforeActivation(y, dout, config.Activation), shapeOf(dout).Rank()-1
	weights := layer.floats()
	if layer.err != nil {
		return dx, dbias, nil
	}
	dx, dbias = layer.inputGradient(dsums, weights, rowAxes, config.WeightLayout), layer.biasGradient(dsums, bias, rowAxes)
	return dx, dbias, layer.err
}

// A quantizedLayer brings weights to a form that heed multiplies by. The stock backend does the
// decoding, once if they are constant. If it cannot, the layer stays with it.
type quantizedLayer struct {
	formula
	compute.Quantization
	weight           compute.Value
	layout           weightLayout
	rows             int  // of x, or 0 if that is dynamic
	constant, rounds bool // whether the weights are constant, and whether x may be rounded to 8 bits
}

func newQuantizedLayer(f *function, x, y shapes.Shape, weight compute.Value, config compute.FusedQuantizedDenseConfig) (*quantizedLayer, bool) {
	l := &quantizedLayer{formula: formula{Function: f}, Quantization: *config.WeightQuantization, weight: weight, rounds: config.QuantizedMatmul}
	l.layout = weightLayout{inputs: x.Dim(-1), inputsLast: config.WeightLayout == compute.DenseLayoutOutputsInput, widths: [3]int{y.Dim(-1)}}
	l.constant = !slices.ContainsFunc(valuesOf(weight, l.Scale, l.ZeroPoint), func(v *value) bool { return v != nil && !v.constant })
	if !x.IsDynamic() {
		l.rows = x.Size() / l.layout.inputs
	}
	if stockHasSIMD && (l.rounds || !l.constant) {
		return nil, false // it is as fast at those, or faster
	}
	floats := config.XQuantization == nil && config.OutputQuantization == nil
	return l, floats && l.PackedDType == dtypes.InvalidDType && l.layout.inputs > 0 && l.layout.widths[0] > 0
}

// operands returns the weights, and the scale of the outputs if those lack it. It returns nil if nothing would be gained.
func (l *quantizedLayer) operands() (weights, scale compute.Value) {
	integers := l.rounds && l.constant
	switch format := formats[l.GGMLType]; {
	case integers && l.Scheme == compute.QuantGGML && format != 0:
		l.layout.format = format
		return l.weight, nil
	case integers && l.scalesOutputs():
		return l.asINT8()
	case !l.worthExpanding():
		return nil, nil
	case l.constant && l.scalesOutputs():
		return l.keep(l.ConvertDType(l.codes(), dtypes.BFloat16)), l.Scale // which holds every code exactly
	case l.scalesOutputs():
		return l.keep(l.ConvertDType(l.codes(), dtypes.Float32)), l.Scale
	}
	return l.floats(), nil
}

func (l *quantizedLayer) asINT8() (codes, scales compute.Value) {
	l.layout.format = kernels.INT8
	return l.codes(), l.keep(l.ConvertDType(l.Scale, dtypes.Float32))
}

func (l *quantizedLayer) worthExpanding() bool {
	if l.constant {
		return l.layout.inputs*l.layout.widths[0] <= mostExpanded
	}
	return l.rows >= fewestRows
}

// scalesOutputs reports whether each weight is a signed code times a scale that is the same for all inputs.
func (l *quantizedLayer) scalesOutputs() bool {
	if l.Scheme != compute.QuantLinear || l.ZeroPoint != nil || !slices.Contains([]dtypes.DType{dtypes.Int8, dtypes.Int4, dtypes.Int2}, shapeOf(l.weight).DType) {
		return false
	}
	scale, perOutput := shapeOf(l.Scale), []int{1, l.layout.widths[0]}
	if l.layout.inputsLast {
		slices.Reverse(perOutput)
	}
	return scale.Rank() < 2 || slices.Equal(scale.Dimensions, perOutput)
}

// codes returns the weights as int8.
func (l *quantizedLayer) codes() compute.Value {
	if shapeOf(l.weight).DType == dtypes.Int8 {
		return l.weight
	}
	return l.decode(nil)
}

// floats returns the weights' values as float32.
func (l *quantizedLayer) floats() compute.Value {
	q := l.Quantization
	if q.Scale != nil && shapeOf(q.Scale).Rank() == 1 && !l.layout.inputsLast {
		q.BlockAxis, q.BlockSize = 0, l.layout.inputs
	}
	for _, part := range []*compute.Value{&q.Scale, &q.ZeroPoint} {
		if *part == nil {
			continue
		}
		shape := shapeOf(*part)
		if shape.DType.IsFloat() {
			*part = l.keep(l.ConvertDType(*part, dtypes.Float32))
		}
		if shape.Rank() == 1 && shape.Size() > 1 && !l.layout.inputsLast { // to a gather, one axis means the rows
			*part = l.keep(l.Reshape(*part, 1, shape.Size()))
		}
	}
	return l.decode(&q)
}

func (l *quantizedLayer) decode(q *compute.Quantization) compute.Value {
	everyRow := l.keep(l.Iota(shapes.Make(dtypes.Int32, shapeOf(l.weight).Dim(0), 1), 0))
	return l.keep(l.QuantizedGather(l.weight, everyRow, q))
}
