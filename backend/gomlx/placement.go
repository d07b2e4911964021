package gomlx

import "slices"

// A transposition lists, for each axis of the result, that of the operand.
type transposition []int

// A placement says where a tensor without dynamic axes lies among the elements of another.
type placement struct {
	first         int
	dims, strides []int
}

func dense(dims []int) placement { return placement{0, dims, stridesOf(dims)} }

func (p placement) transposed(order []int) placement {
	return placement{p.first, pick(p.dims, order), pick(p.strides, order)}
}

// reshaped fails if a new axis would span two that do not follow one another in memory.
func (p placement) reshaped(dims []int) (placement, bool) {
	w, strides := newWalk(p.dims, p.strides), make([]int, len(dims))
	rest := axis{size: 1}
	for i, size := range slices.Backward(dims) {
		if size == 1 {
			continue
		}
		if rest.size == 1 {
			rest = w.takeLast()
		}
		if rest.size%size != 0 {
			return placement{}, false
		}
		strides[i] = rest.strides[0]
		rest.size, rest.strides[0] = rest.size/size, rest.strides[0]*size
	}
	return placement{p.first, dims, strides}, true
}

// hasRows reports whether the last axis is dense, as heed's views need it.
func (p placement) hasRows() bool {
	last := len(p.dims) - 1
	return p.dims[last] == 1 || p.strides[last] == 1
}

// view returns p's three or four axes as [batch, head, token, dim].
func (p placement) view(x array) floatView {
	d, s := append([]int{1}, p.dims...)[len(p.dims)-3:], append([]int{0}, p.strides...)[len(p.dims)-3:]
	return floatView{Data: x.floats()[p.first:], Batch: d[0], Heads: d[1], Tokens: d[2], Dim: d[3], BatchStride: s[0], HeadStride: s[1], TokenStride: s[2]}
}

// placeOf follows v back through reshapes, transposes and slices, to the value whose memory it could be read from.
func placeOf(v *value) (*value, placement) {
	source := v.source()
	if k := source.kernel(); k != nil && !isDynamic(source) {
		base, p, moved := (*value)(nil), placement{}, true
		switch form := k.form.(type) {
		case transposition:
			base, p = placeOf(k.inputs[0])
			p = p.transposed(form)
		case placement:
			base, p = k.inputs[0], form
		default:
			moved = false
		}
		if moved {
			if p, ok := p.reshaped(v.shape.Dimensions); ok {
				return base, p
			}
		}
	}
	return v, dense(v.shape.Dimensions)
}
