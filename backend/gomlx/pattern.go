package gomlx

import "slices"

// operand returns the i-th operand of the named operation, if that is what computes v. Like the next two, it takes nil.
func (v *value) operand(operation string, i int) *value {
	if v == nil || v.node == nil || v.node.name() != operation {
		return nil
	}
	return v.node.inputs[i]
}

// single returns the value that holds v's one number, before any broadcast, or nil if there may be several.
func (v *value) single() *value {
	if v == nil || !isSingle(v.beforeBroadcast()) {
		return nil
	}
	for v = v.beforeBroadcast(); v.operand("Reshape", 0) != nil; {
		v = v.operand("Reshape", 0)
	}
	return v.source()
}

// is reports whether v is a literal float32, or a broadcast of one, with that value.
func (v *value) is(number float32) bool {
	v = v.single()
	return v != nil && v.literal != nil && slices.Equal(array{flat: v.literal.flat}.floats(), []float32{number})
}

func isSingle(v *value) bool { return !isDynamic(v) && v.shape.Size() == 1 }

func sameDims(a, b *value) bool { return slices.Equal(a.shape.Dimensions, b.shape.Dimensions) }
