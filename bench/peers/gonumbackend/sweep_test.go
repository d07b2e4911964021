package gonumbackend

import (
	"fmt"
	"math"
	"testing"
	"time"

	"gonum.org/v1/gonum/blas"
	stock "gonum.org/v1/gonum/blas/gonum"

	"github.com/heed/heed/backend/gonum"
	"github.com/heed/heed/internal/testing/reference"
)

// A routine is called with three sizes, of which it may pass over the last, on slices that are large enough.
type routine struct {
	name  string
	sizes int
	call  func(impl blas.Float64, m, n, k int, a, b, c []float64)
}

func routines() (all []routine) {
	for _, t := range []blas.Transpose{blas.NoTrans, blas.Trans} {
		either := func(plain, transposed int) int {
			if t == blas.Trans {
				return transposed
			}
			return plain
		}
		add := func(name string, sizes int, call func(blas.Float64, int, int, int, []float64, []float64, []float64)) {
			all = append(all, routine{fmt.Sprintf("%s/%c", name, t), sizes, call})
		}
		add("DgemmA", 3, func(impl blas.Float64, m, n, k int, a, b, c []float64) {
			impl.Dgemm(t, blas.NoTrans, m, n, k, 1, a, either(k, m), b, n, 0, c, n)
		})
		add("DgemmB", 3, func(impl blas.Float64, m, n, k int, a, b, c []float64) {
			impl.Dgemm(t, blas.Trans, m, n, k, 1, a, either(k, m), b, k, 0, c, n)
		})
		add("Dgemv", 2, func(impl blas.Float64, m, n, _ int, a, b, c []float64) { impl.Dgemv(t, m, n, 1, a, n, b, 1, 0, c, 1) })
		add("Dsyrk", 2, func(impl blas.Float64, m, n, _ int, a, _, c []float64) {
			impl.Dsyrk(blas.Upper, t, m, n, 1, a, either(n, m), 0, c, m)
		})
		for _, side := range []blas.Side{blas.Left, blas.Right} {
			triangular := func(f func(blas.Float64, blas.Side, blas.Uplo, blas.Transpose, blas.Diag, int, int, float64, []float64, int, []float64, int)) func(blas.Float64, int, int, int, []float64, []float64, []float64) {
				return func(impl blas.Float64, m, n, _ int, a, b, c []float64) {
					copy(c[:m*n], b)
					f(impl, side, blas.Upper, t, blas.Unit, m, n, 1, a, map[blas.Side]int{blas.Left: m, blas.Right: n}[side], c, n)
				}
			}
			add(fmt.Sprintf("Dtrsm%c", side), 2, triangular(blas.Float64.Dtrsm))
			add(fmt.Sprintf("Dtrmm%c", side), 2, triangular(blas.Float64.Dtrmm))
		}
	}
	return all
}

// BenchmarkSweep reports each routine's lowest gain over gonum among many shapes, and logs those below 0.9. Give it -benchtime 1x.
func BenchmarkSweep(b *testing.B) {
	const most = 1 << 20 // elements in a matrix, and products in a call
	x, y, out := reference.Widen(normal(b, most)), reference.Widen(normal(b, most)), make([]float64, most)
	for i := range x {
		x[i] /= 1 << 10 // so that solves stay finite
	}
	sizes := []int{1, 2, 3, 4, 8, 12, 16, 24, 32, 64, 200, 1000, 20000}
	for _, r := range routines() {
		b.Run(r.name, func(b *testing.B) {
			lowest, slow := math.Inf(1), ""
			for _, m := range sizes {
				for _, n := range sizes {
					for _, k := range sizes[:max(1, (r.sizes-2)*len(sizes))] {
						if square := r.name[:4] != "Dgem"; m*n*k > most || square && (m*n*max(m, n) > 8*most || max(m*m, n*n) > most) {
							continue
						}
						ratio := gain(1+2000/(m*n*k), func(impl blas.Float64) { r.call(impl, m, n, k, x, y, out) })
						if lowest = min(lowest, ratio); ratio < 0.9 {
							slow += fmt.Sprintf(" %dx%dx%d:%.2f", m, n, k, ratio)
						}
					}
				}
			}
			b.ReportMetric(lowest, "lowest-gain")
			b.Log(slow)
		})
	}
}

// gain returns gonum's shortest time for so many calls over heed's, in turns.
func gain(calls int, call func(blas.Float64)) float64 {
	best := [2]time.Duration{time.Hour, time.Hour}
	for range 5 {
		for i, impl := range []blas.Float64{stock.Implementation{}, gonum.Implementation{}} {
			start := time.Now()
			for range calls {
				call(impl)
			}
			best[i] = min(best[i], time.Since(start))
		}
	}
	return float64(best[0]) / float64(best[1])
}
