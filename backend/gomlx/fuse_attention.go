package gomlx

import (
	"math"
	"slices"

	"github.com/gomlx/compute/dtypes"

	"github.com/heed/heed/kernels"
)

// A spelledAttention is one that a graph has written as softmax(Q·Kᵀ·scale + bias)·V, as ONNX files do.
// It stores no scores, and uses its operands and its result in place, without their transposes.
type spelledAttention struct {
	inputs       [4]*value // that hold q, k, v and the bias
	q, k, v, out placement
	scale        float32
}

// attention takes the product of the weights and V.
func (f fuser) attention(n *node, second products) *kernel {
	weights, v := n.kernel.inputs[0], n.kernel.inputs[1]
	softmax := f.private(weights)
	if !second.overHeads(n.kernel) || softmax == nil || weights.source().node.name() != "FusedSoftmax" || softmax.inputs[0].shape.Dim(-1) != weights.shape.Dim(-1) {
		return nil
	}
	a := spelledAttention{scale: 1, out: dense(n.outputs[0].shape.Dimensions)}
	scores := f.beforeScale(&a, f.beforeBias(&a, softmax.inputs[0], weights))
	first, ok := privateForm[products](f, scores)
	if size := math.Abs(float64(a.scale)); !ok || !first.overHeads(f.private(scores)) || !sameDims(scores.source(), weights) || !(0 < size && size <= math.MaxFloat32) {
		return nil
	}
	q, k := f.private(scores).inputs[0], f.private(scores).inputs[1]
	a.inputs[0], a.q = headsOf(q, false)
	a.inputs[1], a.k = headsOf(k, !first.bSumsLast)
	a.inputs[2], a.v = headsOf(v, second.bSumsLast)
	if !a.k.hasRows() || !a.v.hasRows() || !slices.Equal(a.k.dims, a.v.dims) {
		return nil
	}
	return a.kernel()
}

// overHeads reports whether k multiplies float32 matrices along one or two batch axes, none of which is dynamic.
func (p products) overHeads(k *kernel) bool {
	return 1 <= p.batch && p.batch <= 2 && p.contracting == 1 && p.aSumsLast && !slices.ContainsFunc(k.inputs, func(v *value) bool {
		return isDynamic(v) || v.shape.DType != dtypes.Float32 || v.shape.Rank() != p.batch+2
	})
}

// beforeBias returns the scores to which a bias is added, and notes that. Without one it returns sum.
func (f fuser) beforeBias(a *spelledAttention, sum, weights *value) *value {
	if op, ok := privateForm[kernels.Operator](f, sum); ok && op == kernels.Plus && sameDims(sum.source(), weights) {
		scores, bias := f.private(sum).inputs[0], f.private(sum).inputs[1]
		if sameDims(scores, weights) && !bias.shape.IsScalar() && bias.shape.Dim(-1) == weights.shape.Dim(-1) {
			a.inputs[3] = bias
			return scores
		}
	}
	return sum
}

// beforeScale is like beforeBias, for a constant factor or divisor.
func (f fuser) beforeScale(a *spelledAttention, scaled *value) *value {
	if op, ok := privateForm[kernels.Operator](f, scaled); ok && (op == kernels.Times || op == kernels.Over) {
		operands := f.private(scaled).inputs
		if factor, ok := f.factor(operands[1]); ok && sameDims(operands[0], scaled.source()) {
			if a.scale = factor; op == kernels.Over {
				a.scale = 1 / factor
			}
			return operands[0]
		}
	}
	return scaled
}

// headsOf finds x, or x with its last two axes exchanged, with a row for each token if it can.
func headsOf(x *value, exchange bool) (*value, placement) {
	order := otherAxes(nil, x.shape.Rank())
	if exchange {
		slices.Reverse(order[len(order)-2:])
	}
	if base, p := placeOf(x); p.transposed(order).hasRows() {
		return base, p.transposed(order)
	}
	return x, dense(x.shape.Dimensions).transposed(order)
}

// transposedAttention writes the result where a transpose would put it.
func (f fuser) transposedAttention(n *node, order transposition) *kernel {
	a, ok := privateForm[spelledAttention](f, n.kernel.inputs[0])
	if !ok || !slices.Equal(a.out.strides, stridesOf(a.out.dims)) {
		return nil
	}
	if a.out, ok = dense(n.outputs[0].shape.Dimensions).transposed(inverse(order)).reshaped(a.out.dims); !ok || !a.out.hasRows() {
		return nil
	}
	return a.kernel()
}

func (a spelledAttention) kernel() *kernel {
	run := a
	run.inputs = [4]*value{}
	return &kernel{inputs: a.inputs[:], form: a, label: "FusedScaledDotProductAttention", run: run.run}
}

func (a spelledAttention) run(outputs, in []array, threads int) error {
	out, opts := a.out.view(outputs[0]), kernels.AttentionOptions{Scale: a.scale, Threads: threads}
	if bias := in[3]; bias.flat != nil {
		opts.Bias = dense(bias.shape.Dimensions).view(bias)
	}
	sums := borrow(out.Batch, out.Heads, out.Tokens)
	defer sums.release()
	opts.LogSumExp = sums.floats()
	if err := kernels.Attention(out, a.q.view(in[0]), a.k.view(in[1]), a.v.view(in[2]), opts); err != nil {
		return err
	}
	for i, sum := range opts.LogSumExp {
		if sum < -math.MaxFloat32 { // where all scores are −∞, a softmax of its own gives NaN
			fillNaN(out.Row(i/out.Tokens/out.Heads, i/out.Tokens%out.Heads, i%out.Tokens))
		}
	}
	return nil
}
