package swa_test

import (
	"runtime"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/swa"
	"github.com/heed/heed/tensor"
)

// longChunk returns views of zeros for a chunk of 8 heads of size 128, of which only the last token has a query.
func longChunk(tokens int) (out, q, kv tensor.View[float32]) {
	kv = tensor.RepeatRow(make([]float32, 8*128), tokens).SplitHeads(8)
	return tensor.HeadMajor(make([]float32, 8*128), 1, 8, 1, 128), kv.SliceTokens(0, 1), kv
}

// Whatever a call does not allocate cannot stay live after it either.
func TestLongChunksNeedNoMemory(t *testing.T) {
	for _, c := range []struct{ window, tokens int }{{4096, 4096}, {1024, 32768}} {
		cache := newCache[tensor.Float16](t, swa.CacheConfig{KVHeads: 8, Dim: 128, Window: c.window})
		testkit.Must(t, cache.Reserve(max(c.tokens, 8192)))
		out, q, kv := longChunk(c.tokens)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		testkit.Must(t, cache.Attend(out, q, kv, kv, swa.AttendOptions{Threads: 1}))
		runtime.ReadMemStats(&after)
		// A process's first call makes the scratch that all later ones share.
		if bytes := after.TotalAlloc - before.TotalAlloc; bytes > 512<<10 {
			t.Errorf("%+v allocated %d KiB", c, bytes>>10)
		}
		testkit.NoAllocs(t, func() error { return cache.Attend(out, q, kv, kv, swa.AttendOptions{}) })
	}
}
