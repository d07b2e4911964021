package bench

import (
	"math"
	"testing"
	"time"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/pool"
	"github.com/heed/heed/rope"
	"github.com/heed/heed/softmax"
	"github.com/heed/heed/tensor"
)

// BenchmarkBackward times each backward kernel of token mixing in turns with its forward one, on one thread.
func BenchmarkBackward(b *testing.B) {
	b.Run("tokens=512", func(b *testing.B) { backwardKernels(b, 512) })
	b.Run("tokens=4096", func(b *testing.B) { backwardKernels(b, 4096) })
}

func backwardKernels(b *testing.B, tokens int) {
	const heads, channels = 12, 768
	s := testkit.Seed(b, 1)
	matrix := func() tensor.Matrix[float32] {
		return tensor.RowMajor(testkit.Slice[float32](s, tokens*channels), tokens, channels)
	}
	five := func() pool.Projections {
		return pool.Projections{Q: matrix(), K: matrix(), Gate: matrix(), Segment: matrix(), Local: matrix()}
	}
	in, grads, out, dout, ids := five(), five(), matrix(), matrix(), make([]int, tokens)
	x, dx, row := in.Q, grads.Q, dout.Row(0)
	testkit.Must(b, pool.SplitEvenly(ids, 64))
	table, err := rope.New(rope.Config{Dim: channels / heads})
	testkit.Must(b, err)

	pair := func(name string, forward, backward func() error) {
		b.Run(name, func(b *testing.B) { compare(b, forward, backward) })
	}
	drop, plain := kernels.Drop{Rate: 0.1}, kernels.Options{Threads: 1}
	pair("dropout",
		func() error { return kernels.Dropout(out, x, drop, plain) },
		func() error { return kernels.DropoutBackward(dx, dout, drop, plain) })
	pair("softmax",
		func() error { return softmax.Rows(out, x, softmax.Options{Threads: 1}) },
		func() error { return softmax.RowsBackward(dx, dout, out, softmax.Options{Threads: 1}) })
	pair("log-softmax",
		func() error { return softmax.LogRows(out, x, softmax.Options{Threads: 1}) },
		func() error { return softmax.LogRowsBackward(dx, dout, out, softmax.Options{Threads: 1}) })
	pair("rope",
		func() error { return table.Apply(out.SplitHeads(heads), x.SplitHeads(heads), rope.Options{Threads: 1}) },
		func() error {
			return table.ApplyBackward(dx.SplitHeads(heads), dout.SplitHeads(heads), rope.Options{Threads: 1})
		})

	pooling := pool.Options{Threads: 1}
	for name, window := range map[string]int{"local-max": 3, "local-max-65": 65} {
		pair(name,
			func() error { return pool.LocalMax(out, x, window, pooling) },
			func() error { return pool.LocalMaxBackward(dx, dout, x, window, pooling) })
	}
	pair("segment-max",
		func() error { return pool.SegmentMax(out.SliceRows(0, 64), x, ids, pooling) },
		func() error { return pool.SegmentMaxBackward(dx, dout.SliceRows(0, 64), x, ids, pooling) })
	pair("segment-max-per-token",
		func() error { return pool.SegmentMaxPerToken(out, x, ids, pooling) },
		func() error { return pool.SegmentMaxPerTokenBackward(dx, dout, x, ids, pooling) })
	pair("mean",
		func() error { return pool.Mean(out.Row(0), x, pooling) },
		func() error { return pool.MeanBackward(dx, row, pooling) })
	pair("global",
		func() error { return pool.Global(out.Row(0), in.Q, in.K, heads, pooling) },
		func() error { return pool.GlobalBackward(grads.Q, grads.K, row, in.Q, in.K, heads, pooling) })
	pair("mix",
		func() error { return pool.Mix(out, in, heads, ids, pool.MixOptions{Threads: 1}) },
		func() error { return pool.MixBackward(grads, dout, in, heads, ids, pool.MixOptions{Threads: 1}) })

	q, k, v := in.Q.SplitHeads(heads), in.K.SplitHeads(heads), in.Gate.SplitHeads(heads)
	for name, opts := range map[string]kernels.AttentionOptions{
		"attention":         {},
		"attention-dropout": {Dropout: drop},
		"attention-xl":      {Relative: kernels.Relative{Distances: in.Local.SplitHeads(heads), ContentBias: row, PositionBias: row}},
	} {
		opts.Window, opts.LogSumExp, opts.Threads = kernels.Last(512), make([]float32, heads*tokens), 1
		g := kernels.AttentionGradients{Q: dx.SplitHeads(heads), K: grads.K.SplitHeads(heads), V: grads.Gate.SplitHeads(heads)}
		if opts.Relative.ContentBias != nil {
			g.Relative = kernels.Relative{Distances: grads.Local.SplitHeads(heads), ContentBias: grads.Segment.Row(0), PositionBias: grads.Segment.Row(1)}
		}
		pair(name,
			func() error { return kernels.Attention(out.SplitHeads(heads), q, k, v, opts) },
			func() error {
				return kernels.AttentionBackward(g, dout.SplitHeads(heads), out.SplitHeads(heads), q, k, v, opts)
			})
	}
}

// compare reports the best time of each pass, and their ratio.
func compare(b *testing.B, forward, backward func() error) {
	best := [2]float64{math.Inf(1), math.Inf(1)}
	for b.Loop() {
		for i, pass := range []func() error{forward, backward} {
			for range 2 { // the first warms the caches
				start := time.Now()
				err := pass()
				best[i] = min(best[i], time.Since(start).Seconds()*1e6)
				testkit.Must(b, err)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(best[0], "µs-forward")
	b.ReportMetric(best[1], "µs-backward")
	b.ReportMetric(best[1]/best[0], "times-forward")
}
