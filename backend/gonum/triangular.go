package gonum

import "gonum.org/v1/gonum/blas"

// These routines halve their triangle again and again. That leaves rectangles, which are general
// products, and small triangles on the diagonal.
const (
	smallTriangle  = 8  // gonum solves and multiplies by these
	smallSymmetric = 32 // these are computed as whole squares
)

// halves cuts s in two, at a multiple of smallTriangle.
func (s span) halves() (span, span) {
	n := (s.n/smallTriangle + 1) / 2 * smallTriangle
	return span{s.first, n}, span{s.first + n, s.n - n}
}

// Dtrsm solves A·X = alpha·B, or X·A = alpha·B if s is Right, for a triangular A. X replaces B, which is m × n.
func (impl Implementation) Dtrsm(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha float64, a []float64, lda int, b []float64, ldb int) {
	if !gainsTriangle(s, m, n) {
		impl.Implementation.Dtrsm(s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
	} else if t, ok := impl.triangle(s, ul, tA, d, a, lda, plain(m, n, b, ldb)); ok && alpha != 0 {
		t.solve(span{0, t.a.rows}, alpha)
	} else {
		impl.Implementation.Dtrsm(s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
	}
}

// Dtrmm computes B = alpha·A·B, or alpha·B·A if s is Right, for a triangular A. B is m × n.
func (impl Implementation) Dtrmm(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha float64, a []float64, lda int, b []float64, ldb int) {
	if !gainsTriangle(s, m, n) {
		impl.Implementation.Dtrmm(s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
	} else if t, ok := impl.triangle(s, ul, tA, d, a, lda, plain(m, n, b, ldb)); ok && alpha != 0 {
		t.multiply(span{0, t.a.rows}, alpha)
	} else {
		impl.Implementation.Dtrmm(s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
	}
}

// A triangle is the arguments of Dtrsm or Dtrmm.
type triangle struct {
	impl Implementation
	side blas.Side
	uplo blas.Uplo
	diag blas.Diag
	a, b matrix[float64]
}

// triangle also reports whether the arguments are valid and not empty.
func (impl Implementation) triangle(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, a []float64, lda int, b matrix[float64]) (triangle, bool) {
	n := b.rows
	if s == blas.Right {
		n = b.cols
	}
	t := triangle{impl, s, ul, d, matrix[float64]{a, n, n, lda, tA}, b}
	return t, (s == blas.Left || s == blas.Right) && isHalf(ul) && (d == blas.Unit || d == blas.NonUnit) && t.a.ok() && b.ok()
}

func isHalf(ul blas.Uplo) bool { return ul == blas.Upper || ul == blas.Lower }

func (t *triangle) solve(s span, alpha float64) {
	if s.n <= smallTriangle {
		b := t.strip(s)
		t.impl.Implementation.Dtrsm(t.side, t.uplo, t.a.transpose, t.diag, b.rows, b.cols, alpha, t.a.part(s, s).data, t.a.stride, b.data, b.stride)
		return
	}
	from, to := t.order(s)
	t.solve(from, alpha)
	t.carry(-1, from, alpha, to)
	t.solve(to, 1)
}

func (t *triangle) multiply(s span, alpha float64) {
	if s.n <= smallTriangle {
		b := t.strip(s)
		t.impl.Implementation.Dtrmm(t.side, t.uplo, t.a.transpose, t.diag, b.rows, b.cols, alpha, t.a.part(s, s).data, t.a.stride, b.data, b.stride)
		return
	}
	from, to := t.order(s)
	t.multiply(to, alpha)
	t.carry(alpha, from, 1, to)
	t.multiply(from, alpha)
}

// order halves s. A product with A carries the strip of B at from into the one at to, and nothing back.
func (t *triangle) order(s span) (from, to span) {
	first, second := s.halves()
	if lower := (t.uplo == blas.Lower) != t.a.transposed(); lower == (t.side == blas.Left) {
		return first, second
	}
	return second, first
}

// strip returns the rows of B, or on the right its columns, that meet a span of A.
func (t *triangle) strip(s span) matrix[float64] {
	if t.side == blas.Left {
		return t.b.part(s, span{0, t.b.cols})
	}
	return t.b.part(span{0, t.b.rows}, s)
}

// carry scales one strip by beta, and adds alpha times the product of another with the block of A between them.
func (t *triangle) carry(alpha float64, from span, beta float64, to span) {
	if t.side == blas.Left {
		t.impl.dgemm(alpha, t.a.part(to, from), t.strip(from), beta, t.strip(to))
	} else {
		t.impl.dgemm(alpha, t.strip(from), t.a.part(from, to), beta, t.strip(to))
	}
}

// Dsyrk computes one triangle of C = alpha·A·Aᵀ + beta·C, where A is n × k after tA transposes it.
func (impl Implementation) Dsyrk(ul blas.Uplo, tA blas.Transpose, n, k int, alpha float64, a []float64, lda int, beta float64, c []float64, ldc int) {
	if !gainsSyrk(n, k) || !isHalf(ul) || !(matrix[float64]{a, n, k, lda, tA}).ok() || !plain(n, n, c, ldc).ok() || alpha == 0 {
		impl.Implementation.Dsyrk(ul, tA, n, k, alpha, a, lda, beta, c, ldc)
		return
	}
	u := update{impl: impl, uplo: ul, alpha: alpha, beta: beta, a: matrix[float64]{a, n, k, lda, tA}, c: plain(n, n, c, ldc)}
	side := min(n, smallSymmetric)
	u.square = make([]float64, side*side)
	u.run(span{0, n})
}

// An update is the arguments of Dsyrk.
type update struct {
	impl        Implementation
	uplo        blas.Uplo
	alpha, beta float64
	a, c        matrix[float64]
	square      []float64
}

func (u *update) run(s span) {
	if s.n <= smallSymmetric {
		u.diagonal(s)
		return
	}
	rows, cols := s.halves()
	if u.uplo == blas.Lower {
		rows, cols = cols, rows
	}
	u.run(rows)
	u.product(rows, cols, u.beta, u.c.part(rows, cols))
	u.run(cols)
}

func (u *update) product(rows, cols span, beta float64, out matrix[float64]) {
	all := span{0, u.a.cols}
	u.impl.dgemm(u.alpha, u.a.part(rows, all), u.a.part(cols, all).flipped(), beta, out)
}

// diagonal works on a copy, because the other triangle of C must not be touched.
func (u *update) diagonal(s span) {
	u.product(s, s, 0, plain(s.n, s.n, u.square, s.n))
	c := u.c.part(s, s)
	for r := range s.n {
		first, last := r, s.n
		if u.uplo == blas.Lower {
			first, last = 0, r+1
		}
		row := c.data[r*c.stride:][first:last]
		for i, sum := range u.square[r*s.n:][first:last] {
			if u.beta != 0 {
				sum += float64(u.beta * row[i])
			}
			row[i] = sum
		}
	}
}
