package peak

import (
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/testing/testkit"
)

// A loop that skipped part of its memory would report a peak that the machine does not have.
func TestLoopsCoverTheirMemory(t *testing.T) {
	testkit.EachISA(t, func(t *testing.T) {
		const count = 96
		ones, total := testkit.Guarded[float32](t, count*micro.PeakStreams, true), float32(0)
		for i := range ones {
			ones[i] = 1
		}
		isa.Active().PeakRead(micro.PeakArgs{Out: &total, X: &ones[0], Stride: count, Count: count})
		if want := len(ones) / isa.Active().Lanes; total != float32(want) {
			t.Errorf("read %v vectors, want %d", total, want)
		}

		for _, pass := range []func([]float32){copyByVectors, copyByRuntime, copyPastCaches} {
			data := newWorkingSet(4*2*(piece+64), 1)[0]
			copy(data, testkit.Slice[float32](testkit.Seed(t, 1), len(data)))
			pass(data)
			testkit.SameBits(t, "the copy", data[len(data)/2:], data[:len(data)/2])
		}
	})
}

func TestRatesAreNumbers(t *testing.T) {
	if testing.Short() {
		t.Skip("too much work for -short")
	}
	for _, rate := range []float64{MulAdd(3, 0), MultiplyBytes(3, 0), Read(1000, 3, 0), Copy(1<<20+4, 3, 0)} {
		if !(rate > 0) || math.IsInf(rate, 0) {
			t.Errorf("a rate is %v", rate)
		}
	}
}

func TestTime(t *testing.T) {
	if times := Time(0, 3, func() {}); len(times) != 3 || !slices.IsSorted(times) {
		t.Errorf("got %v, want three times in rising order", times)
	}
	if odd, even := (Times{1, 2, 9}).Median(), Median([]float64{9, 2, 1, 4}); odd != 2 || even != 3 {
		t.Errorf("the medians are %v and %v, want 2 and 3", odd, even)
	}
}
