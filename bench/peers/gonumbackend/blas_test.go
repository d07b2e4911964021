package gonumbackend

import (
	"fmt"
	"testing"

	"gonum.org/v1/gonum/blas"
	stock "gonum.org/v1/gonum/blas/gonum"

	"github.com/heed/heed/backend/gonum"
	"github.com/heed/heed/internal/testing/testkit"
)

func normal(b *testing.B, n int) []float32 { return testkit.Slice[float32](testkit.Seed(b, n), n) }

// compare times a call on both implementations. Each uses up to GOMAXPROCS threads: set it with -cpu.
func compare(b *testing.B, name string, call func(impl blas.Float32)) {
	run := func(label string, impl blas.Float32) {
		b.Run(name+"/"+label, func(b *testing.B) {
			for b.Loop() {
				call(impl)
			}
		})
	}
	run("gonum", stock.Implementation{})
	run("heed", gonum.Implementation{})
}

func BenchmarkSgemm(b *testing.B) {
	for _, shape := range [][3]int{{8, 8, 8}, {16, 16, 16}, {512, 768, 3072}} {
		m, k, n := shape[0], shape[1], shape[2]
		x, y, out := normal(b, m*k), normal(b, k*n), make([]float32, m*n)
		compare(b, fmt.Sprintf("%dx%dx%d/NN", m, k, n), func(impl blas.Float32) {
			impl.Sgemm(blas.NoTrans, blas.NoTrans, m, n, k, 1, x, k, y, n, 0, out, n)
		})
		compare(b, fmt.Sprintf("%dx%dx%d/NT", m, k, n), func(impl blas.Float32) {
			impl.Sgemm(blas.NoTrans, blas.Trans, m, n, k, 1, x, k, y, k, 0, out, n)
		})
	}
}

func BenchmarkSgemv(b *testing.B) {
	for _, n := range []int{100, 200, 768, 2048, 4096} {
		a, x, y := normal(b, n*n), normal(b, n), make([]float32, n)
		for _, t := range []blas.Transpose{blas.NoTrans, blas.Trans} {
			compare(b, fmt.Sprintf("%d/%c", n, t), func(impl blas.Float32) { impl.Sgemv(t, n, n, 1, a, n, x, 1, 0, y, 1) })
		}
	}
}

func BenchmarkVectors(b *testing.B) {
	for _, n := range []int{512, 1024, 4096, 1 << 20} {
		x, y := normal(b, n), normal(b, n)
		compare(b, fmt.Sprint("Sdot/", n), func(impl blas.Float32) { impl.Sdot(n, x, 1, y, 1) })
		compare(b, fmt.Sprint("Saxpy/", n), func(impl blas.Float32) { impl.Saxpy(n, 0.5, x, 1, y, 1) })
	}
}
