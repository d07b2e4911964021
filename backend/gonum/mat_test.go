package gonum_test

import (
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	stock "gonum.org/v1/gonum/blas/gonum"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"

	"github.com/heed/heed/backend/gonum"
)

func use(tb testing.TB, impl blas.Float64) {
	before := blas64.Implementation()
	blas64.Use(impl)
	tb.Cleanup(func() { blas64.Use(before) })
}

// problems returns a general matrix and a positive definite one.
func problems(n int) (*mat.Dense, *mat.SymDense) {
	random, general, positive := rand.New(rand.NewPCG(1, 1)), mat.NewDense(n, n, nil), mat.NewSymDense(n, nil)
	general.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, general)
	positive.SymOuterK(1, general)
	for i := range n {
		positive.SetSym(i, i, positive.At(i, i)+float64(n))
	}
	return general, positive
}

// The size is past LAPACK's blocks, so the factorisations call every routine on parts of one matrix.
func TestFactorisationsSolve(t *testing.T) {
	use(t, stock.Implementation{})
	general, positive := problems(203)
	var want, fromGeneral, fromPositive mat.Dense
	want.CloneFrom(general.Slice(0, 203, 0, 37))
	fromGeneral.Mul(general, &want)
	fromPositive.Mul(positive, &want)

	use(t, gonum.Implementation{})
	var lu mat.LU
	var qr mat.QR
	var cholesky mat.Cholesky
	lu.Factorize(general)
	qr.Factorize(general)
	cholesky.Factorize(positive)
	for name, solve := range map[string]func(x *mat.Dense) error{
		"LU":       func(x *mat.Dense) error { return lu.SolveTo(x, false, &fromGeneral) },
		"QR":       func(x *mat.Dense) error { return qr.SolveTo(x, false, &fromGeneral) },
		"Cholesky": func(x *mat.Dense) error { return cholesky.SolveTo(x, &fromPositive) },
		"Inverse": func(x *mat.Dense) error {
			var inverse mat.Dense
			defer x.Mul(&inverse, &fromGeneral)
			return inverse.Inverse(general)
		},
	} {
		var got mat.Dense
		if err := solve(&got); err != nil || !mat.EqualApprox(&got, &want, 1e-10) {
			t.Errorf("%s does not find the solution (error: %v)", name, err)
		}
	}
}

// BenchmarkMat times package mat at 1024 × 1024, on as many threads as -cpu says. LU and Cholesky
// include mat's estimate of the condition; Getrf and Potrf are the factorisations alone.
func BenchmarkMat(b *testing.B) {
	const n = 1024
	use(b, gonum.Implementation{})
	general, positive := problems(n)
	other, out, symmetric, pivots := mat.DenseCopyOf(general), mat.NewDense(n, n, nil), mat.NewSymDense(n, nil), make([]int, n)
	x, y := mat.VecDenseCopyOf(general.RowView(0)), mat.NewVecDense(n, nil)
	var lu mat.LU
	var cholesky mat.Cholesky
	for _, c := range []struct {
		name string
		call func()
	}{
		{"Mul", func() { out.Mul(general, other) }},
		{"MulVec", func() { y.MulVec(general, x) }},
		{"SymOuterK", func() { symmetric.SymOuterK(1, general) }},
		{"LU", func() { lu.Factorize(general) }},
		{"Cholesky", func() { cholesky.Factorize(positive) }},
		{"Getrf", func() { out.Copy(general); lapack64.Getrf(out.RawMatrix(), pivots) }},
		{"Potrf", func() { symmetric.CopySym(positive); lapack64.Potrf(symmetric.RawSymmetric()) }},
	} {
		run := func(label string, impl blas.Float64, routines lapack.Float64) {
			b.Run(c.name+"/"+label, func(b *testing.B) {
				use(b, impl)
				lapack64.Use(routines)
				defer lapack64.Use(gonum.LAPACK{}.Implementation)
				for range b.N { // b.Loop would take its first timing before -cpu applies
					c.call()
				}
			})
		}
		run("gonum", stock.Implementation{}, gonum.LAPACK{}.Implementation)
		run("heed", gonum.Implementation{}, gonum.LAPACK{})
	}
}
