package gonum_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/blas"
	stock "gonum.org/v1/gonum/blas/gonum"

	"github.com/heed/heed/backend/gonum"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

var nan = float32(math.NaN())

// A trial draws the arguments of one call. Its slices are spans of one memory, so they can overlap.
type trial struct {
	*rand.Rand
	size   int  // of the memory
	apart  bool // no spans overlap
	finite bool // the memory has no NaN
}

type span struct{ start, length int }

func of[T any](s span, memory []T) []T {
	return memory[s.start : s.start+s.length : s.start+s.length]
}

func pick[T any](t *trial, choices ...T) T { return choices[t.IntN(len(choices))] }

// mostly returns good, but now and then one of the bad values.
func mostly[T any](t *trial, good T, bad ...T) T {
	if t.IntN(40) == 0 {
		return pick(t, bad...)
	}
	return good
}

func (t *trial) count(most int) int { return mostly(t, 1+t.IntN(most), 0, 1, -1) }
func (t *trial) factor() float32    { return pick[float32](t, 0, 1, 1, -1, 0.5, -2) }
func (t *trial) increment() int     { return mostly(t, pick(t, 1, 1, 1, -1, -1, 2, -3), 0) }

func (t *trial) transpose() blas.Transpose {
	return mostly(t, pick(t, blas.NoTrans, blas.NoTrans, blas.Trans, blas.ConjTrans), 0, 'n')
}

// span returns room for n elements, which may be too short or lie over earlier spans.
func (t *trial) span(n, spare int) span {
	s := span{t.size, max(mostly(t, n+spare, n-1, 0), 0)}
	if !t.apart && t.IntN(12) == 0 {
		s.start = pick(t, 0, t.IntN(t.size+1), max(t.size-2, 0))
	}
	t.size = max(t.size, s.start+s.length)
	return s
}

func (t *trial) matrix(transpose blas.Transpose, rows, cols int) (s span, stride int) {
	if transpose != blas.NoTrans {
		rows, cols = cols, rows
	}
	stride = mostly(t, cols+pick(t, 0, 0, 3), cols-1, 0)
	return t.span((rows-1)*stride+cols, t.IntN(3)), stride
}

func (t *trial) vector(n, increment, spare int) span {
	return t.span((n-1)*max(increment, -increment)+1, spare)
}

// A call runs one routine on a memory, and returns its result if it has one.
type call[T any] func(impl implementation, memory []T) T

type implementation interface {
	blas.Float32
	blas.Float64
}

// routines draw calls small enough that gonum makes them on one goroutine, so overlaps have one result.
var routines = map[string]func(t *trial) call[float32]{
	"Sgemm": func(t *trial) call[float32] {
		tA, tB, m, n, k, alpha, beta := t.transpose(), t.transpose(), t.count(20), t.count(90), t.count(300), t.factor(), t.factor()
		a, lda := t.matrix(tA, m, k)
		b, ldb := t.matrix(tB, k, n)
		c, ldc := t.matrix(blas.NoTrans, m, n)
		return func(impl implementation, memory []float32) float32 {
			impl.Sgemm(tA, tB, m, n, k, alpha, of(a, memory), lda, of(b, memory), ldb, beta, of(c, memory), ldc)
			return 0
		}
	},
	"Sgemv": func(t *trial) call[float32] {
		tA, m, n, alpha, beta, incX, incY := t.transpose(), t.count(280), t.count(280), t.factor(), t.factor(), t.increment(), t.increment()
		a, lda := t.matrix(blas.NoTrans, m, n)
		inputs, outputs := n, m
		if tA != blas.NoTrans {
			inputs, outputs = m, n
		}
		x, y := t.vector(inputs, incX, t.IntN(3)), t.vector(outputs, incY, 0)
		return func(impl implementation, memory []float32) float32 {
			impl.Sgemv(tA, m, n, alpha, of(a, memory), lda, of(x, memory), incX, beta, of(y, memory), incY)
			return 0
		}
	},
	"Sdot": func(t *trial) call[float32] {
		n, incX, incY := t.count(3000), t.increment(), t.increment()
		x, y := t.vector(n, incX, t.IntN(3)), t.vector(n, incY, t.IntN(3))
		return func(impl implementation, memory []float32) float32 {
			return impl.Sdot(n, of(x, memory), incX, of(y, memory), incY)
		}
	},
	"Saxpy": func(t *trial) call[float32] {
		n, alpha, incX, incY := t.count(3000), t.factor(), t.increment(), t.increment()
		x, y := t.vector(n, incX, t.IntN(3)), t.vector(n, incY, t.IntN(3))
		return func(impl implementation, memory []float32) float32 {
			impl.Saxpy(n, alpha, of(x, memory), incX, of(y, memory), incY)
			return 0
		}
	},
}

