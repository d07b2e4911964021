package gonum_test

import (
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/testblas"
	lapack "gonum.org/v1/gonum/lapack/gonum"
	"gonum.org/v1/gonum/lapack/testlapack"

	"github.com/heed/heed/backend/gonum"
	"github.com/heed/heed/internal/testing/testkit"
)

// Most matrices in gonum's BLAS tests are too small to reach heed. Those of its LAPACK tests are not.
func TestGonumsOwnTests(t *testing.T) {
	impl := gonum.Implementation{}
	use(t, impl)
	for name, test := range map[string]func(t *testing.T){
		"Dgemm":  func(t *testing.T) { testblas.TestDgemm(t, impl) },
		"Dgemv":  func(t *testing.T) { testblas.DgemvTest(t, impl) },
		"Dsyrk":  func(t *testing.T) { testblas.DsyrkTest(t, impl) },
		"Dtrsm":  func(t *testing.T) { testblas.DtrsmTest(t, impl) },
		"Dtrmm":  func(t *testing.T) { testblas.DtrmmTest(t, impl) },
		"Dgetrf": func(t *testing.T) { testlapack.DgetrfTest(t, lapack.Implementation{}) },
		"Dpotrf": func(t *testing.T) { testlapack.DpotrfTest(t, lapack.Implementation{}) },
		"Dtrtri": func(t *testing.T) { testlapack.DtrtriTest(t, lapack.Implementation{}) },
		"Dlarfb": func(t *testing.T) { testlapack.DlarfbTest(t, lapack.Implementation{}) },
	} {
		t.Run(name, test)
	}
}

func TestFloat64RunsOnHeed(t *testing.T) {
	const n = 128
	a, c, impl := make([]float64, n*n), make([]float64, n*n), gonum.Implementation{Threads: 1}
	for _, routine := range []struct {
		name, kernel string
		call         func()
	}{
		{"Dgemm", "MultiplyPanels64", func() { impl.Dgemm(blas.NoTrans, blas.NoTrans, n, n, n, 1, a, n, a, n, 0, c, n) }},
		{"Dgemv", "CombineRows64", func() { impl.Dgemv(blas.Trans, n, n, 1, a, n, a, 1, 0, c, 1) }},
		{"Dsyrk", "MultiplyPanels64", func() { impl.Dsyrk(blas.Upper, blas.Trans, n, n, 1, a, n, 0, c, n) }},
		{"Dtrsm", "MultiplyPanels64", func() { impl.Dtrsm(blas.Left, blas.Lower, blas.NoTrans, blas.Unit, n, n, 1, a, n, c, n) }},
		{"Dtrmm", "MultiplyPanels64", func() { impl.Dtrmm(blas.Right, blas.Upper, blas.Trans, blas.Unit, n, n, 1, a, n, c, n) }},
	} {
		t.Run(routine.name, func(t *testing.T) { testkit.OneThread(t, routine.kernel, routine.call) })
	}
}
