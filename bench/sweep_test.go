package bench

import (
	"fmt"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// A point is one shape of attention near those of the workloads.
type point struct {
	heads, kvHeads, queries, keys, dim int
	variant                            string
}

// BenchmarkSweep looks for cliffs. Each series changes one thing, and reports useful GFLOP/s on one thread.
func BenchmarkSweep(b *testing.B) {
	encode, decode := point{8, 8, 512, 512, 64, ""}, point{32, 8, 1, 2048, 128, ""}
	series := func(name string, base point, values []int, set func(*point, int)) {
		for _, value := range values {
			set(&base, value)
			b.Run(fmt.Sprintf("%s=%d", name, value), base.measure)
		}
	}
	dims := []int{32, 40, 64, 72, 80, 88, 96, 100, 128, 256}
	series("encode/dim", encode, dims, func(p *point, n int) { p.dim = n })
	series("decode/dim", decode, dims, func(p *point, n int) { p.dim = n })
	series("encode/length", encode, []int{63, 64, 65, 127, 128, 129, 255, 256, 257}, func(p *point, n int) { p.queries, p.keys = n, n })
	series("decode/keys", decode, []int{63, 64, 65, 255, 256, 257, 511, 512, 513}, func(p *point, n int) { p.keys = n })
	counts := make([]int, 70)
	for i := range counts {
		counts[i] = i + 1
	}
	series("encode/queries", encode, counts, func(p *point, n int) { p.queries = n })
	series("decode/queries", decode, counts, func(p *point, n int) { p.queries = n })
	for _, variant := range []string{"plain", "token-major", "unaligned", "causal", "padding", "mask", "bias", "packed", "alibi", "softcap", "peaked"} {
		encode.variant, decode.variant = variant, variant
		b.Run("encode/variant="+variant, encode.measure)
		b.Run("decode/variant="+variant, decode.measure)
	}
}

// BenchmarkTinyCall is the fixed cost of attention: 8 heads, 1 query, 16 keys, head size 64.
func BenchmarkTinyCall(b *testing.B) { point{8, 8, 1, 16, 64, ""}.measure(b) }

func (p point) view(s testkit.Source, heads, tokens int) tensor.View[float32] {
	data := make([]float32, heads*tokens*p.dim+1)
	for i := range data {
		data[i] = s.Normal()
	}
	switch p.variant {
	case "token-major":
		return tensor.TokenMajor(data, 1, tokens, heads, p.dim)
	case "unaligned":
		data = data[1:]
	}
	return tensor.HeadMajor(data, 1, heads, tokens, p.dim)
}

// options returns the variant's options, and the query-key pairs that they leave to compute.
func (p point) options(s testkit.Source) (opts kernels.AttentionOptions, pairs int) {
	opts.Threads, pairs = 1, p.queries*p.keys
	switch p.variant {
	case "causal":
		opts.Causal, pairs = true, pairs-p.queries*(p.queries-1)/2
	case "padding":
		kept := p.keys * 7 / 10
		opts.Mask = tensor.HeadMajor(append(slices.Repeat([]bool{true}, kept), make([]bool, p.keys-kept)...), 1, 1, 1, p.keys)
		pairs = p.queries * kept
	case "mask": // scattered, so that every pair must be computed
		opts.Mask = tensor.HeadMajor(testkit.Slice[bool](s, pairs), 1, 1, p.queries, p.keys)
	case "bias":
		opts.Bias = tensor.HeadMajor(testkit.Slice[float32](s, pairs), 1, 1, p.queries, p.keys)
	case "packed":
		queries, keys := p.queries/3, p.keys/3
		opts.Packed = kernels.Packing{Queries: []int{0, queries, p.queries}, Keys: []int{0, keys, p.keys}}
		pairs = queries*keys + (p.queries-queries)*(p.keys-keys)
	case "alibi":
		opts.ALiBi = slices.Repeat([]float32{1.0 / 16}, p.heads)
	case "softcap":
		opts.Softcap = 50
	case "peaked": // most scores lie about 87 below the best, where their weights would be subnormal
		bias := slices.Repeat([]float32{-87}, p.keys)
		bias[0] = 0
		opts.Bias = tensor.HeadMajor(bias, 1, 1, 1, p.keys)
	}
	return opts, pairs
}

func (p point) measure(b *testing.B) {
	s := testkit.Seed(b, 1)
	out, q := p.view(s, p.heads, p.queries), p.view(s, p.heads, p.queries)
	k, v := p.view(s, p.kvHeads, p.keys), p.view(s, p.kvHeads, p.keys)
	opts, pairs := p.options(s)
	testkit.Must(b, kernels.Attention(out, q, k, v, opts))
	b.ReportAllocs()
	for b.Loop() {
		if err := kernels.Attention(out, q, k, v, opts); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(4*float64(p.heads*p.dim)*float64(pairs)*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
}