var routines64 = map[string]func(t *trial) call[float64]{
	"Dgemm": func(t *trial) call[float64] {
		tA, tB, m, n, k, alpha, beta := t.transpose(), t.transpose(), t.count(20), t.count(90), t.count(300), float64(t.factor()), float64(t.factor())
		a, lda := t.matrix(tA, m, k)
		b, ldb := t.matrix(tB, k, n)
		c, ldc := t.matrix(blas.NoTrans, m, n)
		return func(impl implementation, memory []float64) float64 {
			impl.Dgemm(tA, tB, m, n, k, alpha, of(a, memory), lda, of(b, memory), ldb, beta, of(c, memory), ldc)
			return 0
		}
	},
	"Dgemv": func(t *trial) call[float64] {
		tA, m, n, alpha, beta, incX, incY := t.transpose(), t.count(280), t.count(280), float64(t.factor()), float64(t.factor()), t.increment(), t.increment()
		a, lda := t.matrix(blas.NoTrans, m, n)
		inputs, outputs := n, m
		if tA != blas.NoTrans {
			inputs, outputs = m, n
		}
		x, y := t.vector(inputs, incX, t.IntN(3)), t.vector(outputs, incY, 0)
		return func(impl implementation, memory []float64) float64 {
			impl.Dgemv(tA, m, n, alpha, of(a, memory), lda, of(x, memory), incX, beta, of(y, memory), incY)
			return 0
		}
	},
	"Dsyrk": func(t *trial) call[float64] {
		t.apart = true
		ul, tA, n, k, alpha, beta := t.half(), t.transpose(), t.count(90), t.count(70), float64(t.factor()), float64(t.factor())
		t.finite = ul == blas.Lower && tA != blas.NoTrans && beta == 0 // a documented difference
		a, lda := t.matrix(tA, n, k)
		c, ldc := t.matrix(blas.NoTrans, n, n)
		return func(impl implementation, memory []float64) float64 {
			impl.Dsyrk(ul, tA, n, k, alpha, of(a, memory), lda, beta, of(c, memory), ldc)
			return 0
		}
	},
	"Dtrmm": func(t *trial) call[float64] { return t.triangular(implementation.Dtrmm, false) },
	"Dtrsm": func(t *trial) call[float64] { return t.triangular(implementation.Dtrsm, true) },
}

func (t *trial) half() blas.Uplo { return mostly(t, pick(t, blas.Upper, blas.Lower), blas.All) }

type triangularRoutine func(implementation, blas.Side, blas.Uplo, blas.Transpose, blas.Diag, int, int, float64, []float64, int, []float64, int)

// A solve gets a diagonal of powers of two, and a B that is a product with A, so it too rounds nothing.
func (t *trial) triangular(routine triangularRoutine, solves bool) call[float64] {
	t.apart, t.finite = true, solves
	side, diag := mostly(t, pick(t, blas.Left, blas.Right), 0), mostly(t, pick(t, blas.Unit, blas.NonUnit), 0)
	ul, tA, m, n, alpha := t.half(), t.transpose(), t.count(110), t.count(110), float64(t.factor())
	size := m
	if side == blas.Right {
		size = n
	}
	a, lda := t.matrix(blas.NoTrans, size, size)
	b, ldb := t.matrix(blas.NoTrans, m, n)
	return func(impl implementation, memory []float64) float64 {
		if solves {
			for i := 0; i < a.length; i += max(lda, 0) + 1 {
				of(a, memory)[i] = float64(int(1) << (i % 3))
			}
			func() {
				defer func() { _ = recover() }() // the routine itself must meet bad arguments
				stock.Implementation{}.Dtrmm(side, ul, tA, diag, m, n, 1, of(a, memory), lda, of(b, memory), ldb)
			}()
		}
		routine(impl, side, ul, tA, diag, m, n, alpha, of(a, memory), lda, of(b, memory), ldb)
		return 0
	}
}

// outcome returns the memory after a call, followed by the call's result, and any panic.
func outcome[T float32 | float64](run call[T], impl implementation, memory []T) (after []T, panicked string) {
	after = append(slices.Clone(memory), 0)
	defer func() { panicked = fmt.Sprint(recover()) }()
	after[len(memory)] = run(impl, after)
	return after, ""
}

func same[T float32 | float64](x, y T) bool {
	return x == y || math.IsNaN(float64(x)) && math.IsNaN(float64(y))
}

// The values are small integers, so that nothing is rounded and the two must agree exactly.
// None is zero, which gonum would skip when it meets the NaN.
func FuzzAgainstGonum(f *testing.F) {
	for seed := range uint64(800) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		agree(t, seed, routines)
		agree(t, seed, routines64)
	})
}

func agree[T float32 | float64](t *testing.T, seed uint64, routines map[string]func(t *trial) call[T]) {
	for name, draw := range routines {
		trial := &trial{Rand: rand.New(rand.NewPCG(seed, 1))}
		run := draw(trial)
		memory := make([]T, trial.size)
		for i := range memory {
			memory[i] = pick[T](trial, -3, -2, -1, 1, 2, 3)
		}
		if len(memory) > 0 && !trial.finite && trial.IntN(3) == 0 {
			memory[pick(trial, trial.IntN(len(memory)), len(memory)-1)] = T(nan)
		}
		want, wantPanic := outcome(run, stock.Implementation{}, memory)
		got, gotPanic := outcome(run, gonum.Implementation{Threads: trial.IntN(4) - 1}, memory)
		if gotPanic != wantPanic {
			t.Fatalf("%s panicked with %s, but gonum with %s", name, gotPanic, wantPanic)
		}
		for i := range want {
			if !same(got[i], want[i]) {
				t.Fatalf("after %s, element %d of %d is %v, but with gonum %v", name, i, len(want), got[i], want[i])
			}
		}
	}
}

