package gonum

import "gonum.org/v1/gonum/blas"

// These say from where heed is faster than gonum, by BenchmarkSweep in bench/peers. They come before
// any other work, which would double the time of a tiny call. Nothing is lost if they overflow.

// gonum's A·Bᵀ is a SIMD dot product for each result, so heed needs enough results to fill its vectors.
// With short sums, gonum's other products are little more than a copy.
func gainsGemm(tA, tB blas.Transpose, m, n, k int) bool {
	if tA == blas.NoTrans && tB != blas.NoTrans && (m*n < 128 || min(m, n) < 2) {
		return false
	}
	return m*n*k >= 1<<12 && k >= 4 || m*n >= 1<<14
}

// Without a transpose, heed gains only once the matrix comes from memory.
func gainsGemv(tA blas.Transpose, m, n int) bool {
	return tA != blas.NoTrans && min(m, n) >= 24 && m*n >= 1<<13 || min(m, n) >= 64 && m*n >= 1<<22
}

func gainsSyrk(n, k int) bool { return n >= 8 && k >= 16 && n*n*k >= 1<<16 }

func gainsTriangle(s blas.Side, m, n int) bool {
	return m*n >= 1<<12 && (s == blas.Left && m >= 32 || s == blas.Right && n >= 32)
}

// Each routine offers its call to heed, which writes nothing if it refuses, and else to gonum.

// Sgemm computes C = alpha·A·B + beta·C, where C is m × n, and tA and tB may transpose A and B.
func (impl Implementation) Sgemm(tA, tB blas.Transpose, m, n, k int, alpha float32, a []float32, lda int, b []float32, ldb int, beta float32, c []float32, ldc int) {
	if !gainsGemm(tA, tB, m, n, k) || !gemm(impl, alpha, matrix[float32]{a, m, k, lda, tA}, matrix[float32]{b, k, n, ldb, tB}, beta, plain(m, n, c, ldc)) {
		impl.Implementation.Sgemm(tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
	}
}

// Dgemm is Sgemm in float64.
func (impl Implementation) Dgemm(tA, tB blas.Transpose, m, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int) {
	if !gainsGemm(tA, tB, m, n, k) || !gemm(impl, alpha, matrix[float64]{a, m, k, lda, tA}, matrix[float64]{b, k, n, ldb, tB}, beta, plain(m, n, c, ldc)) {
		impl.Implementation.Dgemm(tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
	}
}

func (impl Implementation) dgemm(alpha float64, a, b matrix[float64], beta float64, c matrix[float64]) {
	impl.Dgemm(a.transpose, b.transpose, c.rows, c.cols, a.cols, alpha, a.data, a.stride, b.data, b.stride, beta, c.data, c.stride)
}

func gemm[T number](impl Implementation, alpha T, a, b matrix[T], beta T, c matrix[T]) bool {
	return a.ok() && b.ok() && c.ok() && alpha != 0 && multiply(impl, alpha, a, b, beta, c)
}

// Sgemv computes y = alpha·A·x + beta·y, where A is m × n before tA transposes it.
func (impl Implementation) Sgemv(tA blas.Transpose, m, n int, alpha float32, a []float32, lda int, x []float32, incX int, beta float32, y []float32, incY int) {
	if !gainsGemv(tA, m, n) || !gemv(impl, tA, m, n, alpha, a, lda, x, incX, beta, y, incY) {
		impl.Implementation.Sgemv(tA, m, n, alpha, a, lda, x, incX, beta, withoutTail(tA, n, y, incY), incY)
	}
}

// Dgemv is Sgemv in float64.
func (impl Implementation) Dgemv(tA blas.Transpose, m, n int, alpha float64, a []float64, lda int, x []float64, incX int, beta float64, y []float64, incY int) {
	if !gainsGemv(tA, m, n) || !gemv(impl, tA, m, n, alpha, a, lda, x, incX, beta, y, incY) {
		impl.Implementation.Dgemv(tA, m, n, alpha, a, lda, x, incX, beta, withoutTail(tA, n, y, incY), incY)
	}
}

// withoutTail keeps gonum from clearing what lies past the vector.
func withoutTail[T number](tA blas.Transpose, n int, y []T, incY int) []T {
	if tA != blas.NoTrans && incY == 1 && 0 < n && n < len(y) {
		return y[:n]
	}
	return y
}

func gemv[T number](impl Implementation, tA blas.Transpose, m, n int, alpha T, a []T, lda int, x []T, incX int, beta T, y []T, incY int) bool {
	if tA != blas.NoTrans {
		m, n = n, m
	}
	left, in, out := matrix[T]{a, m, n, lda, tA}, column(n, x, incX), column(m, y, incY)
	if !left.ok() || !in.ok() || !out.ok() || alpha == 0 {
		return false
	}
	if incX < 0 {
		if overlap(out.data, in.data) { // heed will see only the copy
			return false
		}
		forwards := make([]T, n)
		for i := range forwards {
			forwards[i] = in.data[len(in.data)-1-i*in.stride]
		}
		in = column(n, forwards, 1)
	}
	if incY < 0 {
		out.reverse()
		defer out.reverse()
	}
	return multiply(impl, alpha, left, in, beta, out)
}
