package bench

import (
	"fmt"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// formats returns every format that package kernels has.
func formats() (all []kernels.Format) {
	for f := kernels.Q8_0; ; f++ {
		if _, err := kernels.NewQuantizedWeights(f, 1, 256); err != nil {
			return all
		}
		all = append(all, f)
	}
}

// quantized returns random weights, and their blocks if the format is one of GGUF's.
func quantized(b *testing.B, f kernels.Format, rows, cols int) (w *kernels.Weights, blocks []byte) {
	w, err := kernels.NewQuantizedWeights(f, rows, cols)
	if err != nil {
		b.Skip(err) // the rows are not whole blocks
	}
	rowBytes, err := f.RowBytes(cols)
	if err != nil {
		testkit.Must(b, kernels.PackRows(w, 0, gapless[float32](b, rows, cols)))
		return w, nil
	}
	blocks = make([]byte, rows*rowBytes)
	reference.BlockFormats[f.String()].Randomize(blocks, testkit.Seed(b, 1))
	testkit.Must(b, kernels.PackBlocks(w, 0, blocks))
	return w, blocks
}

// The weights fit in the caches here, so few rows show the arithmetic's limit and not the memory's.
func BenchmarkQuantizedLinear(b *testing.B) {
	shapes := [][3]int{{128, 384, 384}, {128, 384, 1536}, {512, 8192, 512}}
	for _, rows := range []int{1, 2, 3, 4, 7, 8, 16, 65, 512} {
		shapes = append(shapes, [3]int{rows, 2048, 2048})
	}
	for _, format := range formats() {
		for _, shape := range shapes {
			rows, depth, cols := shape[0], shape[1], shape[2]
			b.Run(fmt.Sprintf("%v/%dx%dx%d", format, rows, depth, cols), func(b *testing.B) {
				w, _ := quantized(b, format, cols, depth)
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
	for _, format := range formats() {
		w, blocks := quantized(b, format, rows, cols)
		if blocks != nil {
			run(fmt.Sprint(format, "/blocks"), len(blocks), func() error { return kernels.PackBlocks(w, 0, blocks) })
		}
		if kernels.PackRows(w, 0, wide) == nil { // not every format can be made from floats
			run(fmt.Sprint(format, "/float32"), 4*rows*cols, func() error { return kernels.PackRows(w, 0, wide) })
			run(fmt.Sprint(format, "/bfloat16"), 2*rows*cols, func() error { return kernels.PackRows(w, 0, narrow) })
		}
		run(fmt.Sprint(format, "/embed"), w.Bytes(), func() error { return kernels.Embed(wide, w, ids, kernels.Options{Threads: 1}) })
	}
}
