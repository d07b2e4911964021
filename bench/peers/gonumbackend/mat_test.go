package gonumbackend

import (
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	stock "gonum.org/v1/gonum/blas/gonum"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"

	"github.com/heed/heed/backend/gonum"
	"github.com/heed/heed/internal/testing/reference"
)

// BenchmarkMat times package mat at 1024 × 1024, on as many threads as -cpu says. LU and Cholesky
// include mat's estimate of the condition; Getrf and Potrf are the factorisations alone.
func BenchmarkMat(b *testing.B) {
	const n = 1024
	defer blas64.Use(blas64.Implementation())
	defer lapack64.Use(gonum.LAPACK{}.Implementation)
	general, positive := mat.NewDense(n, n, reference.Widen(normal(b, n*n))), mat.NewSymDense(n, nil)
	for i := range n {
		positive.SetSym(i, i, n)
	}
	positive.SymRankK(positive, 1, general)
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
				blas64.Use(impl)
				lapack64.Use(routines)
				for range b.N { // b.Loop would take its first timing before -cpu applies
					c.call()
				}
			})
		}
		run("gonum", stock.Implementation{}, gonum.LAPACK{}.Implementation)
		run("heed", gonum.Implementation{}, gonum.LAPACK{})
	}
}
