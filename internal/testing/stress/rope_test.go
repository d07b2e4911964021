package stress

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/rope"
)

func FuzzRope(f *testing.F) { fuzz(f, tryRope) }

func (t *trial) scaling(pairs int) rope.Scaling {
	factor, length := t.float64(4), t.int(64)
	factors := func() []float64 { return slices.Repeat([]float64{t.float64(1.5)}, t.length(pairs)) }
	switch t.next() % 8 {
	case 1:
		return rope.Linear{Factor: factor}
	case 2:
		return rope.Dynamic{Factor: factor, OriginalLength: length}
	case 3:
		return rope.Llama3{Factor: factor, OriginalLength: length, LowFreqFactor: t.float64(1), HighFreqFactor: t.float64(4)}
	case 4:
		return rope.LongRoPE{ShortFactors: factors(), LongFactors: factors(), OriginalLength: length, Factor: factor, AttentionFactor: t.float64(0)}
	case 5:
		return rope.YaRN{
			Factor: factor, OriginalLength: length, BetaFast: t.float64(0), BetaSlow: t.float64(0), NoTruncate: t.chance(2),
			AttentionFactor: t.float64(0), MScale: t.float64(0), MScaleAllDim: t.float64(0),
		}
	}
	return nil
}

// A rotation is a table with the options of one call.
type rotation struct {
	cfg   rope.Config
	table *rope.Table
	opts  rope.Options
}

func tryRope(t *trial) {
	const tablePositions = 130
	pairs := t.between(2, 20)
	cfg := rope.Config{Dim: t.int(2*pairs + pick(t, 0, 0, 3)), RotaryDim: t.int(2 * pairs), Layout: rope.Layout(t.between(0, 1))}
	if t.chance(4) {
		cfg.Cos, cfg.Sin = matrix[float32](t, tablePositions, pairs), matrix[float32](t, tablePositions, pairs)
	} else {
		cfg.Theta, cfg.Scaling = t.float64(pick[float64](t, 0, 5e5)), t.scaling(pairs)
	}
	table, err := rope.New(cfg)
	if t.judge(func() error { return err }, func() {}); err != nil {
		return
	}
	cfg.RotaryDim = cmp.Or(cfg.RotaryDim, cfg.Dim)
	pick(t, tryApply, tryApply, trySinusoid)(t, rotation{cfg: cfg, table: table})
}

func (t *trial) positions(batch, tokens int) rope.Options {
	opts := rope.Options{Length: t.int(pick(t, 0, 0, 200)), Threads: t.threads()}
	if t.chance(3) {
		opts.Positions, opts.Start = t.ints(pick(t, tokens, batch*tokens), func(int) int { return t.next() % 100 }), t.int(0)
	} else {
		opts.Start = t.between(0, 100)
	}
	return opts
}

// expect holds out to x turned to a token's position or, if x is nil, to the position's sinusoid.
func (r rotation) expect(t *trial, out []float32, x []float64, batch, token, tokens int) {
	t.Helper()
	position, last := r.opts.Start+token, r.opts.Start+tokens-1
	if list := r.opts.Positions; list != nil {
		position, last = list[(batch*tokens+token)%len(list)], slices.Max(list)
	}
	factor, sign, interleaved := r.table.AttentionFactor(), 1, r.cfg.Layout == rope.Interleaved
	if r.opts.Inverse {
		factor, sign = 1/factor, -1
	}
	frequencies := r.table.Frequencies(cmp.Or(r.opts.Length, last+1))
	if frequencies == nil {
		t.expect(out, r.byOwnTable(x, position, float64(sign)), 2e-6)
		return
	}
	if r.cfg.Scaling == nil {
		frequencies = reference.Frequencies(r.cfg.RotaryDim, cmp.Or(r.cfg.Theta, 10_000))
	}
	angle := float64(position) * slices.Max(frequencies)
	if math.IsNaN(angle) || !(factor > 0) {
		t.Fatalf("%+v has the frequencies %v and the factor %v", r.cfg, frequencies, factor)
	}
	tolerance := (2e-6 + 1e-14*angle) * max(factor, 1)
	if slices.ContainsFunc(x, func(x float64) bool { return math.IsInf(x, 0) }) {
		tolerance = unknowable // a tiny sine may round to zero, and make NaN of it
	}
	if x == nil {
		unscaled := reference.Sinusoid(frequencies, position, interleaved)
		t.expect(out, each(len(unscaled), func(i int) float64 { return factor * unscaled[i] }), tolerance)
		return
	}
	t.expect(out, reference.Rope(x, frequencies, sign*position, factor, interleaved), tolerance)
}

func (r rotation) pair(n int) (u, w int) {
	if r.cfg.Layout == rope.Interleaved {
		return 2 * n, 2*n + 1
	}
	return n, n + r.cfg.RotaryDim/2
}

func (r rotation) byOwnTable(x []float64, position int, sign float64) []float64 {
	want, cos, sin := slices.Clone(x), row(r.cfg.Cos, position), row(r.cfg.Sin, position)
	if x == nil {
		want = make([]float64, r.cfg.RotaryDim)
	}
	for n := range cos {
		if u, w := r.pair(n); x == nil {
			want[u], want[w] = sin[n], cos[n]
		} else {
			want[u], want[w] = x[u]*cos[n]-x[w]*sign*sin[n], x[w]*cos[n]+x[u]*sign*sin[n]
		}
	}
	return want
}

func tryApply(t *trial, r rotation) {
	batch, heads, tokens := t.between(0, 2), t.between(1, 3), t.between(0, 20)
	x, out := view[float32](t, batch, heads, tokens, r.cfg.Dim), view[float32](t, batch, heads, tokens, r.cfg.Dim)
	r.opts = t.positions(batch, tokens)
	r.opts.Inverse = t.chance(3)
	t.judge(func() error { return r.table.Apply(out, x, r.opts) }, func() {
		eachRow(out, func(row []float32, b, h, i int) { r.expect(t, row, reference.Widen(x.Row(b, h, i)), b, i, x.Tokens) })
	})
}

func trySinusoid(t *trial, r rotation) {
	tokens := t.between(0, 20)
	out := matrix[float32](t, tokens, r.cfg.RotaryDim)
	r.opts = t.positions(1, tokens)
	t.judge(func() error { return r.table.Sinusoid(out, r.opts) }, func() {
		for i := range out.Rows {
			r.expect(t, out.Row(i), nil, 0, i, out.Rows)
		}
	})
}
