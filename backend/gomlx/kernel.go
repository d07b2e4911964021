package gomlx

import (
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
)

// A kernel is how heed runs a node.
type kernel struct {
	inputs  []*value // nil where an optional one is absent
	run     kernelFunc
	weights *weightLayout // of inputs[weightsInput], which is packed if it is constant
	scales  *value        // constants that are packed with the weights, if those are codes
	form    any           // what it does, if fuse or placeOf can use that
	glue    bool          // too cheap to cut the graph for: heed runs it only next to another kernel
	label   string        // in profiles, if that is not its node's name

	// dims, if set, finds the result's axes. A result with as many elements as the first input has them in the same order.
	dims func(in []array) ([]int, error)
}

// A kernelFunc gets arrays with this execution's shapes, in which all floats but weights are float32.
// Its first output is not empty. It must not refer to the graph's values, or the executable would keep all their memory.
type kernelFunc func(out, in []array, threads int) error

// valuesOf returns operands that the twin has accepted.
func valuesOf(operands ...compute.Value) []*value {
	values := make([]*value, len(operands))
	for i, operand := range operands {
		values[i], _ = operand.(*value)
	}
	return values
}

func shapeOf(v compute.Value) shapes.Shape { return v.(*value).shape }

// isLatest reports whether out is a result of the operation just recorded. It is not if that failed or is
// outside the main function, or the twin found it the same as another operation.
func (f *function) isLatest(out compute.Value) bool {
	if out == nil || f != f.builder.main {
		return false
	}
	last, first := f.nodes[len(f.nodes)-1], out.(*value).node
	return first != nil && first.name() == last.name() && slices.Equal(first.inputs, last.inputs)
}

// takes reports whether the operation just recorded is heed's to take, given its numeric operands and a result.
func (f *function) takes(out compute.Value, operands ...compute.Value) bool {
	return f.isLatest(out) && !slices.ContainsFunc(valuesOf(append(operands, out)...), func(v *value) bool {
		return v != nil && (!runs(v.shape.DType) || v.shape.IsZeroSize())
	})
}

// runs reports whether heed takes operations on a type.
func runs(dtype dtypes.DType) bool {
	return dtype == dtypes.Float32 || dtype == dtypes.Float16 || dtype == dtypes.BFloat16 && !stockKeepsBFloat16
}

// offer gives k to the node of out.
func offer(out compute.Value, k kernel) {
	n := out.(*value).node
	n.kernel = &k
	for _, v := range n.outputs {
		v.constant = v.constant && k.glue
	}
}

// consecutive reports whether axes are first, first+1, and so on.
func consecutive(axes []int, first int) bool {
	for i, axis := range axes {
		if axis != first+i {
			return false
		}
	}
	return true
}

// fromStart returns axes with the negative ones counted from the start.
func fromStart(axes []int, rank int) []int {
	axes = slices.Clone(axes)
	for i := range axes {
		axes[i] = (axes[i] + rank) % rank
	}
	return axes
}

// pick returns the listed elements of xs.
func pick(xs, indices []int) []int {
	picked := make([]int, len(indices))
	for i, index := range indices {
		picked[i] = xs[index]
	}
	return picked
}

// otherAxes returns, in order, the axes that are not listed.
func otherAxes(listed []int, rank int) (axes []int) {
	for axis := range rank {
		if !slices.Contains(listed, axis) {
			axes = append(axes, axis)
		}
	}
	return axes
}

// withAxesLast applies op to a transpose of x that ends in the given axes, and transposes its result back.
func (f *function) withAxesLast(x compute.Value, axes []int, op func(compute.Value) (compute.Value, error)) (compute.Value, error) {
	order := append(otherAxes(axes, shapeOf(x).Rank()), axes...)
	x, err := f.Transpose(x, order...)
	if err != nil {
		return nil, err
	}
	if x, err = op(x); err != nil {
		return nil, err
	}
	return f.Transpose(x, inverse(order)...)
}

// inverse returns the permutation that undoes one.
func inverse(order []int) []int {
	back := make([]int, len(order))
	for i, axis := range order {
		back[axis] = i
	}
	return back
}
