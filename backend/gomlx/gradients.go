package gomlx

import (
	"cmp"

	"github.com/gomlx/compute"

	"github.com/heed/heed/kernels"
)

// A formula adds several operations to a function, and keeps the first error.
type formula struct {
	compute.Function
	err error
}

func (f *formula) keep(v compute.Value, err error) compute.Value {
	f.err = cmp.Or(f.err, err)
	return v
}

// FusedDenseVJP becomes an operation for each gradient, so that one that nothing uses costs nothing.
// kernels.LinearBackward would need the weights packed, and in training they change with every execution.
func (f *function) FusedDenseVJP(x, weight, bias, y, dout compute.Value, config compute.DenseConfig) (dx, dweight, dbias compute.Value, err error) {
	dx, dweight, dbias, err = f.recorder.FusedDenseVJP(x, weight, bias, y, dout, config)
	if !f.takes(dx, x, weight, bias, y, dout) {
		return dx, dweight, dbias, err
	}
	g := formula{Function: f}
	dsums := g.beforeActivation(y, dout, config.Activation)
	rows := otherAxes(nil, shapeOf(x).Rank()-1)
	left, right := x, dsums
	if config.WeightLayout == compute.DenseLayoutOutputsInput {
		left, right = right, left
	}
	dweight = g.keep(f.DotGeneral(left, rows, nil, right, rows, nil, compute.DotGeneralConfig{}))
	dx, dbias = g.inputGradient(dsums, weight, len(rows), config.WeightLayout), g.biasGradient(dsums, bias, len(rows))
	return dx, dweight, dbias, g.err
}

func (f *formula) beforeActivation(y, dout compute.Value, activation compute.ActivationConfig) compute.Value {
	if activation.Type == compute.ActivationNone {
		return dout
	}
	return f.keep(f.FusedActivationVJP(y, nil, dout, activation))
}

// inputGradient returns a layer's dx, given the gradient of its sums and how many axes count their rows.
func (f *formula) inputGradient(dsums, weight compute.Value, rowAxes int, layout compute.DenseLayout) compute.Value {
	axes := otherAxes(nil, shapeOf(weight).Rank())
	outputs := axes[1:]
	if layout == compute.DenseLayoutOutputsInput {
		outputs = axes[:len(axes)-1]
	}
	return f.keep(f.DotGeneral(dsums, otherAxes(nil, rowAxes+len(outputs))[rowAxes:], nil, weight, outputs, nil, compute.DotGeneralConfig{}))
}

func (f *formula) biasGradient(dsums, bias compute.Value, rowAxes int) compute.Value {
	if bias == nil {
		return nil
	}
	if rowAxes > 0 {
		dsums = f.keep(f.ReduceSum(dsums, otherAxes(nil, rowAxes)...))
	}
	if f.err != nil || shapeOf(bias).Rank() == shapeOf(dsums).Rank() {
		return dsums
	}
	return f.keep(f.Reshape(dsums, shapeOf(bias).Dimensions...))
}

func (f *function) FusedActivationVJP(y, x, dout compute.Value, config compute.ActivationConfig) (compute.Value, error) {
	result, err := f.recorder.FusedActivationVJP(y, x, dout, config)
	if !f.takes(result, y, x, dout) {
		return result, err
	}
	switch activation, ok := activations[config.Type]; {
	case config.Type == compute.ActivationSwiGLU:
		offer(result, kernel{inputs: valuesOf(x, dout), run: swiGLUBackward})
	case x == nil && activation == kernels.Sigmoid:
		offer(result, kernel{inputs: valuesOf(y, dout), run: sigmoidBackward})
	case x == nil && activation == kernels.Tanh:
		offer(result, kernel{inputs: valuesOf(y, dout), run: tanhBackward})
	case ok: // of these, only ReLU and the identity may lack x, and have the same derivative at y
		offer(result, kernel{inputs: valuesOf(cmp.Or(x, y), dout), run: func(out, in []array, threads int) error {
			return kernels.ActivateBackward(out[0].row(), in[1].row(), in[0].row(), activation, kernels.Options{Threads: threads})
		}})
	}
	return result, nil
}

func swiGLUBackward(out, in []array, threads int) error {
	half := in[1].shape.Dim(-1)
	dx, x := out[0].rows(2*half), in[0].rows(2*half)
	return kernels.GatedBackward(dx.SliceCols(0, half), dx.SliceCols(half, 2*half), in[1].rows(half),
		x.SliceCols(0, half), x.SliceCols(half, 2*half), kernels.SiLU, kernels.Options{Threads: threads})
}

// sigmoidBackward takes the derivative from the output: (1 − y)·y.
func sigmoidBackward(out, in []array, threads int) error {
	dx, y, dout, opts := out[0].row(), in[0].row(), in[1].row(), kernels.Options{Threads: threads}
	return cmp.Or(kernels.Combine(dx, one, y, kernels.Minus, opts), kernels.Multiply(dx, dx, y, opts), kernels.Multiply(dx, dx, dout, opts))
}

// tanhBackward takes the derivative from the output: 1 − y².
func tanhBackward(out, in []array, threads int) error {
	dx, y, dout, opts := out[0].row(), in[0].row(), in[1].row(), kernels.Options{Threads: threads}
	return cmp.Or(kernels.Multiply(dx, y, y, opts), kernels.Combine(dx, one, dx, kernels.Minus, opts), kernels.Multiply(dx, dx, dout, opts))
}

func (f *function) FusedLayerNormVJP(x, dout, gamma, beta compute.Value, config compute.FusedLayerNormConfig) (dx, dgamma, dbeta compute.Value, err error) {
	dx, dgamma, dbeta, err = f.recorder.FusedLayerNormVJP(x, dout, gamma, beta, config)
	if !f.takes(dx, x, dout, gamma, beta) || config.RMSNorm && beta != nil {
		return dx, dgamma, dbeta, err
	}
	rank := shapeOf(x).Rank()
	axes, ok := normAxes(config, rank)
	if !ok {
		return dx, dgamma, dbeta, nil
	}
	first := rank - len(axes)
	if !consecutive(axes, first) {
		config.Axes = otherAxes(nil, rank)[first:]
		dx, err = f.withAxesLast(x, axes, func(x compute.Value) (dx compute.Value, err error) {
			if dout, err = f.Transpose(dout, append(otherAxes(axes, rank), axes...)...); err == nil {
				dx, dgamma, dbeta, err = f.FusedLayerNormVJP(x, dout, gamma, beta, config)
			}
			return dx, err
		})
		return dx, dgamma, dbeta, err
	}
	hasGamma, hasBeta := gamma != nil, beta != nil
	offer(dx, kernel{inputs: valuesOf(x, dout, gamma, beta), run: func(out, in []array, threads int) error {
		var dgamma, dbeta []float32
		if hasGamma {
			dgamma = out[1].floats()
		}
		if hasBeta {
			dbeta = out[len(out)-1].floats()
		}
		clear(dgamma)
		clear(dbeta)
		cols, opts := product(out[0].shape.Dimensions[first:]), kernels.NormOptions{Threads: threads}
		weight, epsilon := normWeight(in[2].floats(), float32(config.GammaOffset), cols), float32(config.Epsilon)
		if config.RMSNorm {
			return kernels.RMSNormBackward(out[0].rows(cols), dgamma, in[1].rows(cols), in[0].rows(cols), weight, epsilon, opts)
		}
		return kernels.LayerNormBackward(out[0].rows(cols), dgamma, dbeta, in[1].rows(cols), in[0].rows(cols), weight, epsilon, opts)
	}})
	return dx, dgamma, dbeta, nil
}
