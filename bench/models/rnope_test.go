package models

import (
	"fmt"
	"testing"
	"time"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/rnope"
	"github.com/heed/heed/tensor"
)

// BenchmarkRNoPE sets three windowed layers and a full one against four full layers with the same
// weights. An iteration reads a prompt and then generates, with float16 caches.
func BenchmarkRNoPE(b *testing.B) {
	const window, generated = 4096, 256
	shape := modelkit.DecoderShape{Layers: 4, Heads: 1, KVHeads: 1, HeadSize: 64, Words: 1024, Positions: 1 << 18}
	for _, tokens := range []int{4 << 10, 8 << 10, 32 << 10, 128 << 10} {
		for _, layout := range []struct {
			name   string
			period int
		}{{"3to1", 4}, {"full", 1}} {
			b.Run(fmt.Sprintf("tokens=%d/layers=%s", tokens, layout.name), func(b *testing.B) {
				model, err := rnope.Load(modelkit.Cohere2(shape, window, layout.period).Write(b))
				testkit.Must(b, err)
				state, err := rnope.NewState[tensor.Float16](model)
				testkit.Must(b, err)
				testkit.Must(b, state.Reserve(tokens+generated))
				prompt := modelkit.IDs(tokens, shape.Words)

				var reading, writing time.Duration
				for b.Loop() {
					state.Reset()
					began := time.Now()
					testkit.Must(b, state.Feed(prompt, rnope.Options{}))
					read := time.Now()
					for _, err := range state.Generate(rnope.Options{}) {
						if testkit.Must(b, err); state.Len() == tokens+generated {
							break
						}
					}
					reading, writing = reading+read.Sub(began), writing+time.Since(read)
				}
				b.ReportMetric(float64(state.Bytes())/(1<<20), "cache-MiB")
				b.ReportMetric(reading.Seconds()/float64(b.N), "prompt-s")
				b.ReportMetric(writing.Seconds()*1e6/float64(b.N*generated), "µs/new-token")
			})
		}
	}
}
