package bench

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/paged"
	"github.com/heed/heed/tensor"
)

// A pagedCall gives the same number of new tokens to sequences of the given lengths.
type pagedCall struct {
	heads, kvHeads, dim, tokens int
	lengths                     []int
	storage                     paged.Storage
}

// fused returns views of one projection of the given tokens.
func (c pagedCall) fused(b *testing.B, heads, tokens int) (out, q, k, v tensor.View[float32]) {
	all := point{dim: c.dim, variant: "token-major"}.view(testkit.Seed(b, 1), heads+2*c.kvHeads, tokens)
	return tensor.TokenMajor(make([]float32, tokens*heads*c.dim), 1, tokens, heads, c.dim),
		all.SliceHeads(0, heads), all.SliceHeads(heads, heads+c.kvHeads), all.SliceHeads(heads+c.kvHeads, all.Heads)
}

func (c pagedCall) prepare(b *testing.B) func(threads int) error {
	pool, err := paged.NewPool(paged.Config{KVHeads: c.kvHeads, Dim: c.dim, Storage: c.storage})
	testkit.Must(b, err)
	var sequences []*paged.Sequence
	bounds := []int{0}
	_, none, k, v := c.fused(b, 0, slices.Max(c.lengths))
	for i, n := range c.lengths {
		sequences, bounds = append(sequences, pool.NewSequence(0)), append(bounds, (i+1)*c.tokens)
		q := none.SliceTokens(0, n)
		testkit.Must(b, pool.Attend(q, q, k.SliceTokens(0, n), v.SliceTokens(0, n), sequences[i:], []int{0, n}, paged.Options{}))
	}
	out, q, k, v := c.fused(b, c.heads, len(sequences)*c.tokens)
	return func(threads int) error {
		err := pool.Attend(out, q, k, v, sequences, bounds, paged.Options{Threads: threads})
		for i := 0; i < len(sequences) && err == nil; i++ {
			err = sequences[i].Truncate(c.lengths[i])
		}
		return err
	}
}

// plain is the first sequence's work for Attention, in float32. A prompt's keys stay in its projection.
func (c pagedCall) plain(b *testing.B) func(threads int) error {
	out, q, k, v := c.fused(b, c.heads, c.tokens)
	if past := c.lengths[0]; past > 0 {
		s, p := testkit.Seed(b, 2), point{dim: c.dim}
		k, v = p.view(s, c.kvHeads, past+c.tokens), p.view(s, c.kvHeads, past+c.tokens)
	}
	return func(threads int) error {
		return kernels.Attention(out, q, k, v, kernels.AttentionOptions{Causal: true, Threads: threads})
	}
}

// race lets two calls take turns, and reports the best time of each, which a busy machine disturbs least.
func race(b *testing.B, units [2]string, calls ...func() error) {
	best := [2]time.Duration{math.MaxInt64, math.MaxInt64}
	for b.Loop() {
		for i, call := range calls {
			start := time.Now()
			err := call()
			best[i] = min(best[i], time.Since(start))
			testkit.Must(b, err)
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, unit := range units {
		b.ReportMetric(float64(best[i])/1e3, unit)
	}
}

// BenchmarkPaged times one sequence through the cache, beside Attention.
func BenchmarkPaged(b *testing.B) {
	run := func(kind string, c pagedCall) {
		name := fmt.Sprintf("%s/heads=%d:%d/dim=%d/tokens=%d+%d/%s", kind, c.heads, c.kvHeads, c.dim, c.lengths[0], c.tokens, strings.ToLower(c.storage.String()))
		b.Run(name, func(b *testing.B) {
			cached, plain := c.prepare(b), c.plain(b)
			for threads := 1; threads <= 2; threads++ {
				b.Run(fmt.Sprint("threads=", threads), func(b *testing.B) {
					race(b, [2]string{"paged-µs", "plain-µs"}, func() error { return cached(threads) }, func() error { return plain(threads) })
				})
			}
		})
	}
	for _, storage := range []paged.Storage{paged.Float32, paged.Float16, paged.Int8} {
		run("prompt", pagedCall{32, 8, 128, 2048, []int{0}, storage})
		run("prompt", pagedCall{9, 3, 64, 512, []int{0}, storage})
		run("small", pagedCall{9, 3, 64, 1, []int{10}, storage})
		run("small", pagedCall{9, 3, 64, 1, []int{300}, storage})
		run("small", pagedCall{16, 8, 128, 1, []int{300}, storage})
		run("small", pagedCall{32, 8, 64, 1, []int{550}, storage})
	}
	for _, dim := range []int{32, 40, 48, 64, 72, 80, 88, 96, 100, 112, 128} {
		run("size", pagedCall{32, 8, dim, 1, []int{1000}, paged.Float32})
	}
	for _, tokens := range []int{2, 4, 6, 8, 10, 12, 16} {
		run("chunk", pagedCall{32, 8, 128, tokens, []int{1000}, paged.Float32})
	}
}

// BenchmarkPagedMix decodes 32 sequences of 10 to 4,000 tokens in one call, on one thread and on two.
func BenchmarkPagedMix(b *testing.B) {
	c := pagedCall{heads: 32, kvHeads: 8, dim: 128, tokens: 1, storage: paged.Float16}
	for _, i := range testkit.Seed(b, 1).Perm(32) {
		c.lengths = append(c.lengths, int(math.Round(10*math.Pow(400, float64(i)/31))))
	}
	call := c.prepare(b)
	race(b, [2]string{"one-µs", "two-µs"}, func() error { return call(1) }, func() error { return call(2) })
}
