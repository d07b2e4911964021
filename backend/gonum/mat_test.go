package gonum_test

import (
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	stock "gonum.org/v1/gonum/blas/gonum"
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
