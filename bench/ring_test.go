package bench

import (
	"fmt"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/swa"
	"github.com/heed/heed/tensor"
)

// BenchmarkRing streams texts of different lengths through one window, on one thread.
// The time should grow with the length, and the memory not at all.
func BenchmarkRing(b *testing.B) {
	const window, chunk, heads, dim = 1024, 500, 4, 64
	s := testkit.Seed(b, 1)
	view := func(heads int) tensor.View[float32] {
		return tensor.HeadMajor(testkit.Slice[float32](s, heads*chunk*dim), 1, heads, chunk, dim)
	}
	out, q, k, v := view(heads), view(heads), view(1), view(1)
	for _, tokens := range []int{20_000, 200_000} {
		b.Run(fmt.Sprint("tokens=", tokens), func(b *testing.B) {
			cache, err := swa.NewCache[float32](swa.CacheConfig{KVHeads: 1, Dim: dim, Window: window})
			testkit.Must(b, err)
			for b.Loop() {
				for cache.Reset(); cache.Len() < tokens; {
					testkit.Must(b, cache.Attend(out, q, k, v, swa.AttendOptions{Threads: 1}))
				}
			}
			b.ReportMetric(float64(cache.Bytes())/1024, "cache-KiB")
		})
	}
}
