package kernels

import (
	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/attention"
	"github.com/heed/heed/tensor"
)

// AttentionGradients is the memory that [AttentionBackward] writes. Each gradient has the shape of
// its input, in any layout. Q, K and V are required; of the rest, give those that you want.
//
// The views are overwritten. The slices belong to parameters, and are added to, as in [LinearBackward].
type AttentionGradients struct {
	Q, K, V tensor.View[float32]

	Sinks, DistanceBias []float32
	// Bias adds up along the axes on which the bias repeats.
	Bias tensor.View[float32]
	// Relative holds the gradients of the distances and of the two biases.
	Relative Relative
}

// AttentionBackward writes the gradients of Σ out·dout with respect to the inputs of [Attention].
// Give it the forward call's out, inputs and options, with the LogSumExp that the call wrote:
//
//	opts.LogSumExp = make([]float32, batch*heads*queries)
//	Attention(out, q, k, v, opts)
//	AttentionBackward(AttentionGradients{Q: dq, K: dk, V: dv}, dout, out, q, k, v, opts)
//
// It computes the weights again as it goes, so it never holds the matrix of scores either.
//
// Query heads that share k and v add up. A query and a key that it does not see add nothing to each
// other's gradients, even if they hold NaN. No gradient may share memory with another or with an input.
func AttentionBackward[T tensor.Float](grads AttentionGradients, dout, out, q tensor.View[float32], k, v tensor.View[T], opts AttentionOptions) error {
	var p attention.Problem
	err := pose(&p, &out, &q, &k, &v, &opts)
	if err == nil {
		err = p.Backward(&attention.Gradients{
			Out: dout, Q: grads.Q, K: grads.K, V: grads.V, Sinks: grads.Sinks, Bias: grads.Bias, DistanceBias: grads.DistanceBias,
			Distances: grads.Relative.Distances, ContentBias: grads.Relative.ContentBias, PositionBias: grads.Relative.PositionBias,
		}, check.View("k", k), check.View("v", v))
	}
	return check.Named("attention backward", err)
}
