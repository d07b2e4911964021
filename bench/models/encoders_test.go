package models

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/ponet"
	"github.com/heed/heed/models/roberta"
)

// BenchmarkEncoders embeds one sequence with PoNet and with a Transformer encoder of the same size.
// work-MiB is all that a first call allocates, and scores-MiB what one layer's attention scores would
// add if they were stored. The flag -cpu sets the threads.
func BenchmarkEncoders(b *testing.B) {
	const longest, sentence = 16 << 10, 32
	shape := modelkit.EncoderShape{Layers: 2, Width: 64, Heads: 2, Inner: 128, Vocab: 512, Positions: longest}
	transformer, err := roberta.Load(modelkit.RoBERTa(shape).Write(b))
	testkit.Must(b, err)
	pooling, err := ponet.Load(modelkit.PoNet(shape).Write(b))
	testkit.Must(b, err)

	ids, segments := make([]int, longest), make([]int, longest)
	for t := range ids {
		ids[t], segments[t] = 200+t*7%300, t/sentence
	}
	for tokens := 512; tokens <= longest; tokens *= 2 {
		b.Run(fmt.Sprintf("tokens=%d/model=transformer", tokens), func(b *testing.B) {
			timeAndWeigh(b, func() error {
				_, err := transformer.Embed([]roberta.Sequence{{IDs: ids[:tokens]}}, roberta.Mean, roberta.Options{})
				return err
			})
			b.ReportMetric(float64(shape.Heads*tokens*tokens)*4/(1<<20), "scores-MiB")
		})
		b.Run(fmt.Sprintf("tokens=%d/model=ponet", tokens), func(b *testing.B) {
			timeAndWeigh(b, func() error {
				_, err := pooling.Embed([]ponet.Sequence{{IDs: ids[:tokens], Segments: segments[:tokens]}}, ponet.Mean, ponet.Options{})
				return err
			})
		})
	}
}

func timeAndWeigh(b *testing.B, call func() error) {
	runtime.GC()
	runtime.GC() // the second collection empties the pools of work buffers
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	testkit.Must(b, call())
	runtime.ReadMemStats(&after)
	for b.Loop() {
		testkit.Must(b, call())
	}
	b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/(1<<20), "work-MiB")
}
