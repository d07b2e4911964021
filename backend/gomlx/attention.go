package gomlx

import (
	"fmt"
	"math"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func (f *function) FusedScaledDotProductAttention(
	q, k, v compute.Value, layout compute.AttentionAxesLayout, config *compute.ScaledDotProductAttentionConfig,
) (compute.Value, []compute.Value, error) {
	out, states, err := f.recorder.FusedScaledDotProductAttention(q, k, v, layout, config)
	if config == nil {
		config = new(compute.ScaledDotProductAttentionConfig)
	}
	if !f.takes(out, q, k, v) {
		return out, states, err
	}
	a := newAttention(layout, config)
	// Both sides read a scale of zero as 1/√dim, but one that only rounds to zero must not become that.
	scaleFits := (a.scale == 0) == (config.Scale == 0) && math.Abs(config.Scale) <= math.MaxFloat32
	queries, keys := shapeOf(q).Dimensions, shapeOf(k).Dimensions
	if scaleFits && slices.Equal(keys, shapeOf(v).Dimensions) && queries[0] == keys[0] && queries[3] == keys[3] {
		offer(out, kernel{inputs: valuesOf(q, k, v, config.Mask, config.Bias, config.QuerySeqLen, config.KeyValueSeqLen), run: a.run})
	}
	return out, states, nil
}

type attention struct {
	tokenMajor, causal bool
	scale              float32
}

func newAttention(layout compute.AttentionAxesLayout, config *compute.ScaledDotProductAttentionConfig) attention {
	return attention{tokenMajor: layout == compute.AttentionAxesLayoutBSHD, causal: config.Causal, scale: float32(config.Scale)}
}

type floatView = tensor.View[float32]

func (a attention) run(outputs, in []array, threads int) error {
	out := view[float32](a, outputs[0])
	return a.with(in, threads, func(q, k, v floatView, queryLengths []int, opts kernels.AttentionOptions) error {
		if len(outputs) > 1 {
			opts.LogSumExp = outputs[1].floats()
		}
		err := kernels.Attention(out, q, k, v, opts)
		clearPadding(out, queryLengths)
		return err
	})
}

// with turns the inputs into the arguments of heed's kernels, and calls use.
func (a attention) with(in []array, threads int, use func(q, k, v floatView, queryLengths []int, opts kernels.AttentionOptions) error) error {
	q, k, v := view[float32](a, in[0]), view[float32](a, in[1]), view[float32](a, in[2])
	mask, bias := in[3], in[4]
	opts := kernels.AttentionOptions{Scale: a.scale, Causal: a.causal, Offset: kernels.At(0), Threads: threads}
	opts.Bias = view[float32](a, bias)
	switch {
	case mask.flat == nil:
	case mask.shape.DType == dtypes.Bool:
		opts.Mask = view[bool](a, mask)
	case bias.flat == nil:
		opts.Bias = view[float32](a, mask)
	default:
		sum, err := addScores(view[float32](a, mask), opts.Bias, threads)
		defer sum.release()
		if err != nil {
			return err
		}
		opts.Bias = view[float32](attention{}, sum)
	}

	queryLengths, err := lengths(in[5], "QuerySeqLen", q)
	if err != nil {
		return err
	}
	if opts.KeyLengths, err = lengths(in[6], "KeyValueSeqLen", k); err != nil {
		return err
	}
	return use(q, k, v, queryLengths, opts)
}

// clearPadding zeroes the tokens past each sequence's length.
func clearPadding(out floatView, lengths []int) {
	for b, length := range lengths {
		for head := range out.Heads {
			for padding := length; padding < out.Tokens; padding++ {
				clear(out.Row(b, head, padding))
			}
		}
	}
}

// view returns x as [batch, head, token, dim]. A mask or bias may also be [query, key] or
// [batch, query, key], whatever the layout.
func view[T tensor.Element](a attention, x array) tensor.View[T] {
	data, _ := x.flat.([]T)
	switch d := x.shape.Dimensions; {
	case x.flat == nil:
		return tensor.View[T]{}
	case len(d) == 2:
		return tensor.HeadMajor(data, 1, 1, d[0], d[1])
	case len(d) == 3:
		return tensor.HeadMajor(data, d[0], 1, d[1], d[2])
	case a.tokenMajor:
		return tensor.TokenMajor(data, d[0], d[1], d[2], d[3])
	default:
		return tensor.HeadMajor(data, d[0], d[1], d[2], d[3])
	}
}

// addScores joins an additive mask and a bias, as heed takes only one. Axes of size 1 repeat.
func addScores(x, y tensor.View[float32], threads int) (array, error) {
	batch, heads, queries := max(x.Batch, y.Batch), max(x.Heads, y.Heads), max(x.Tokens, y.Tokens)
	plane := func(v tensor.View[float32], b, head int) tensor.Matrix[float32] {
		m := tensor.Matrix[float32]{Rows: queries, Cols: v.Dim}
		if v.Dim > 0 {
			m.Data = v.Data[b%v.Batch*v.BatchStride+head%v.Heads*v.HeadStride:]
		}
		if v.Tokens > 1 {
			m.Stride = v.TokenStride
		}
		return m
	}
	sum := borrow(batch, heads, queries, x.Dim)
	out := view[float32](attention{}, sum)
	for b := range batch {
		for head := range heads {
			if err := kernels.Add(plane(out, b, head), plane(x, b, head), plane(y, b, head), kernels.Options{Threads: threads}); err != nil {
				return sum, err
			}
		}
	}
	return sum, nil
}

// lengths returns the given length of each sequence of v, clamped as the stock backend does, or nil if none are given.
func lengths(given array, name string, v tensor.View[float32]) ([]int, error) {
	if given.flat == nil {
		return nil, nil
	}
	flat, _ := given.flat.([]int32)
	if len(flat) != v.Batch {
		return nil, fmt.Errorf("%s is %s, but must be int32 with the batch's length, %d", name, given.shape, v.Batch)
	}
	clamped := make([]int, len(flat))
	for i, length := range flat {
		clamped[i] = min(max(int(length), 0), v.Tokens)
	}
	return clamped, nil
}
