package rope_test

import (
	"fmt"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/rope"
)

func TestApplyBackward(t *testing.T) {
	for seed := range testkit.Rounds(60) {
		s := testkit.Seed(t, seed)
		p := randomProblem(s)
		table, x := newTable(t, p.cfg), testkit.View[float32](s, p.x.Batch, p.x.Heads, p.x.Tokens, p.x.Dim)
		dout := testkit.View[float32](s, x.Batch, x.Heads, x.Tokens, x.Dim)
		frequencies, factor, sign := table.Frequencies(p.length()), table.AttentionFactor(), 1
		if p.opts.Inverse {
			factor, sign = 1/factor, -1
		}
		slope := testkit.SlopeOf(s, x, func() (loss float64) {
			testkit.EachRow(x, func(row []float32, b, h, i int) {
				out := reference.Rope(reference.Widen(row), frequencies, sign*p.position(b, i), factor, p.cfg.Layout == rope.Interleaved)
				loss += testkit.Weighted(out, dout.Row(b, h, i))
			})
			return loss
		})
		testkit.EachBaseISA(t, func(t *testing.T) {
			dx := testkit.Relaid(s, dout)
			testkit.OnlyWrites(t, dx, func() error { return table.ApplyBackward(dx, testkit.Pick(s, dx, dout), p.opts) })
			slope.Check(t, fmt.Sprint("seed ", seed), testkit.Flat(dx))
		})
		testkit.Refused(t, table.ApplyBackward(x.SliceBatch(0, 0), dout, p.opts), "rope backward: dx has shape", "dout")
	}
}
