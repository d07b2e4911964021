package bench

import (
	"fmt"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func gapless[T tensor.Float](b *testing.B, rows, cols int) tensor.Matrix[T] {
	return tensor.RowMajor(testkit.Slice[T](testkit.Seed(b, 1), rows*cols), rows, cols)
}

func packed[T tensor.Float](b *testing.B, w tensor.Matrix[T]) *kernels.Weights {
	weights, err := kernels.PackWeights(w)
	testkit.Must(b, err)
	return weights
}

// benchmarkProduct times call on one thread.
func benchmarkProduct(b *testing.B, rows, depth, cols, weightBytes int, call func() error) {
	b.SetBytes(int64(weightBytes))
	for b.Loop() {
		if err := call(); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(2*float64(rows)*float64(depth)*float64(cols)*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
}

// productShapes, as rows × depth × columns, lie beside the workloads: look for cliffs between neighbours.
var productShapes = [][3]int{
	{1, 4096, 4096}, {2, 4096, 4096}, {4, 4096, 4096}, {7, 4096, 4096}, {16, 4096, 4096}, {4096, 4096, 1},
	{4096, 4096, 2}, {4096, 4096, 16}, {12, 384, 1536}, {12, 1536, 384},
	{1, 288, 768}, {64, 64, 64}, {512, 64, 512}, {128, 768, 768}, {512, 768, 3072}, {513, 769, 3073}, {512, 4096, 1024},
}

func BenchmarkLinear(b *testing.B) {
	b.Run("float32", func(b *testing.B) { benchmarkLinear[float32](b, 4) })
	b.Run("float16", func(b *testing.B) { benchmarkLinear[tensor.Float16](b, 2) })
	b.Run("bfloat16", func(b *testing.B) { benchmarkLinear[tensor.BFloat16](b, 2) })
}

func benchmarkLinear[T tensor.Float](b *testing.B, size int) {
	for _, shape := range productShapes {
		rows, depth, cols := shape[0], shape[1], shape[2]
		b.Run(fmt.Sprintf("%dx%dx%d", rows, depth, cols), func(b *testing.B) {
			out, x, w := gapless[float32](b, rows, cols), gapless[float32](b, rows, depth), packed(b, gapless[T](b, cols, depth))
			benchmarkProduct(b, rows, depth, cols, depth*cols*size, func() error { return kernels.Linear(out, x, w, kernels.LinearOptions{Threads: 1}) })
		})
	}
}

func BenchmarkMatMul(b *testing.B) {
	operand := func(b *testing.B, rows, cols int, transpose bool) tensor.Matrix[float32] {
		if transpose {
			rows, cols = cols, rows
		}
		return gapless[float32](b, rows, cols)
	}
	for _, form := range []string{"NN", "NT", "TN"} {
		opts := kernels.MatMulOptions{TransposeA: form[0] == 'T', TransposeB: form[1] == 'T', Threads: 1}
		for _, shape := range productShapes {
			rows, depth, cols := shape[0], shape[1], shape[2]
			b.Run(fmt.Sprintf("%s/%dx%dx%d", form, rows, depth, cols), func(b *testing.B) {
				out, x, y := gapless[float32](b, rows, cols), operand(b, rows, depth, opts.TransposeA), operand(b, depth, cols, opts.TransposeB)
				benchmarkProduct(b, rows, depth, cols, depth*cols*4, func() error { return kernels.MatMul(out, x, y, opts) })
			})
		}
	}
}
