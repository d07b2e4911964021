package gomlx

import (
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"

	"github.com/heed/heed/kernels"
)

// These operations read or set dynamic axes. On the stock backend they would send each large result through a piece, whose
// outputs are fresh memory in every execution. With them on heed, the pieces between only compute sizes.

func (f *function) DynamicDimensionSize(x compute.Value, axis int) (compute.Value, error) {
	out, err := f.recorder.DynamicDimensionSize(x, axis)
	f.offerSizes(out, x, func(dims []int) []int { return pick(dims, fromStart([]int{axis}, len(dims))) })
	return out, err
}

func (f *function) DynamicShape(x compute.Value) (compute.Value, error) {
	out, err := f.recorder.DynamicShape(x)
	f.offerSizes(out, x, func(dims []int) []int { return dims })
	return out, err
}

func (f *function) offerSizes(result, x compute.Value, choose func(dims []int) []int) {
	if !f.isLatest(result) || shapeOf(x).DType != dtypes.Float32 || !shapeOf(x).IsDynamic() || shapeOf(result).DType != dtypes.Int64 {
		return
	}
	offer(result, kernel{inputs: valuesOf(x), glue: true, run: func(out, in []array, _ int) error {
		for i, size := range choose(in[0].shape.Dimensions) {
			out[0].flat.([]int64)[i] = int64(size)
		}
		return nil
	}})
}

// givenAxes returns x and the values in specs, and what finds the axes from their arrays. One that has only a name is −1.
func givenAxes(x compute.Value, specs []compute.DynamicDimensionSpec) (inputs []*value, axes func(in []array) []int, ok bool) {
	inputs, static := valuesOf(x), make([]int, len(specs))
	for i, spec := range specs {
		if static[i] = spec.Static; spec.Name != "" {
			static[i] = -1
		}
		inputs = append(inputs, valuesOf(spec.Value)...)
		if spec.Value != nil && (spec.Name == "" || shapeOf(spec.Value).DType != dtypes.Int64) {
			return nil, nil, false
		}
	}
	return inputs, func(in []array) []int {
		dims := slices.Clone(static)
		for i, size := range in[1:] {
			if size.flat != nil {
				dims[i] = int(size.flat.([]int64)[0])
			}
		}
		return dims
	}, true
}

func hasOnlyName(spec compute.DynamicDimensionSpec) bool { return spec.Name != "" && spec.Value == nil }

func (f *function) DynamicReshape(x compute.Value, specs ...compute.DynamicDimensionSpec) (compute.Value, error) {
	result, err := f.recorder.DynamicReshape(x, specs...)
	inferred := slices.IndexFunc(specs, hasOnlyName)
	if !f.takes(result, x) || slices.ContainsFunc(specs[inferred+1:], hasOnlyName) {
		return result, err
	}
	inputs, axes, ok := givenAxes(x, specs)
	if !ok {
		return result, nil
	}
	offer(result, kernel{inputs: inputs, glue: true, run: copyElements, dims: func(in []array) ([]int, error) {
		dims, size := axes(in), in[0].shape.Size()
		if inferred >= 0 {
			dims[inferred] = size / max(-product(dims), 1)
		}
		if product(dims) != size || slices.ContainsFunc(dims, func(n int) bool { return n < 0 || size > 0 && n > size }) {
			return nil, fmt.Errorf("cannot reshape %s to %v", in[0].shape, axes(in))
		}
		return dims, nil
	}})
	return result, nil
}

func (f *function) DynamicBroadcastInDim(x compute.Value, kept []int, specs ...compute.DynamicDimensionSpec) (compute.Value, error) {
	result, err := f.recorder.DynamicBroadcastInDim(x, kept, specs...)
	if !f.takes(result, x) || slices.ContainsFunc(specs, hasOnlyName) || !slices.IsSorted(kept) {
		return result, err
	}
	inputs, axes, ok := givenAxes(x, specs)
	if !ok {
		return result, nil
	}
	kept = slices.Clone(kept)
	offer(result, kernel{inputs: inputs, glue: true, dims: func(in []array) ([]int, error) {
		dims := axes(in)
		for i, size := range aligned(in[0].shape.Dimensions, kept, len(dims)) {
			if dims[i] < 0 || size != 1 && size != dims[i] {
				return nil, fmt.Errorf("cannot broadcast %s to %v", in[0].shape, dims)
			}
		}
		return dims, nil
	}, run: func(out, in []array, threads int) error {
		return gather(out[0], in[0], 0, stridesOf(aligned(in[0].shape.Dimensions, kept, out[0].shape.Rank())), threads)
	}})
	return result, nil
}

var copyElements = unaryFunc(kernels.Widen[float32]).run
