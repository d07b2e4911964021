package gonumbackend

import (
	"fmt"
	"math"
	"testing"
	"time"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	stock "gonum.org/v1/gonum/blas/gonum"
	"gonum.org/v1/gonum/lapack"
	stocklapack "gonum.org/v1/gonum/lapack/gonum"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"

	"github.com/heed/heed/backend/gonum"
	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
)

// A routine makes a call for three sizes, of which it may pass over the last ones.
type routine struct {
	name    string
	sizes   int
	square  bool // whether it has a square matrix of either size
	prepare func(m, n, k int) func(implementation)
}

type implementation interface {
	blas.Float32
	blas.Float64
}

const mostElements = 1 << 20 // in a matrix, and products in a call

func blasRoutines(x, y []float32) (all []routine) {
	a, b, c, z := reference.Widen(x), reference.Widen(y), make([]float64, mostElements), make([]float32, mostElements)
	for i := range a {
		a[i] /= 1 << 10 // so that solves stay finite
	}
	add := func(name string, sizes int, square bool, call func(impl implementation, m, n, k int)) {
		all = append(all, routine{name, sizes, square, func(m, n, k int) func(implementation) {
			return func(impl implementation) { call(impl, m, n, k) }
		}})
	}
	add("Sdot", 1, false, func(impl implementation, m, _, _ int) { impl.Sdot(m, x, 1, y, 1) })
	add("Saxpy", 1, false, func(impl implementation, m, _, _ int) { impl.Saxpy(m, 1, x, 1, z, 1) })
	stride := func(t blas.Transpose, rows, cols int) int {
		if t == blas.Trans {
			return rows
		}
		return cols
	}
	transposes := []blas.Transpose{blas.NoTrans, blas.Trans}
	for _, t := range transposes {
		for _, u := range transposes {
			add(fmt.Sprintf("Dgemm/%c%c", t, u), 3, false, func(impl implementation, m, n, k int) {
				impl.Dgemm(t, u, m, n, k, 1, a, stride(t, m, k), b, stride(u, k, n), 0, c, n)
			})
			add(fmt.Sprintf("Sgemm/%c%c", t, u), 3, false, func(impl implementation, m, n, k int) {
				impl.Sgemm(t, u, m, n, k, 1, x, stride(t, m, k), y, stride(u, k, n), 0, z, n)
			})
		}
		add(fmt.Sprintf("Dgemv/%c", t), 2, false, func(impl implementation, m, n, _ int) { impl.Dgemv(t, m, n, 1, a, n, b, 1, 0, c[:stride(t, n, m)], 1) })
		add(fmt.Sprintf("Sgemv/%c", t), 2, false, func(impl implementation, m, n, _ int) { impl.Sgemv(t, m, n, 1, x, n, y, 1, 0, z[:stride(t, n, m)], 1) })
		add(fmt.Sprintf("Dsyrk/%c", t), 2, true, func(impl implementation, m, n, _ int) {
			impl.Dsyrk(blas.Upper, t, m, n, 1, a, stride(t, m, n), 0, c, m)
		})
		for side, order := range map[blas.Side]blas.Transpose{blas.Left: blas.Trans, blas.Right: blas.NoTrans} {
			add(fmt.Sprintf("Dtrsm/%c%c", side, t), 2, true, func(impl implementation, m, n, _ int) {
				copy(c[:m*n], b)
				impl.Dtrsm(side, blas.Upper, t, blas.Unit, m, n, 1, a, stride(order, m, n), c, n)
			})
			add(fmt.Sprintf("Dtrmm/%c%c", side, t), 2, true, func(impl implementation, m, n, _ int) {
				copy(c[:m*n], b)
				impl.Dtrmm(side, blas.Upper, t, blas.Unit, m, n, 1, a, stride(order, m, n), c, n)
			})
		}
	}
	return all
}

