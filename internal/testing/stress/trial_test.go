package stress

import (
	"math"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/tensor"
)

// A trial draws the arguments of a call from a tape, and judges the outcome.
type trial struct {
	*testing.T
	tape
	memories []memory
}

// fuzz runs one of the given kinds of trial for each tape, on every instruction set.
func fuzz(f *testing.F, kinds ...func(*trial)) {
	s := testkit.Seed(f, 1)
	wide := newArena[float32](s, f)
	for i, x := range wide.pristine {
		// Bochs rounds ties to Float16 wrongly. Package kernels tests them all on hardware.
		wide.pristine[i] = math.Float32frombits(math.Float32bits(x) | 1)
	}
	memories := []memory{wide, newArena[tensor.Float16](s, f), newArena[tensor.BFloat16](s, f), newArena[bool](s, f)}
	for seed := range testkit.Rounds(200) {
		f.Add(seedTape(f, seed))
	}
	f.Fuzz(func(t *testing.T, bytes []byte) {
		testkit.EachISA(t, func(t *testing.T) {
			trial := &trial{t, tape{bytes: bytes}, memories}
			trial.reset()
			pick(trial, kinds...)(trial)
		})
	})
}

func (t *trial) reset() {
	for _, m := range t.memories {
		m.reset()
	}
}

// judge makes a call. If that succeeds, verify sees the memory as it was before, and must [trial.expect]
// each of the outputs. Nothing else may have been written.
func (t *trial) judge(call func() error, verify func()) {
	t.Helper()
	for _, m := range t.memories {
		m.snapshot()
	}
	err := call()
	for _, m := range t.memories {
		m.rewind()
	}
	if err == nil {
		verify()
	} else if !t.wild {
		t.Fatalf("a correct call was refused: %v", err)
	}
	for _, m := range t.memories {
		if m.written() {
			t.Fatalf("the call wrote where it must not, and returned the error %v", err)
		}
	}
}

// unknowable is the tolerance of a result that float32 arithmetic cannot determine.
var unknowable = math.Inf(1)

// expect holds a part of the output to the reference, within tolerance·(1 + |want|).
func (t *trial) expect(out []float32, want []float64, tolerance float64) {
	t.Helper()
	if got := arenaOf[float32](t).take(out); tolerance != unknowable {
		testkit.Close(t, "out", got, want, tolerance, tolerance)
	}
}

// expectRows calls expect for each row of a matrix that is not empty.
func (t *trial) expectRows(out tensor.Matrix[float32], tolerance float64, want func(r int) []float64) {
	t.Helper()
	for r := 0; r < out.Rows && out.Cols > 0; r++ {
		t.expect(out.Row(r), want(r), tolerance)
	}
}

// eachRow visits the rows of a view that is not empty.
func eachRow(v tensor.View[float32], visit func(row []float32, batch, head, token int)) {
	if product(v.Batch, v.Heads, v.Tokens, v.Dim) > 0 {
		testkit.EachRow(v, visit)
	}
}

func row[T tensor.Float](m tensor.Matrix[T], r int) []float64 { return reference.Widen(m.Row(r)) }

// each returns f(0) to f(n−1).
func each(n int, f func(i int) float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

// product multiplies sizes without overflow.
func product(sizes ...int) float64 {
	total := 1.0
	for _, n := range sizes {
		total *= float64(n)
	}
	return total
}

// affordable is the most work or memory that a trial asks for. With zero strides, a correct call
// can ask for any amount.
const affordable = 1 << 21
