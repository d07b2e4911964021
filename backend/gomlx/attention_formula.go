package gomlx

import (
	"cmp"
	"math"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
)

// attentionVJP spells out attention's gradients for the stock backend, which has no such operation.
// It runs where heed's kernel cannot: in float64, in a closure, or in a graph that cannot be cut.
func attentionVJP(
	stock compute.Function, q, k, v, dout compute.Value, layout compute.AttentionAxesLayout, config *compute.ScaledDotProductAttentionConfig,
) (dq, dk, dv compute.Value, err error) {
	f := attentionFormula{formula: formula{Function: stock}, layout: layout, dtype: dtypes.Float32}
	queries, keys := f.shape(q), f.shape(k)
	if queries.DType == dtypes.Float64 {
		f.dtype = dtypes.Float64
	}
	scale := f.number(cmp.Or(config.Scale, 1/math.Sqrt(float64(queries.Dim(3)))))
	heads, kvHeads := queries.Dim(layout.HeadsAxis()), keys.Dim(layout.HeadsAxis())
	widened := func(x compute.Value) compute.Value { return f.swapLayout(f.keep(f.ConvertDType(x, f.dtype))) }
	narrowed := func(x compute.Value) compute.Value { return f.keep(f.ConvertDType(f.swapLayout(x), queries.DType)) }
	q, dout = widened(q), widened(dout)
	k, v = f.regroup(widened(k), kvHeads, heads), f.regroup(widened(v), kvHeads, heads)

	scores := f.keep(f.Mul(f.product(q, 3, k, 3), scale))
	if f.err != nil {
		return nil, nil, nil, f.err
	}
	weights := f.softmax(f.hide(scores, config))
	dweights := f.product(dout, 3, v, 3)
	mean := f.perQuery(f.ReduceSum, f.keep(f.Mul(weights, dweights)))
	dscores := f.keep(f.Mul(f.keep(f.Mul(weights, f.keep(f.Sub(dweights, mean)))), scale))

	dq = narrowed(f.product(dscores, 3, k, 2))
	dk = narrowed(f.regroup(f.product(dscores, 2, q, 2), heads, kvHeads))
	dv = narrowed(f.regroup(f.product(weights, 2, dout, 2), heads, kvHeads))
	return dq, dk, dv, f.err
}

// An attentionFormula works on [batch, head, token, dim] and [batch, head, query, key].
type attentionFormula struct {
	formula
	layout compute.AttentionAxesLayout
	dtype  dtypes.DType
}

func (f *attentionFormula) shape(x compute.Value) shapes.Shape {
	shape, err := f.Shape(x)
	f.keep(nil, err)
	return shape
}

func (f *attentionFormula) number(x float64) compute.Value {
	return f.keep(f.ConvertDType(f.keep(f.Constant([]float64{x})), f.dtype))
}

// swapLayout goes from the caller's layout to the formula's, or back.
func (f *attentionFormula) swapLayout(x compute.Value) compute.Value {
	if f.layout == compute.AttentionAxesLayoutBHSD {
		return x
	}
	return f.keep(f.Transpose(x, 0, 2, 1, 3))
}

// product sums over one axis of each operand, in each head.
func (f *attentionFormula) product(a compute.Value, aAxis int, b compute.Value, bAxis int) compute.Value {
	return f.keep(f.DotGeneral(a, []int{aAxis}, []int{0, 1}, b, []int{bAxis}, []int{0, 1}, compute.DotGeneralConfig{}))
}

// regroup repeats heads, or adds up their groups. It multiplies by zeros and ones, as that allows dynamic axes.
func (f *attentionFormula) regroup(x compute.Value, from, to int) compute.Value {
	if from == to {
		return x
	}
	most, links := max(from, to), make([]float32, from*to)
	for head := range most {
		links[head*from/most*to+head*to/most] = 1
	}
	linked := f.keep(f.ConvertDType(f.keep(f.Constant(links, from, to)), f.dtype))
	x = f.keep(f.DotGeneral(x, []int{1}, nil, linked, []int{0}, nil, compute.DotGeneralConfig{}))
	return f.keep(f.Transpose(x, 0, 3, 1, 2))
}

// onAxes puts the axes of x at the given ones of four. The others have size 1.
func (f *attentionFormula) onAxes(x compute.Value, axes ...int) compute.Value {
	from, specs := f.shape(x), []compute.DynamicDimensionSpec{{Static: 1}, {Static: 1}, {Static: 1}, {Static: 1}}
	if f.err != nil {
		return nil
	}
	for i, axis := range axes {
		specs[axis] = specOf(from, i)
	}
	return f.keep(f.DynamicBroadcastInDim(x, axes, specs...))
}

func specOf(shape shapes.Shape, axis int) compute.DynamicDimensionSpec {
	if shape.IsAxisDynamic(axis) {
		return compute.DynamicDimensionSpec{Name: shape.AxisName(axis)}
	}
	return compute.DynamicDimensionSpec{Static: shape.Dim(axis)}
}

func (f *attentionFormula) perQuery(reduce func(compute.Value, ...int) (compute.Value, error), x compute.Value) compute.Value {
	return f.onAxes(f.keep(reduce(x, 3)), 0, 1, 2)
}

// hide applies the masks and the bias.
func (f *attentionFormula) hide(scores compute.Value, config *compute.ScaledDotProductAttentionConfig) compute.Value {
	shape, hidden := f.shape(scores), f.number(math.Inf(-1))
	show := func(visible compute.Value, err error) { scores = f.keep(f.Where(f.keep(visible, err), scores, hidden)) }
	for _, term := range []compute.Value{config.Bias, config.Mask} {
		if term == nil {
			continue
		}
		given := f.shape(term)
		switch given.Rank() {
		case 2:
			term = f.onAxes(term, 2, 3)
		case 3:
			term = f.onAxes(term, 0, 2, 3)
		default:
			term = f.swapLayout(term)
		}
		if given.DType == dtypes.Bool {
			show(term, nil)
		} else {
			scores = f.keep(f.Add(scores, f.keep(f.ConvertDType(term, f.dtype))))
		}
	}
	position := func(axis int) compute.Value {
		return f.onAxes(f.keep(f.DynamicIota(dtypes.Int32, 0, specOf(shape, axis))), axis)
	}
	if config.Causal {
		show(f.LessOrEqual(position(3), position(2)))
	}
	if config.QuerySeqLen != nil {
		show(f.LessThan(position(2), f.onAxes(config.QuerySeqLen, 0)))
		show(f.LessThan(position(3), f.onAxes(config.KeyValueSeqLen, 0)))
	}
	return scores
}

// softmax gives zeros to a query that sees no key.
func (f *attentionFormula) softmax(scores compute.Value) compute.Value {
	largest, zero := f.perQuery(f.ReduceMax, scores), f.number(0)
	largest = f.keep(f.Where(f.keep(f.Equal(largest, f.number(math.Inf(-1)))), zero, largest))
	weights := f.keep(f.Exp(f.keep(f.Sub(scores, largest))))
	return f.keep(f.Div(weights, f.keep(f.Max(f.perQuery(f.ReduceSum, weights), f.number(1)))))
}