// matRoutines use the implementation that is installed.
func matRoutines(tb testing.TB, x []float32) (all []routine) {
	random := func(rows, cols int) *mat.Dense { return mat.NewDense(rows, cols, reference.Widen(x[:rows*cols])) }
	add := func(name string, sizes int, square bool, prepare func(m, n int) func()) {
		all = append(all, routine{"mat/" + name, sizes, square, func(m, n, _ int) func(implementation) {
			call := prepare(m, n)
			return func(implementation) { call() }
		}})
	}
	add("Mul", 1, true, func(m, _ int) func() {
		a, out := random(m, m), new(mat.Dense)
		return func() { out.Mul(a, a) }
	})
	add("MulVec", 2, false, func(m, n int) func() {
		a, v, out := random(m, n), random(n, 1).ColView(0), new(mat.VecDense)
		return func() { out.MulVec(a, v) }
	})
	add("LU", 1, true, func(m, _ int) func() {
		a, lu := random(m, m), new(mat.LU)
		return func() { lu.Factorize(a) }
	})
	add("LU.SolveTo", 2, true, func(m, n int) func() {
		lu, b, out := new(mat.LU), random(m, n), new(mat.Dense)
		lu.Factorize(random(m, m))
		return func() { testkit.Must(tb, lu.SolveTo(out, false, b)) }
	})
	add("QR", 1, true, func(m, _ int) func() {
		a, qr := random(m, m), new(mat.QR)
		return func() { qr.Factorize(a) }
	})
	add("Cholesky", 1, true, func(m, _ int) func() {
		a, cholesky := new(mat.SymDense), new(mat.Cholesky)
		a.SymOuterK(1, random(m, 2*m))
		return func() { cholesky.Factorize(a) }
	})
	return all
}

// BenchmarkSweep times each routine on many shapes, with and without heed. Give it -benchtime 1x. It reports the lowest gain
// among calls of 200 ns or more, and the most nanoseconds that a shorter one loses. It logs the shapes that lose a tenth and 20 ns.
func BenchmarkSweep(b *testing.B) {
	b.Cleanup(func() { install(stock.Implementation{}, stocklapack.Implementation{}) })
	x, sizes := normal(b, 2*mostElements), []int{1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 100, 200, 520, 1000, 20000}
	for _, r := range append(blasRoutines(x[:mostElements], x[mostElements:]), matRoutines(b, x)...) {
		b.Run(r.name, func(b *testing.B) {
			lowest, lost, slow := math.Inf(1), 0.0, ""
			along := func(axis int) []int { return sizes[:max(1, min(r.sizes-axis, 1)*len(sizes))] }
			for _, m := range along(0) {
				for _, n := range along(1) {
					for _, k := range along(2) {
						if side := max(m, n); m*n*k > mostElements || r.square && (m*n*side > 8*mostElements || side > 520) {
							continue
						}
						theirs, ours := race(1+2000/(m*n*k), r.prepare(m, n, k))
						if theirs < 200 {
							lost = max(lost, ours-theirs)
						} else {
							lowest = min(lowest, theirs/ours)
						}
						if theirs < 0.9*ours && ours-theirs > 20 {
							slow += fmt.Sprintf(" %dx%dx%d:%.2f", m, n, k, theirs/ours)
						}
					}
				}
			}
			b.ReportMetric(lowest, "lowest-gain")
			if b.ReportMetric(lost, "most-ns-lost"); slow != "" {
				b.Log(slow)
			}
		})
	}
}

func install(b blas.Float64, l lapack.Float64) {
	blas64.Use(b)
	lapack64.Use(l)
}

// race returns the fewest nanoseconds for a call without heed and with it, in turns. It takes more turns while
// heed seems behind, since noise only adds time.
func race(calls int, call func(implementation)) (theirs, ours float64) {
	took := func(impl implementation, l lapack.Float64) float64 {
		install(impl, l)
		start := time.Now()
		for range calls {
			call(impl)
		}
		return float64(time.Since(start)) / float64(calls)
	}
	theirs, ours = math.Inf(1), math.Inf(1)
	for turn := 0; turn < 3 || turn < 40 && theirs < 0.95*ours; turn++ {
		theirs, ours = min(theirs, took(stock.Implementation{}, stocklapack.Implementation{})), min(ours, took(gonum.Implementation{}, gonum.LAPACK{}))
	}
	return theirs, ours
}
