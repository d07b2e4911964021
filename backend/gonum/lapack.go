package gonum

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack"
	stock "gonum.org/v1/gonum/lapack/gonum"
)

// LAPACK is a [lapack.Float64] for lapack64.Use. It is gonum's own, but for LU and the estimates of
// the condition number that mat makes after LU and Cholesky. gonum's walk down the matrix's columns,
// which is most of their time once [Implementation] is in use.
type LAPACK struct{ stock.Implementation }

var _ lapack.Float64 = LAPACK{}

// Dgecon estimates the reciprocal of the condition number of a matrix from its LU factors and its norm.
func (l LAPACK) Dgecon(norm lapack.MatrixNorm, n int, a []float64, lda int, anorm float64, work []float64, iwork []int) float64 {
	if (norm == lapack.MaxColumnSum || norm == lapack.MaxRowSum) && plain(n, n, a, lda).ok() && len(work) >= 4*n {
		bi := blas64.Implementation()
		rcond, ok := l.estimate(n, anorm, work, iwork, func(x []float64, transposed bool) {
			if transposed == (norm == lapack.MaxRowSum) {
				bi.Dtrsv(blas.Lower, blas.NoTrans, blas.Unit, n, a, lda, x, 1)
				bi.Dtrsv(blas.Upper, blas.NoTrans, blas.NonUnit, n, a, lda, x, 1)
			} else {
				bi.Dtrsv(blas.Upper, blas.Trans, blas.NonUnit, n, a, lda, x, 1)
				bi.Dtrsv(blas.Lower, blas.Trans, blas.Unit, n, a, lda, x, 1)
			}
		})
		if ok {
			return rcond
		}
	}
	return l.Implementation.Dgecon(norm, n, a, lda, anorm, work, iwork)
}

// Dpocon is Dgecon for a Cholesky factor.
func (l LAPACK) Dpocon(uplo blas.Uplo, n int, a []float64, lda int, anorm float64, work []float64, iwork []int) float64 {
	if isHalf(uplo) && plain(n, n, a, lda).ok() && len(work) >= 3*n {
		bi, first, second := blas64.Implementation(), blas.Trans, blas.NoTrans
		if uplo == blas.Lower {
			first, second = second, first
		}
		rcond, ok := l.estimate(n, anorm, work, iwork, func(x []float64, _ bool) {
			bi.Dtrsv(uplo, first, blas.NonUnit, n, a, lda, x, 1)
			bi.Dtrsv(uplo, second, blas.NonUnit, n, a, lda, x, 1)
		})
		if ok {
			return rcond
		}
	}
	return l.Implementation.Dpocon(uplo, n, a, lda, anorm, work, iwork)
}

// estimate runs gonum's estimator on plain solves, which read the matrix by rows. gonum's own solves
// rescale as they go, so it leaves to them whatever comes near the ends of float64's range.
func (l LAPACK) estimate(n int, anorm float64, work []float64, iwork []int, solve func(x []float64, transposed bool)) (rcond float64, ok bool) {
	moderate := func(size float64) bool { return size > 0 && math.Abs(math.Logb(size)) < 500 }
	if len(iwork) < n || !moderate(anorm) {
		return 0, false
	}
	x, state, inverseNorm, request := work[:n], new([3]int), 0.0, 0
	for {
		if inverseNorm, request = l.Dlacn2(n, work[n:], x, iwork, inverseNorm, request, state); request == 0 {
			return 1 / inverseNorm / anorm, true
		}
		if solve(x, request == 2); !moderate(floats.Norm(x, 1)) {
			return 0, false
		}
	}
}
