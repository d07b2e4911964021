package gonum_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/floats/scalar"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/testlapack"
	"gonum.org/v1/gonum/mat"

	"github.com/heed/heed/backend/gonum"
)

func TestGonumsOwnTestsOfLAPACK(t *testing.T) {
	use(t, gonum.Implementation{})
	testlapack.DgetrfTest(t, gonum.LAPACK{})
	testlapack.DgeconTest(t, gonum.LAPACK{})
	testlapack.DpoconTest(t, gonum.LAPACK{})
}

func TestFactorsAreGonums(t *testing.T) {
	use(t, gonum.Implementation{})
	general, _ := problems(150)
	for _, c := range []struct{ rows, cols, zeroColumn int }{{150, 150, -1}, {67, 149, -1}, {149, 67, -1}, {99, 99, 3}, {99, 99, 98}} {
		got, want := mat.DenseCopyOf(general), mat.DenseCopyOf(general)
		if c.zeroColumn >= 0 {
			got.SetCol(c.zeroColumn, make([]float64, 150))
			want.Copy(got)
		}
		ours, gotPivots, wantPivots := gonum.LAPACK{}, make([]int, min(c.rows, c.cols)), make([]int, min(c.rows, c.cols))
		gotOK := ours.Dgetrf(c.rows, c.cols, got.RawMatrix().Data, 150, gotPivots)
		wantOK := ours.Implementation.Dgetrf(c.rows, c.cols, want.RawMatrix().Data, 150, wantPivots)
		if gotOK != wantOK || !slices.Equal(gotPivots, wantPivots) || !mat.EqualApprox(got, want, 1e-10) {
			t.Errorf("%+v: the factors differ from gonum's", c)
		}
	}
}

func TestConditionsAreGonums(t *testing.T) {
	const n = 60
	ours, work, iwork := gonum.LAPACK{}, make([]float64, 4*n), make([]int, n)
	_, positive := problems(n)
	for _, scale := range []float64{1, 1e-100, 1e-300, 1e300} {
		for _, pivot := range []float64{1, 1e-12, 1e-200, 1e-310, 0, math.Inf(1), math.NaN()} {
			var factors mat.Dense
			factors.Scale(scale/n, positive)
			factors.Apply(func(r, c int, x float64) float64 { return x / float64(1+r+2*c) }, &factors)
			factors.Set(n/2, n/2, pivot*factors.At(n/2, n/2))
			a := factors.RawMatrix().Data
			check := func(what any, got, want float64) {
				if !same(got, want) && !scalar.EqualWithinAbsOrRel(got, want, 0, 1e-9) {
					t.Errorf("%c, scaled by %v and with a pivot of %v: got %v, but gonum %v", what, scale, pivot, got, want)
				}
			}
			for _, norm := range []lapack.MatrixNorm{lapack.MaxColumnSum, lapack.MaxRowSum} {
				check(norm, ours.Dgecon(norm, n, a, n, scale, work, iwork), ours.Implementation.Dgecon(norm, n, a, n, scale, work, iwork))
			}
			for _, uplo := range []blas.Uplo{blas.Upper, blas.Lower} {
				check(uplo, ours.Dpocon(uplo, n, a, n, scale, work, iwork), ours.Implementation.Dpocon(uplo, n, a, n, scale, work, iwork))
			}
		}
	}
}
