package swa_test

import (
	"math"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/swa"
	"github.com/heed/heed/tensor"
)

func FuzzMask(f *testing.F) {
	for seed := range testkit.Rounds(200) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		s := testkit.Seed(t, seed)
		queries, keys := s.IntN(40), s.IntN(70)
		if s.Chance(20) {
			queries, keys = 2, 17_000 // a row of several tasks
		}
		side := func() int { return testkit.Pick(s, 0, s.IntN(keys+1), kernels.Unlimited) }
		left, right := side(), side()
		opts := swa.MaskOptions{Causal: s.Chance(3), Window: kernels.Around(left, right), Threads: s.IntN(4)}
		if s.Chance(2) {
			opts.Offset = kernels.At(s.Between(-queries-2, keys+2))
		}
		scores := testkit.View[float32](s, s.Between(1, 2), s.Between(1, 2), queries, keys)
		want := testkit.Relaid(s, scores)
		testkit.EachRow(want, func(row []float32, _, _, query int) {
			for key := range row {
				if back := opts.Offset.Position(queries, keys) + query - key; back > left || -back > right || opts.Causal && back < 0 {
					row[key] = -testkit.Inf
				}
			}
		})
		testkit.OnlyWrites(t, scores, func() error { return swa.Mask(scores, opts) })
		testkit.SameBits(t, "scores", testkit.Flat(scores), testkit.Flat(want))
	})
}

func TestMaskAtExtremeOffsets(t *testing.T) {
	hidden := -testkit.Inf
	for _, c := range []struct {
		opts swa.MaskOptions
		want []float32
	}{
		{swa.MaskOptions{Offset: kernels.At(math.MaxInt), Causal: true}, []float32{0, 0, 0, 0}},
		{swa.MaskOptions{Offset: kernels.At(math.MinInt), Causal: true}, []float32{hidden, hidden, hidden, hidden}},
		{swa.MaskOptions{Offset: kernels.At(math.MinInt), Window: kernels.Around(5, kernels.Unlimited)}, []float32{0, 0, 0, 0}},
		{swa.MaskOptions{Offset: kernels.At(math.MaxInt), Window: kernels.Around(math.MaxInt-1, 5)}, []float32{hidden, 0, hidden, hidden}},
	} {
		scores := tensor.HeadMajor(make([]float32, 4), 1, 1, 2, 2)
		testkit.Must(t, swa.Mask(scores, c.opts))
		testkit.SameBits(t, "scores", scores.Data, c.want)
	}
}

func TestMaskArguments(t *testing.T) {
	scores := tensor.HeadMajor(make([]float32, 300*300), 1, 1, 300, 300)
	testkit.Refused(t, swa.Mask(scores, swa.MaskOptions{Window: kernels.Last(0)}), "Window")
	testkit.Refused(t, swa.Mask(scores, swa.MaskOptions{Threads: -1}), "Threads")
	testkit.Refused(t, swa.Mask(tensor.HeadMajor(scores.Data, 2, 1, 300, 300), swa.MaskOptions{}), "scores", "needs 180000")
	testkit.NoAllocs(t, func() error { return swa.Mask(scores, swa.MaskOptions{Causal: true, Threads: 4}) })
}
