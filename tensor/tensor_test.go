package tensor_test

import (
	"math"
	"math/big"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/tensor"
)

// counting returns 0, 1, 2, …, so that a value tells where it lies.
func counting(n int) []float32 {
	data := make([]float32, n)
	for i := range data {
		data[i] = float32(i)
	}
	return data
}

func TestLayouts(t *testing.T) {
	data := counting(2 * 3 * 4 * 2)
	for name, c := range map[string]struct {
		row   []float32
		first float32
	}{
		"TokenMajor": {tensor.TokenMajor(data, 2, 3, 4, 2).Row(1, 2, 1), 24 + 1*8 + 2*2},
		"HeadMajor":  {tensor.HeadMajor(data, 2, 4, 3, 2).Row(1, 2, 1), 24 + 2*6 + 1*2},
		"SplitHeads": {tensor.RowMajor(data, 6, 8).SliceCols(2, 8).SplitHeads(3).Row(0, 1, 5), 5*8 + 2 + 2},
		"SliceRows":  {tensor.RowMajor(data, 6, 8).SliceRows(2, 5).SliceCols(3, 5).Row(1), 3*8 + 3},
	} {
		testkit.SameBits(t, name, c.row, []float32{c.first, c.first + 1})
		if cap(c.row) != 2 {
			t.Errorf("%s: appending to a row would overwrite the next", name)
		}
	}
}

func TestSlicesKeepTheirRows(t *testing.T) {
	for seed := range testkit.Rounds(200) {
		s := testkit.Seed(t, seed)
		v := testkit.View[float32](s, s.IntN(4), s.IntN(4), s.IntN(4), s.IntN(4))
		b, h, n := s.Between(0, v.Batch), s.Between(0, v.Heads), s.Between(0, v.Tokens)
		batch, heads, tokens := s.Between(0, v.Batch-b), s.Between(0, v.Heads-h), s.Between(0, v.Tokens-n)
		part := v.SliceBatch(b, b+batch).SliceHeads(h, h+heads).SliceTokens(n, n+tokens)
		testkit.Must(t, part.Err())
		if part.Batch != batch || part.Heads != heads || part.Tokens != tokens {
			t.Fatalf("seed %d: got %+v, want the shape %d, %d, %d", seed, part, batch, heads, tokens)
		}
		testkit.EachRow(part, func(row []float32, i, j, k int) { testkit.SameBits(t, "a row", row, v.Row(b+i, h+j, n+k)) })
	}
}

func TestErrorsSayWhyAndSurviveSlicing(t *testing.T) {
	v, m := tensor.HeadMajor(counting(24), 1, 2, 3, 4), tensor.RowMajor(counting(24), 4, 6)
	const root = 1 << (math.MaxInt>>62*16 + 16) // its square wraps to zero
	for phrase, err := range map[string]error{
		"negative size":          tensor.RowMajor(v.Data, -1, 2).Err(),
		"must not be negative":   tensor.Matrix[float32]{Data: v.Data, Rows: 2, Cols: 2, Stride: -2}.Err(),
		"needs 25 elements":      tensor.RowMajor(v.Data, 5, 5).SliceRows(0, 1).Err(),
		"than an int can count":  tensor.HeadMajor(v.Data, 1, root, root, 1).Err(),
		"past the largest int":   tensor.Matrix[float32]{Data: v.Data, Rows: 3, Cols: 2, Stride: math.MaxInt / 2}.Err(),
		"heads 1 to 3":           v.SliceHeads(1, 3).SliceTokens(0, 1).Err(),
		"tokens 2 to 1":          v.SliceTokens(2, 1).Err(),
		"batch rows -1 to 1":     v.SliceBatch(-1, 1).Err(),
		"columns 0 to 7":         m.SliceCols(0, 7).SplitHeads(2).Err(),
		"not split into 4 heads": m.SplitHeads(4).Err(),
		"not split into 0 heads": m.SplitHeads(0).Err(),
	} {
		testkit.Refused(t, err, phrase)
	}
}

// fits is the definition of Err, in integers that cannot overflow.
func fits(v tensor.View[float32]) bool {
	limit, count, end := big.NewInt(math.MaxInt), big.NewInt(int64(max(v.Dim, 1))), big.NewInt(int64(v.Dim))
	for _, axis := range [][2]int{{v.Batch, v.BatchStride}, {v.Heads, v.HeadStride}, {v.Tokens, v.TokenStride}} {
		if min(axis[0], axis[1], v.Dim) < 0 {
			return false
		}
		count.Mul(count, big.NewInt(int64(max(axis[0], 1))))
		end.Add(end, new(big.Int).Mul(big.NewInt(int64(max(axis[0]-1, 0))), big.NewInt(int64(axis[1]))))
	}
	if min(v.Batch, v.Heads, v.Tokens, v.Dim) > 0 {
		return count.Cmp(limit) <= 0 && end.Cmp(big.NewInt(int64(len(v.Data)))) <= 0
	}
	return count.Cmp(limit) <= 0 && end.Cmp(limit) <= 0
}

func TestAnyNumbersGiveAnAnswerAndNoPanic(t *testing.T) {
	s, data := testkit.Seed(t, 1), counting(20)
	n := func() int {
		if s.Chance(6) {
			return testkit.Pick(s, -1, math.MinInt, math.MaxInt, math.MaxInt/2+1, math.MaxInt/3, 1<<30)
		}
		return s.IntN(5)
	}
	for range testkit.Rounds(20000) {
		v := tensor.View[float32]{Data: data, Batch: n(), Heads: n(), Tokens: n(), Dim: n(), BatchStride: n(), HeadStride: n(), TokenStride: n()}
		m := tensor.Matrix[float32]{Data: data, Rows: n(), Cols: n(), Stride: n()}
		for _, v := range []tensor.View[float32]{v, m.SplitHeads(1)} {
			if err := v.Err(); (err == nil) != fits(v) {
				t.Fatalf("%+v gives the error %v", v, err)
			}
		}
		for _, part := range []tensor.View[float32]{
			v.SliceBatch(n(), n()), v.SliceHeads(n(), n()), v.SliceTokens(n(), n()),
			m.SliceRows(n(), n()).SliceCols(n(), n()).SplitHeads(n()),
		} {
			if row := part.Row(n(), n(), n()); row != nil && len(row) != part.Dim {
				t.Fatalf("%+v has a row of %d", part, len(row))
			}
		}
	}
}
