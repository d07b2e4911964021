package pool_test

import (
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/pool"
	"github.com/heed/heed/tensor"
)

func TestBadArguments(t *testing.T) {
	data, ids := testkit.Slice[float32](testkit.Seed(t, 1), 12), []int{0, 2}
	before := slices.Clone(data)
	x, out, row := tensor.RowMajor(data, 2, 3), tensor.RowMajor(data[6:], 2, 3), data[6:9]
	in := pool.Projections{Q: x, K: x, Gate: x, Segment: x, Local: x}
	var none pool.Options
	for phrase, err := range map[string]error{
		"local max: out overlaps x":    pool.LocalMax(x, x, 3, none),
		"out is 1 × 3":                 pool.LocalMax(out.SliceRows(0, 1), x, 3, none),
		"window is 0":                  pool.LocalMax(out, x, 0, none),
		"more elements than an int":    pool.LocalMax(out, tensor.RowMajor(data, math.MaxInt/2, 3), 3, none),
		"Threads is -1":                pool.LocalMax(out, x, 3, pool.Options{Threads: -1}),
		"out has only 2 rows":          pool.SegmentMax(out, x, ids, none),
		"each row of out has 2 values": pool.SegmentMax(out.SliceCols(0, 2), x, ids, none),
		"segments[1] is -1":            pool.SegmentMaxPerToken(out, x, []int{0, -1}, none),
		"segments has 1 values":        pool.SegmentMaxPerToken(out, x, ids[:1], none),
		"out overlaps x in part":       pool.SegmentMaxPerToken(tensor.RowMajor(data[1:], 2, 3), x, ids, none),
		"mean: out has 2 values":       pool.Mean(row[:2], x, none),
		"Mask has 0 values":            pool.Mean(row, x, pool.Options{Mask: []bool{}}),
		"heads is 2":                   pool.Global(row, x, x, 2, none),
		"k is 1 × 3":                   pool.Global(row, x, x.SliceRows(0, 1), 1, none),
		"mix: out overlaps Gate":       pool.Mix(x, in, 1, ids, pool.MixOptions{}),
		"Gate is 0 × 0":                pool.Mix(out, pool.Projections{Q: x, K: x}, 1, ids, pool.MixOptions{}),
		"mix: heads is 0":              pool.Mix(out, in, 0, ids, pool.MixOptions{}),
		"Window is -3":                 pool.Mix(out, in, 1, ids, pool.MixOptions{Window: -3}),
		"Special has 1 values":         pool.Mix(out, in, 1, ids, pool.MixOptions{Special: []bool{true}}),
		"count is 0":                   pool.SplitEvenly(ids, 0),
		"each of the 3 tokens":         pool.SplitAtSpecial(ids, make([]bool, 3)),
	} {
		testkit.Refused(t, err, phrase)
	}
	testkit.SameBits(t, "data", data, before)
}

func TestHugeEmptyShapes(t *testing.T) {
	var none pool.Options
	for _, x := range []matrix{{Rows: math.MaxInt}, {Cols: math.MaxInt}} {
		testkit.Must(t, pool.LocalMax(x, x, 3, none))
		testkit.Must(t, pool.SegmentMax(x, x.SliceRows(0, 0), nil, none))
	}
	x := matrix{Rows: math.MaxInt}
	testkit.Must(t, pool.Mean(nil, x, none))
	testkit.Must(t, pool.Global(nil, x, x, 1, none))
}
