package gomlx

import (
	"math"
	"slices"

	"github.com/gomlx/compute"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/softmax"
)

// activations lists those that heed has.
var activations = map[compute.ActivationType]kernels.Activation{
	compute.ActivationNone:            kernels.Identity,
	compute.ActivationRelu:            kernels.ReLU,
	compute.ActivationSigmoid:         kernels.Sigmoid,
	compute.ActivationSilu:            kernels.SiLU,
	compute.ActivationTanh:            kernels.Tanh,
	compute.ActivationGelu:            kernels.GELU,
	compute.ActivationGeluApproximate: kernels.GELUTanh,
}

func (f *function) FusedActivation(x compute.Value, config compute.ActivationConfig) (compute.Value, error) {
	result, err := f.recorder.FusedActivation(x, config)
	if !f.takes(result, x) {
		return result, err
	}
	if config.Type == compute.ActivationSwiGLU {
		offer(result, kernel{inputs: valuesOf(x), run: swiGLU})
	} else if activation, ok := activations[config.Type]; ok {
		offer(result, kernel{inputs: valuesOf(x), form: activation, run: activate(activation).run})
	}
	return result, nil
}

func swiGLU(out, in []array, threads int) error {
	half := out[0].shape.Dim(-1)
	x := in[0].rows(2 * half)
	return kernels.Gated(out[0].rows(half), x.SliceCols(0, half), x.SliceCols(half, 2*half), kernels.SiLU, kernels.Options{Threads: threads})
}

func (f *function) FusedSoftmax(x compute.Value, axis int) (compute.Value, error) {
	out, err := f.recorder.FusedSoftmax(x, axis)
	if !f.takes(out, x) {
		return out, err
	}
	if last := shapeOf(x).Rank() - 1; axis != last {
		return f.withAxesLast(x, []int{axis}, func(x compute.Value) (compute.Value, error) { return f.FusedSoftmax(x, last) })
	}
	offer(out, kernel{inputs: valuesOf(x), run: softmaxRows})
	return out, nil
}

func softmaxRows(out, in []array, threads int) error {
	cols := out[0].shape.Dim(-1)
	weights, x := out[0].rows(cols), in[0].rows(cols)
	if err := softmax.Rows(weights, x, softmax.Options{Threads: threads}); err != nil {
		return err
	}
	// Where all scores are −∞, heed gives zeros and the stock backend NaN.
	for r := range x.Rows {
		if !slices.ContainsFunc(x.Row(r), func(score float32) bool { return !math.IsInf(float64(score), -1) }) {
			fillNaN(weights.Row(r))
		}
	}
	return nil
}

func fillNaN(row []float32) {
	for i := range row {
		row[i] = float32(math.NaN())
	}
}

func (f *function) FusedLayerNorm(x, gamma, beta compute.Value, config compute.FusedLayerNormConfig) (compute.Value, error) {
	result, err := f.recorder.FusedLayerNorm(x, gamma, beta, config)
	if !f.takes(result, x, gamma, beta) {
		return result, err
	}
	rank := shapeOf(x).Rank()
	axes, ok := normAxes(config, rank)
	if !ok {
		return result, nil
	}
	first := rank - len(axes)
	if !consecutive(axes, first) {
		config.Axes = otherAxes(nil, rank)[first:]
		return f.withAxesLast(x, axes, func(x compute.Value) (compute.Value, error) { return f.FusedLayerNorm(x, gamma, beta, config) })
	}
	offer(result, kernel{inputs: valuesOf(x, gamma, beta), run: func(out, in []array, threads int) error {
		cols := product(out[0].shape.Dimensions[first:])
		weight, epsilon := normWeight(in[1].floats(), float32(config.GammaOffset), cols), float32(config.Epsilon)
		if config.RMSNorm {
			return kernels.RMSNorm(out[0].rows(cols), in[0].rows(cols), weight, epsilon, kernels.NormOptions{Threads: threads})
		}
		return kernels.LayerNorm(out[0].rows(cols), in[0].rows(cols), weight, in[2].floats(), epsilon, kernels.NormOptions{Threads: threads})
	}})
	return result, nil
}

// normAxes returns the axes of a norm, and whether heed can run it.
func normAxes(config compute.FusedLayerNormConfig, rank int) ([]int, bool) {
	axes := fromStart(config.Axes, rank)
	if len(axes) == 0 {
		axes = []int{rank - 1}
	}
	ascending := slices.IsSorted(axes) && len(otherAxes(axes, rank)) == rank-len(axes)
	return axes, ascending && config.Epsilon >= 0 && config.Epsilon <= math.MaxFloat32
}

// normWeight returns gamma + offset, or ones if there is no gamma.
func normWeight(gamma []float32, offset float32, cols int) []float32 {
	if gamma == nil {
		return slices.Repeat([]float32{1}, cols)
	}
	if offset != 0 {
		gamma = slices.Clone(gamma)
		for i := range gamma {
			gamma[i] += offset
		}
	}
	return gamma
}
