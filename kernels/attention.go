package kernels

import (
	"context"
	"fmt"
	"math"
	"math/bits"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/attention"
	"github.com/heed/heed/internal/driver/dropout"
	"github.com/heed/heed/internal/exact"
	"github.com/heed/heed/tensor"
)

// AttentionOptions adjusts [Attention]. The zero value lets every query see every key.
// All options combine, and one that is not set costs nothing.
type AttentionOptions struct {
	// Scale multiplies the products of queries and keys. Left at zero, it is 1/√dim.
	Scale float32

	// Causal hides the keys after a query's position.
	Causal bool
	// Window hides the keys that are far from a query's position.
	Window Window
	// Offset gives the queries their positions. It applies to each sequence on its own.
	Offset Offset
	// Mask is [batch, head, query, key], and true where a key is visible.
	// Any of its first three axes may have size 1, and then repeats.
	Mask tensor.View[bool]
	// KeyLengths holds, for each sequence, how many of its keys exist. The rest are never read,
	// and by default the last query lines up with the last key that exists. But padding never
	// moves the first query before the first key, so a batch that is padded on the right needs no Offset.
	KeyLengths []int
	// Packed cuts one batch row into sequences that do not see each other.
	Packed Packing

	// Relative adds Transformer-XL's terms to the products.
	Relative Relative
	// Softcap, if not zero, turns each scaled product s into Softcap·tanh(s/Softcap).
	Softcap float32
	// Bias is added to the scores, after Softcap. It has the shape of a Mask, and −∞ hides a key.
	Bias tensor.View[float32]
	// ALiBi holds a slope for each query head, such as [ALiBiSlopes] gives. Each score is lowered
	// by the slope times the distance between the query's position and the key's.
	ALiBi []float32
	// DistanceBias is T5's relative bias: a table for each query head, one after the other, all of the same
	// odd length. A score gets the middle entry for the key at the query's own position, earlier entries for
	// earlier keys, and the first or last for all keys farther away. The entries must be finite.
	//
	//	table {a, b, c}, query at position 2:   a a b c c
	DistanceBias []float32
	// Sinks holds a score for each query head that takes part in the softmax, but has no value.
	Sinks []float32
	// Dropout drops weights after the softmax, as [Dropout] would from a matrix of them with a row
	// for each [batch, head, query] and a column for each key.
	Dropout Drop

	// LogSumExp, if not nil, receives ln Σ exp(score) for each [batch, head, query], as
	// [MergeAttention] and [AttentionBackward] need. It is −∞ for a query that sees nothing.
	LogSumExp []float32

	// Context, if not nil, can cancel the call, which then returns an error that wraps the
	// context's and leaves its outputs unspecified.
	Context context.Context
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// Packing lists the boundaries of sequences that follow one another without padding, like
// FlashAttention's cu_seqlens. Sequences of 3 and 2 tokens are {0, 3, 5}.
// A Mask or Bias still spans the whole row.
type Packing struct {
	Queries []int
	Keys    []int // if nil, the same as Queries
}

// Relative is Transformer-XL's relative attention, which must be causal. With u and v the two
// biases and r the row of Distances for how far back a key is, the product q·k becomes
//
//	(q + u)·k + (q + v)·r
type Relative struct {
	// Distances is [1, query head, distance, dim], with the farthest first and distance 0 last.
	// It must reach as far back as any query sees.
	Distances tensor.View[float32]
	// ContentBias is u and PositionBias is v. Each is [query head, dim], or nil for zeros.
	ContentBias, PositionBias []float32
}

// Attention computes, for each query of each head,
//
//	out = Σ softmax(Scale·q·k)·v   over the keys that the query sees
//
// without ever holding the matrix of scores. The shapes, as [batch, head, token, dim], are
//
//	q    [B, H, queries, D]      k  [B, KV, keys, D]
//	out  [B, H, queries, E]      v  [B, KV, keys, E]
//
// where KV divides H, and each H/KV consecutive query heads share one head of k and v.
//
// A query that sees no key gives zeros. A hidden key changes nothing, even if it holds NaN.
// Attention cannot work in place: out must share no memory with any input.
func Attention[T tensor.Float](out, q tensor.View[float32], k, v tensor.View[T], opts AttentionOptions) error {
	var p attention.Problem
	err := pose(&p, &out, &q, &k, &v, &opts)
	if err == nil {
		err = p.Run()
	}
	return check.Named("attention", err)
}

// AttentionWeights writes the probabilities that [Attention] gives to each key, for the listed
// queries or, if the list is nil, for all. The shape of out is [batch, head, listed query, key].
// Hidden keys get 0. With Sinks, a row sums to less than 1.
func AttentionWeights[T tensor.Float](out, q tensor.View[float32], k tensor.View[T], queries []int, opts AttentionOptions) error {
	var p attention.Problem
	err := pose(&p, &out, &q, &k, &k, &opts)
	if err == nil {
		err = p.Weights(queries)
	}
	return check.Named("attention weights", err)
}

// A Span is the keys from Start up to, but not including, End.
type Span = struct{ Start, End int }

// AttentionMass writes the sum of [AttentionWeights] over each span of keys, without holding the
// weights. The shape of out is [batch, head, listed query, span]. Spans may overlap.
func AttentionMass[T tensor.Float](out, q tensor.View[float32], k tensor.View[T], queries []int, spans []Span, opts AttentionOptions) error {
	var p attention.Problem
	err := pose(&p, &out, &q, &k, &k, &opts)
	if err == nil {
		err = p.Mass(queries, spans)
	}
	return check.Named("attention mass", err)
}

// pose fills in the driver's problem.
func pose[T tensor.Float](p *attention.Problem, out, q *tensor.View[float32], k, v *tensor.View[T], o *AttentionOptions) error {
	p.Out, p.Q, p.Scale = *out, *q, o.Scale
	if p.Left, p.Right = o.Window.Sides(); o.Causal {
		p.Right = 0
	}
	p.Offset, p.HasOffset = o.Offset.position, o.Offset.given
	p.Mask, p.KeyLengths, p.QueryStarts, p.KeyStarts = o.Mask, o.KeyLengths, o.Packed.Queries, o.Packed.Keys
	p.Distances, p.ContentBias, p.PositionBias = o.Relative.Distances, o.Relative.ContentBias, o.Relative.PositionBias
	p.Softcap, p.Bias, p.ALiBi, p.Sinks = o.Softcap, o.Bias, o.ALiBi, o.Sinks
	p.DistanceBias = o.DistanceBias
	p.Dropout, p.LogSumExp, p.Context, p.Threads = dropout.Drop(o.Dropout), o.LogSumExp, o.Context, o.Threads
	attention.AddKeys(p, k, v)
	return o.Window.Err()
}

// ALiBiSlopes fills slopes, one for each head, with those of the ALiBi paper. The gentlest is about
// 2^−maxBias; BLOOM and the paper use 8, and MPT's configuration calls it alibi_bias_max.
func ALiBiSlopes(slopes []float32, maxBias float64) error {
	if !(maxBias >= 0 && maxBias <= 126) {
		return fmt.Errorf("ALiBi slopes: maxBias is %v, but must lie from 0 to 126", maxBias)
	}
	// Between powers of two, the heads take every other slope of the next power, and then the rest.
	count := 1 << bits.Len(uint(max(len(slopes), 1)-1))
	for head := range slopes {
		step := head + 1
		if count != len(slopes) {
			if step *= 2; step > count {
				step -= count + 1
			}
		}
		slopes[head] = float32(exact.Exp(-math.Ln2 * maxBias * float64(step) / float64(count)))
	}
	return nil
}
