// Package gonum runs gonum's BLAS on heed's kernels. One line switches a program over, and with it
// packages mat and lapack:
//
//	blas64.Use(gonum.Implementation{})
//
// The same value serves blas32.Use, and the Use of Gorgonia's tensor. LU and Cholesky gain more
// with [LAPACK] as well.
//
// The methods listed here run on heed, and every other routine is gonum's own. So is any call with
// bad arguments, which therefore panics as gonum does, and any too small to gain.
//
// Results differ from gonum's in rounding, and in three corners:
//   - In a product on heed, 0·∞ and 0·NaN are NaN. gonum skips the zeros of A in most routines.
//   - Sgemv and Dgemv leave alone the part of the slice y that lies past the vector. gonum v0.17.0
//     clears it if A is transposed, beta is 0 and incY is 1.
//   - With a beta of 0, a Dsyrk on heed never reads C. gonum does for a lower triangle, if A is transposed.
package gonum

import (
	"gonum.org/v1/gonum/blas"
	stock "gonum.org/v1/gonum/blas/gonum"

	"github.com/heed/heed/kernels"
)

// Implementation is a [blas.Float64] and a [blas.Float32]. The zero value is ready to use.
type Implementation struct {
	stock.Implementation
	// Threads is the most goroutines for a call that runs on heed: 0 or less means GOMAXPROCS.
	Threads int
}

var (
	_ blas.Float32 = Implementation{}
	_ blas.Float64 = Implementation{}
)

func (impl Implementation) options() kernels.Options {
	return kernels.Options{Threads: max(impl.Threads, 0)}
}
