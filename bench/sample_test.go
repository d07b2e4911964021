package bench

import (
	"math/rand/v2"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/softmax"
)

func BenchmarkSample(b *testing.B) {
	logits, history, random := gapless[float32](b, 1, 150_000), []int{1, 2}, rand.NewPCG(1, 2)
	testkit.Must(b, kernels.Scale(logits, logits, 3, kernels.Options{}))
	for name, s := range map[string]softmax.Sampling{
		"greedy": {}, "temperature": {Temperature: 0.8}, "top-p": {Temperature: 0.8, TopP: 0.9}, "top-p-0.1": {Temperature: 2, TopP: 0.1},
		"all": {RepetitionPenalty: 1.1, Temperature: 0.8, TopK: 40, TopP: 0.9, MinP: 0.05},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := softmax.Sample(logits.Data, history, random, s)
				testkit.Must(b, err)
			}
		})
	}
}
