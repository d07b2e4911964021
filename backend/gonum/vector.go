package gonum

import "github.com/heed/heed/kernels"

// leastVector is the length below which gonum is as fast.
const leastVector = 512

// Sdot returns Σ x[i]·y[i] over n elements.
func (impl Implementation) Sdot(n int, x []float32, incX int, y []float32, incY int) float32 {
	if n >= leastVector && paired(n, x, incX, y, incY) {
		if sum, err := kernels.Dot(x[:n], y[:n], impl.options()); err == nil {
			return sum
		}
	}
	return impl.Implementation.Sdot(n, x, incX, y, incY)
}

// Saxpy computes y += alpha·x over n elements.
func (impl Implementation) Saxpy(n int, alpha float32, x []float32, incX int, y []float32, incY int) {
	if n < leastVector || alpha == 0 || !paired(n, x, incX, y, incY) || kernels.Axpy(y[:n], x[:n], alpha, impl.options()) != nil {
		impl.Implementation.Saxpy(n, alpha, x, incX, y, incY)
	}
}

// paired reports whether two vectors are x[:n] and y[:n], in the same direction.
// Vectors with gaps gain nothing from SIMD.
func paired(n int, x []float32, incX int, y []float32, incY int) bool {
	return incX == incY && (incX == 1 || incX == -1) && n <= len(x) && n <= len(y)
}
