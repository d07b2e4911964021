package gomlx

import (
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"

	"github.com/heed/heed/kernels"
)

// FusedScaledDotProductAttentionVJP needs no states. It asks for the forward operation again, which the
// twin merges with the first, and has that write its log-sum-exp too. So inference never pays for one.
func (f *function) FusedScaledDotProductAttentionVJP(
	q, k, v compute.Value, layout compute.AttentionAxesLayout, config *compute.ScaledDotProductAttentionConfig,
	_ compute.Value, _ []compute.Value, dout compute.Value,
) (dq, dk, dv compute.Value, err error) {
	out, _, err := f.FusedScaledDotProductAttention(q, k, v, layout, config)
	if err != nil {
		return nil, nil, nil, err
	}
	if config == nil {
		config = new(compute.ScaledDotProductAttentionConfig)
	}
	if err := f.checkAttentionGradient(out, dout, config.Bias); err != nil {
		return nil, nil, nil, fmt.Errorf("heed: FusedScaledDotProductAttentionVJP: %w", err)
	}
	results, err := f.record(attentionVJP, q, k, v, dout, layout, config)
	dq, dk, dv = result[compute.Value](results, 0), result[compute.Value](results, 1), result[compute.Value](results, 2)
	if forward := out.(*value).node; forward.kernel != nil && f.takes(dq, dout) {
		inputs := append(slices.Clone(forward.kernel.inputs), out.(*value), logSumExpOf(forward), dout.(*value))
		offer(dq, kernel{inputs: inputs, run: newAttention(layout, config).backward})
	}
	return dq, dk, dv, err
}

func (f *function) checkAttentionGradient(out, dout, bias compute.Value) error {
	shape, err := f.Shape(dout)
	if err != nil {
		return err
	}
	if want := shapeOf(out); shape.DType != want.DType || !slices.Equal(shape.Dimensions, want.Dimensions) {
		return fmt.Errorf("dOutput is %s, but the output is %s", shape, want)
	}
	// The operation has no result for the bias, and GoMLX would leave a learned one untrained without a word.
	if bias, ok := bias.(*value); ok && !slices.Contains(f.parameters, bias) && f.usesFloatParameter(bias) {
		return fmt.Errorf("the bias may be learned, but would get no gradient; build this attention without fusion: %w", compute.ErrNotImplemented)
	}
	return nil
}

func (f *function) usesFloatParameter(v *value) bool {
	uses := map[*value]bool{}
	for _, parameter := range f.parameters {
		uses[parameter] = parameter.shape.DType.IsFloat()
	}
	for _, n := range f.nodes {
		if slices.ContainsFunc(n.inputs, func(input *value) bool { return uses[input] }) {
			for _, output := range n.outputs {
				uses[output] = output.shape.DType.IsFloat()
			}
		}
	}
	return uses[v]
}

// logSumExpOf gives a forward node a second output, which only kernels know of.
func logSumExpOf(forward *node) *value {
	if len(forward.outputs) == 1 {
		shape := forward.outputs[0].shape.Clone()
		shape.DType, shape.Dimensions = dtypes.Float32, shape.Dimensions[:3]
		shape.AxisNames = shape.AxisNames[:min(3, len(shape.AxisNames))]
		forward.outputs = append(forward.outputs, &value{shape: shape, node: forward})
	}
	return forward.outputs[1]
}

// backward has the forward kernel's inputs, then its outputs, and then dout.
func (a attention) backward(outputs, in []array, threads int) error {
	out, logSumExp, dout := in[len(in)-3], in[len(in)-2], in[len(in)-1]
	return a.with(in, threads, func(q, k, v floatView, queryLengths []int, opts kernels.AttentionOptions) error {
		if queryLengths != nil {
			whole := dout
			dout = borrow(whole.shape.Dimensions...)
			defer dout.release()
			copy(dout.floats(), whole.floats())
			clearPadding(view[float32](a, dout), queryLengths)
		}
		opts.LogSumExp = logSumExp.floats()
		grads := kernels.AttentionGradients{Q: view[float32](a, outputs[0]), K: view[float32](a, outputs[1]), V: view[float32](a, outputs[2])}
		return kernels.AttentionBackward(grads, view[float32](a, dout), view[float32](a, out), q, k, v, opts)
	})
}
