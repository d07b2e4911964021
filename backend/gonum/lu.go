package gonum

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
)

// narrowStrip is the most columns that gonum factorises for Dgetrf.
const narrowStrip = 16

// Dgetrf replaces an m × n matrix by its LU factors, with partial pivoting. It reports whether U is not singular.
func (l LAPACK) Dgetrf(m, n int, a []float64, lda int, ipiv []int) bool {
	whole := plain(m, n, a, lda)
	if !whole.ok() || len(ipiv) != min(m, n) || len(ipiv) <= 4*narrowStrip {
		return l.Implementation.Dgetrf(m, n, a, lda, ipiv)
	}
	return l.factorise(whole, ipiv, make([]float64, m*narrowStrip))
}

// factorise halves the columns, which turns nearly all the work into large products.
func (l LAPACK) factorise(a matrix[float64], pivots []int, strip []float64) bool {
	if a.cols <= narrowStrip {
		return l.factoriseStrip(a, pivots, strip)
	}
	if len(pivots) <= narrowStrip {
		return l.Dgetf2(a.rows, a.cols, a.data, a.stride, pivots)
	}
	done, _ := span{0, len(pivots)}.halves()
	below, right := span{done.n, a.rows - done.n}, span{done.n, a.cols - done.n}
	lower, upper, rest, bi := a.part(below, done), a.part(done, right), a.part(below, right), blas64.Implementation()

	okLeft := l.factorise(a.part(span{0, a.rows}, done), pivots[:done.n], strip)
	l.Dlaswp(right.n, upper.data, a.stride, 0, done.n-1, pivots[:done.n], 1)
	bi.Dtrsm(blas.Left, blas.Lower, blas.NoTrans, blas.Unit, done.n, right.n, 1, a.data, a.stride, upper.data, a.stride)
	bi.Dgemm(blas.NoTrans, blas.NoTrans, below.n, right.n, done.n, -1, lower.data, a.stride, upper.data, a.stride, 1, rest.data, a.stride)
	okRest := l.factorise(rest, pivots[done.n:], strip)
	for i := done.n; i < len(pivots); i++ {
		pivots[i] += done.n
	}
	l.Dlaswp(done.n, a.data, a.stride, done.n, len(pivots)-1, pivots, 1)
	return okLeft && okRest
}

// factoriseStrip works on a copy without gaps, whose columns stay in the cache.
func (l LAPACK) factoriseStrip(a matrix[float64], pivots []int, strip []float64) bool {
	for r := range a.rows {
		copy(strip[r*a.cols:], a.data[r*a.stride:][:a.cols])
	}
	ok := l.Dgetf2(a.rows, a.cols, strip, a.cols, pivots)
	for r := range a.rows {
		copy(a.data[r*a.stride:][:a.cols], strip[r*a.cols:])
	}
	return ok
}
