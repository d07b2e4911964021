package kernels_test

import (
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/paged"
	"github.com/heed/heed/tensor"
)

// A DistanceBias must do what the Bias that it stands for does: forward, backward and over pages.
func TestDistanceBiasIsItsExpansion(t *testing.T) {
	const heads, kvHeads, dim = 4, 2, 8
	testkit.EachISA(t, func(t *testing.T) {
		s := testkit.Seed(t, 1)
		random := func(heads, tokens, dim int) tensor.View[float32] {
			return tensor.HeadMajor(testkit.Slice[float32](s, heads*tokens*dim), 1, heads, tokens, dim)
		}
		for _, c := range []struct{ queries, keys, size int }{{1, 700, 9}, {3, 3, 1}, {70, 70, 201}, {300, 300, 21}} {
			q, k, v, dout := random(heads, c.queries, dim), random(kvHeads, c.keys, dim), random(kvHeads, c.keys, dim), random(heads, c.queries, dim)
			table, bias, dbias := testkit.Slice[float32](s, heads*c.size), random(heads, c.queries, c.keys), random(heads, c.queries, c.keys)
			entry := func(i int) int {
				after := i%c.keys - (i/c.keys%c.queries + c.keys - c.queries)
				return i/(c.queries*c.keys)*c.size + min(max(c.size/2+after, 0), c.size-1)
			}
			for i := range bias.Data {
				bias.Data[i] = table[entry(i)]
			}
			run := func(opts kernels.AttentionOptions, grads kernels.AttentionGradients) (out, all []float32) {
				o := random(heads, c.queries, dim)
				grads.Q, grads.K, grads.V = random(heads, c.queries, dim), random(kvHeads, c.keys, dim), random(kvHeads, c.keys, dim)
				opts.LogSumExp = make([]float32, heads*c.queries)
				testkit.Must(t, kernels.Attention(o, q, k, v, opts))
				testkit.Must(t, kernels.AttentionBackward(grads, dout, o, q, k, v, opts))
				return o.Data, slices.Concat(o.Data, grads.Q.Data, grads.K.Data, grads.V.Data)
			}
			var causalOut []float32
			for _, causal := range []bool{false, true} {
				dtable, sums := make([]float32, len(table)), make([]float64, len(table))
				_, got := run(kernels.AttentionOptions{Causal: causal, DistanceBias: table}, kernels.AttentionGradients{DistanceBias: dtable})
				out, want := run(kernels.AttentionOptions{Causal: causal, Bias: bias}, kernels.AttentionGradients{Bias: dbias})
				for i, g := range dbias.Data {
					sums[entry(i)] += float64(g)
				}
				testkit.Close(t, "out and its inputs' gradients", got, want, 1e-6, 0)
				testkit.Close(t, "the table's gradient", dtable, sums, 1e-4, 1e-5)
				causalOut = out
			}

			pool, err := paged.NewPool(paged.Config{KVHeads: kvHeads, Dim: dim})
			testkit.Must(t, err)
			sequences, out, before := []*paged.Sequence{pool.NewSequence(0)}, random(heads, c.queries, dim), c.keys-c.queries
			if none := tensor.HeadMajor([]float32{}, 1, 0, before, dim); before > 0 {
				testkit.Must(t, pool.Attend(none, none, k.SliceTokens(0, before), v.SliceTokens(0, before), sequences, []int{0, before}, paged.Options{}))
			}
			testkit.Must(t, pool.Attend(out, q, k.SliceTokens(before, c.keys), v.SliceTokens(before, c.keys), sequences, []int{0, c.queries}, paged.Options{DistanceBias: table}))
			testkit.Close(t, "out over pages", out.Data, causalOut, 1e-5, 0)

			testkit.Refused(t, kernels.Attention(out, q, k, v, kernels.AttentionOptions{DistanceBias: make([]float32, 2*heads)}), "odd number")
			table[1] = testkit.NaN
			testkit.Refused(t, kernels.Attention(out, q, k, v, kernels.AttentionOptions{DistanceBias: table}), "DistanceBias")
		}
	})
}