func uniform(n int) []float32 {
	values, random := make([]float32, n), rand.New(rand.NewPCG(uint64(n), 1))
	for i := range values {
		values[i] = random.Float32() - 0.5
	}
	return values
}

// Rounding shows who did the arithmetic.
func TestRunsOnHeed(t *testing.T) {
	const m, n = 70, 60_000
	a, x, impl := uniform(m*n), uniform(n), gonum.Implementation{}
	check := func(name string, got, want []float32, err error) {
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s does not give the bits of heed's kernel (error: %v)", name, err)
		}
	}

	want, got := make([]float32, m), make([]float32, m)
	err := kernels.MatMul(tensor.RowMajor(want, m, 1), tensor.RowMajor(a, m, n), tensor.RowMajor(x, n, 1), kernels.MatMulOptions{})
	impl.Sgemm(blas.NoTrans, blas.NoTrans, m, 1, n, 1, a, n, x, 1, 0, got, 1)
	check("Sgemm", got, want, err)
	backwards := slices.Clone(x)
	slices.Reverse(backwards)
	impl.Sgemv(blas.NoTrans, m, n, 1, a, n, backwards, -1, 0, got, -1)
	slices.Reverse(got)
	check("Sgemv", got, want, err)

	for r := range m {
		want[r], err = kernels.Dot(a[r*n:][:n], x, kernels.Options{})
		got[r] = impl.Sdot(n, a[r*n:], 1, x, 1)
	}
	check("Sdot", got, want, err)

	want, got = slices.Clone(x), slices.Clone(x)
	impl.Saxpy(n, 0.3, a, 1, got, 1)
	check("Saxpy", got, want, kernels.Axpy(want, a[:n], 0.3, kernels.Options{}))
}

func TestDocumentedDifferences(t *testing.T) {
	c, zeros := []float32{0}, make([]float32, 5000)
	gonum.Implementation{}.Sgemm(blas.NoTrans, blas.NoTrans, 1, 1, 5000, 1, zeros, 5000, slices.Repeat([]float32{nan}, 5000), 1, 0, c, 1)
	if !same(c[0], nan) {
		t.Errorf("0·NaN is %v", c[0])
	}
	square := slices.Repeat([]float64{math.NaN()}, 40*40)
	gonum.Implementation{}.Dsyrk(blas.Lower, blas.Trans, 40, 50, 1, make([]float64, 50*40), 40, 0, square, 40)
	if square[40] != 0 || !math.IsNaN(square[1]) {
		t.Errorf("with a beta of 0, NaN became %v in the triangle and %v outside it", square[40], square[1])
	}
	for _, n := range []int{2, 100} {
		for _, alpha := range []float32{0, 1} {
			y, wide := slices.Repeat([]float32{7}, n+1), slices.Repeat([]float64{7}, n+1)
			gonum.Implementation{}.Sgemv(blas.Trans, n, n, alpha, uniform(n*n), n, uniform(n), 1, 0, y, 1)
			gonum.Implementation{}.Dgemv(blas.Trans, n, n, float64(alpha), make([]float64, n*n), n, make([]float64, n), 1, 0, wide, 1)
			if y[n] != 7 || wide[n] != 7 {
				t.Errorf("with an alpha of %v, the element after a vector of %d became %v and %v", alpha, n, y[n], wide[n])
			}
		}
	}
}

func TestOptionsReachHeed(t *testing.T) {
	const n = 256
	a, c := uniform(n*n), make([]float32, n*n)
	multiply := func(threads int, tA blas.Transpose) []float32 {
		gonum.Implementation{Threads: threads}.Sgemm(tA, blas.NoTrans, n, n, n, 1, a, n, a, n, 0, c, n)
		return slices.Clone(c)
	}
	// gonum would give other bits.
	testkit.SameBits(t, "with Threads of -1", multiply(-1, blas.NoTrans), multiply(0, blas.NoTrans))
	testkit.SameBits(t, "with ConjTrans", multiply(0, blas.ConjTrans), multiply(0, blas.Trans))
	testkit.OneThread(t, "MultiplyPanels", func() { multiply(1, blas.NoTrans) })
}

// heed would work on a reversed copy of x, and so miss what gonum's writes to y do to it.
func TestSgemvOverABackwardVectorIsGonums(t *testing.T) {
	const n = 200
	a, got, want := uniform(n*n), uniform(n), uniform(n)
	gonum.Implementation{}.Sgemv(blas.Trans, n, n, 0.1, a, n, got, -1, 1, got, 1)
	stock.Implementation{}.Sgemv(blas.Trans, n, n, 0.1, a, n, want, -1, 1, want, 1)
	testkit.SameBits(t, "y", got, want)
}
