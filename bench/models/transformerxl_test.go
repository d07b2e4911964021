package models

import (
	"fmt"
	"testing"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/transformerxl"
)

// BenchmarkTransformerXL times one prediction from a context of a given length. A model without
// memory has to read that whole context again for each token. With memory, it reads each token
// once: alone, as in generating, or in segments, as in scoring.
func BenchmarkTransformerXL(b *testing.B) {
	const words = 256
	model, err := transformerxl.Load(modelkit.TransformerXL(4, 4, 64, words).Write(b))
	testkit.Must(b, err)
	var opts transformerxl.Options
	for _, context := range []int{800, 1800, 3800} {
		ids := modelkit.IDs(context, words)
		b.Run(fmt.Sprintf("context=%d/recompute", context), func(b *testing.B) {
			stream, err := model.NewStream(transformerxl.StreamConfig{})
			testkit.Must(b, err)
			predict := func() {
				stream.Reset()
				states, err := stream.Segment(ids, opts)
				testkit.Must(b, err)
				_, err = model.LogProbs(states.SliceRows(context-1, context), opts)
				testkit.Must(b, err)
			}
			predict() // projects the distances, which both sides then keep
			for b.Loop() {
				predict()
			}
			reportPerToken(b, 1)
		})
		for _, segment := range []int{1, 128} {
			b.Run(fmt.Sprintf("context=%d/reuse-by-%d", context, segment), func(b *testing.B) {
				stream, err := model.NewStream(transformerxl.StreamConfig{SegmentLength: segment, MemoryLength: context})
				testkit.Must(b, err)
				for _, warming := range [][]int{ids, ids[:segment]} {
					_, err = stream.Segment(warming, opts)
					testkit.Must(b, err)
				}
				for b.Loop() {
					_, err := stream.Score(ids[:segment], opts)
					testkit.Must(b, err)
				}
				reportPerToken(b, segment)
			})
		}
	}
}

func reportPerToken(b *testing.B, tokens int) {
	b.ReportMetric(b.Elapsed().Seconds()*1e6/float64(b.N*tokens), "µs/token")
}
