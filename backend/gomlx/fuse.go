package gomlx

import (
	"github.com/gomlx/compute/dtypes"

	"github.com/heed/heed/kernels"
)

// A fuser gives a node a kernel that also does the work of those before it, which are then no longer needed.
// It waits for the whole graph, since a value that something else reads would be computed twice.
type fuser struct {
	*compiler
	readers map[*value]int
}

func (c *compiler) fuse() {
	f := fuser{c, map[*value]int{}}
	nodes, onHeed := liveNodes(c.builder.main)
	for _, v := range c.builder.main.results {
		f.readers[v]++
	}
	for _, n := range nodes {
		for _, v := range reads(n, onHeed[n]) {
			f.readers[v]++
		}
	}
	for _, n := range nodes {
		if !onHeed[n] || n.outputs[0].shape.DType != dtypes.Float32 { // 16-bit results are rounded after each operation
			continue
		}
		var fused *kernel
		switch form := n.kernel.form.(type) {
		case kernels.Activation:
			fused = f.activatedLayer(n.kernel.inputs[0], form)
		case kernels.Operator:
			if form == kernels.Plus {
				fused = f.layerWithSum(n)
			}
		case products:
			fused = f.attention(n, form)
		case transposition:
			fused = f.transposedAttention(n, form)
		}
		if fused != nil {
			n.kernel = fused
		}
	}
}

// private returns the kernel that computes v and nothing else, if that is float32 and has just one reader.
func (f fuser) private(v *value) *kernel {
	if v = v.source(); f.readers[v] != 1 || v.kernel() == nil || len(v.node.outputs) != 1 || v.shape.DType != dtypes.Float32 {
		return nil
	}
	return v.kernel()
}

// privateForm returns the form of that kernel, if it is a T.
func privateForm[T any](f fuser, v *value) (form T, ok bool) {
	if k := f.private(v); k != nil {
		form, ok = k.form.(T)
	}
	return form, ok
}

func (f fuser) activatedLayer(x *value, activation kernels.Activation) *kernel {
	l, ok := privateForm[layer](f, x)
	if !ok || l.activation != kernels.Identity || l.inputs[residualInput] != nil {
		return nil
	}
	l.activation = activation
	return l.inPlaceOf(x)
}

// layerWithSum takes the other term as the layer's residual or its bias.
func (f fuser) layerWithSum(n *node) *kernel {
	sum := n.outputs[0].shape
	for i, x := range n.kernel.inputs {
		l, ok := privateForm[layer](f, x)
		if !ok || !x.shape.Equal(sum) || l.inputs[residualInput] != nil {
			continue
		}
		term, width := n.kernel.inputs[1-i], l.layout.widths[0]
		isRow := !isDynamic(term) && !term.shape.IsScalar() && term.shape.Size() == width && term.shape.Dim(-1) == width
		switch {
		case isRow && sum.Dim(-1) == width && l.inputs[biasInput] == nil && l.activation == kernels.Identity:
			l.inputs[biasInput] = term
		case term.shape.Equal(sum):
			l.inputs[residualInput] = term
		default:
			continue
		}
		return l.inPlaceOf(x)
	}
	return nil
}

func (l layer) inPlaceOf(x *value) *kernel {
	k := l.kernel()
	k.label = x.source().node.label()
	return &k
}

// factor returns the one constant number in v, if it is that.
func (f fuser) factor(v *value) (float32, bool) {
	if v = v.single(); v == nil || !v.constant {
		return 0, false
	}
	data, err := f.fold(v)
	if err != nil {
		return 0, false
	}
	return data.flat.([]float32)[0], true
}
