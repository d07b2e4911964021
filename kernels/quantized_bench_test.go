package kernels_test

import (
	"fmt"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// The weights fit in the caches here, so few rows show the arithmetic's limit and not the memory's.
func BenchmarkQuantizedLinear(b *testing.B) {
	shapes := [][3]int{{128, 384, 384}, {128, 384, 1536}, {512, 8192, 512}}
	for _, rows := range []int{1, 2, 3, 4, 7, 8, 16, 65, 512} {
		shapes = append(shapes, [3]int{rows, 2048, 2048})
	}
	for _, format := range formats {
		for _, shape := range shapes {
			rows, depth, cols := shape[0], shape[1], shape[2]
			if depth%blockFormat(format).Weights != 0 {
				continue
			}
			b.Run(fmt.Sprintf("%v/%dx%dx%d", format, rows, depth, cols), func(b *testing.B) {
				w := packedBlocks(b, format, cols, depth, randomBlocks(b, testkit.Seed(b, 1), format, cols*depth))
				out, x := gapless[float32](b, rows, cols), gapless[float32](b, rows, depth)
				benchmarkProduct(b, rows, depth, cols, w.Bytes(), func() error { return kernels.Linear(out, x, w, kernels.LinearOptions{Threads: 1}) })
			})
		}
	}
}

// The bytes are those that are read.
func BenchmarkQuantizedPacking(b *testing.B) {
	const rows, cols = 2048, 2048
	run := func(name string, bytes int, call func() error) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(bytes))
			for b.Loop() {
				testkit.Must(b, call())
			}
		})
	}
	wide, narrow, ids := gapless[float32](b, rows, cols), gapless[tensor.BFloat16](b, rows, cols), make([]int, rows)
	for _, format := range formats {
		w, blocks := newQuantized(b, format, rows, cols), randomBlocks(b, testkit.Seed(b, 1), format, rows*cols)
		run(fmt.Sprint(format, "/blocks"), len(blocks), func() error { return kernels.PackBlocks(w, 0, blocks) })
		if format == kernels.Q8_0 || format == kernels.Q4_0 {
			run(fmt.Sprint(format, "/float32"), 4*rows*cols, func() error { return kernels.PackRows(w, 0, wide) })
			run(fmt.Sprint(format, "/bfloat16"), 2*rows*cols, func() error { return kernels.PackRows(w, 0, narrow) })
		}
		run(fmt.Sprint(format, "/embed"), len(blocks), func() error { return kernels.Embed(wide, w, ids, kernels.Options{Threads: 1}) })
	}
}
