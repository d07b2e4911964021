package pool_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/pool"
	"github.com/heed/heed/tensor"
)

func flat(m matrix) []float32 { return testkit.Flat(m.SplitHeads(1)) }

// untied returns an input whose tokens lie too far apart for finite differences to change a winner.
func (p problem) untied() matrix {
	x := p.input()
	for c := range p.channels {
		for token, rank := range p.Perm(p.tokens) {
			if p.mask[token] {
				x.Row(token)[c] = float32(rank)/256 - 1
			}
		}
	}
	return x
}

// A maximum is one kind of pooling: its rows, which tokens each pools, and its backward pass.
type maximum struct {
	name     string
	rows     int
	pools    func(row, token int) bool
	backward func(dx, dout, x matrix) error
}

func (p problem) maxima() []maximum {
	return []maximum{
		{fmt.Sprint("local max of ", p.window), p.tokens,
			func(row, token int) bool { return reference.InWindow(token, row, p.window) },
			func(dx, dout, x matrix) error { return pool.LocalMaxBackward(dx, dout, x, p.window, p.opts) }},
		{"segment max", p.segments,
			func(row, token int) bool { return p.ids[token] == row },
			func(dx, dout, x matrix) error { return pool.SegmentMaxBackward(dx, dout, x, p.ids, p.opts) }},
		{"segment max per token", p.tokens,
			func(row, token int) bool { return p.ids[token] == p.ids[row] },
			func(dx, dout, x matrix) error { return pool.SegmentMaxPerTokenBackward(dx, dout, x, p.ids, p.opts) }},
	}
}

// holdToSlope checks the gradient that backward writes against finite differences of loss in x.
func (p problem) holdToSlope(what string, x matrix, loss func() float64, backward func(dx matrix) error) {
	slope := testkit.SlopeOf(p.Source, x.SplitHeads(1), loss)
	testkit.EachBaseISA(p.t, func(t *testing.T) { slope.Check(t, what, p.output(p.tokens, backward)) })
}

func TestMaximaBackward(t *testing.T) {
	for seed := range testkit.Rounds(60) {
		p := randomProblem(t, seed)
		for _, m := range p.maxima() {
			x, dout := p.untied(), testkit.Matrix[float32](p.Source, m.rows, p.channels)
			p.holdToSlope(m.name, x, func() (loss float64) {
				values := reference.Sequence(x)
				for row := range m.rows {
					out := reference.MaxOver(values, p.channels, func(token int) bool { return p.mask[token] && m.pools(row, token) })
					if !math.IsInf(out[0], -1) {
						loss += testkit.Weighted(out, dout.Row(row))
					}
				}
				return loss
			}, func(dx matrix) error { return m.backward(dx, dout, x) })
		}
	}
}

func FuzzFirstOfTiedTokensWins(f *testing.F) {
	fuzz(f, func(t *testing.T, p problem) {
		x := p.input(nan, inf, minus0)
		for i, value := range x.Data {
			x.Data[i] = float32(math.Round(float64(value)))
		}
		for _, m := range p.maxima() {
			dout, want := testkit.Matrix[float32](p.Source, m.rows, p.channels), make([]float64, p.tokens*p.channels)
			for row := range m.rows {
				var pooled []int
				for token := range p.tokens {
					if p.mask[token] && m.pools(row, token) {
						pooled = append(pooled, token)
					}
				}
				for c := 0; c < p.channels && len(pooled) > 0; c++ {
					winner := pooled[0]
					for _, token := range pooled {
						if best := x.Row(winner)[c]; !math.IsNaN(float64(best)) && !(x.Row(token)[c] <= best) {
							winner = token
						}
					}
					want[winner*p.channels+c] += float64(dout.Row(row)[c])
				}
			}
			testkit.Close(t, m.name, p.output(p.tokens, func(dx matrix) error { return m.backward(dx, dout, x) }), want, 2e-5, 1e-6)
		}
	})
}

func TestGlobalAndMeanBackward(t *testing.T) {
	streamSmallOutputs(t)
	for seed := range testkit.Rounds(60) {
		p := randomProblem(t, seed)
		q, k, other, dout := p.input(), p.input(), p.input(), testkit.Slice[float32](p.Source, p.channels)
		global := func() float64 {
			return testkit.Weighted(reference.GlobalPool(reference.Sequence(q), reference.Sequence(k), p.channels, p.heads, p.mask), dout)
		}
		p.holdToSlope("dq", q, global, func(dq matrix) error { return pool.GlobalBackward(dq, other, dout, q, k, p.heads, p.opts) })
		p.holdToSlope("dk", k, global, func(dk matrix) error { return pool.GlobalBackward(other, dk, dout, q, k, p.heads, p.opts) })
		p.holdToSlope("mean", q,
			func() float64 {
				return testkit.Weighted(reference.Mean(reference.Sequence(q), p.channels, p.mask), dout)
			},
			func(dx matrix) error { return pool.MeanBackward(dx, dout, p.opts) })
	}
}

func projections(next func() matrix) pool.Projections {
	return pool.Projections{Q: next(), K: next(), Gate: next(), Segment: next(), Local: next()}
}

func listed(p *pool.Projections) []*matrix {
	return []*matrix{&p.Q, &p.K, &p.Gate, &p.Segment, &p.Local}
}

func (p problem) mixOptions() pool.MixOptions {
	opts := pool.MixOptions{Window: p.window, Mask: p.opts.Mask, Special: make([]bool, p.tokens), Threads: p.opts.Threads}
	for token := range opts.Special {
		opts.Special[token] = p.Chance(5)
	}
	return opts
}

func TestMixBackward(t *testing.T) {
	for seed := range testkit.Rounds(40) {
		p := randomProblem(t, seed)
		in, dout, opts := projections(p.untied), p.input(), p.mixOptions()
		loss := func() (loss float64) {
			mix := reference.PoNet{
				Global: reference.GlobalPool(reference.Sequence(in.Q), reference.Sequence(in.K), p.channels, p.heads, p.mask),
				Gate:   reference.Sequence(in.Gate), Segment: reference.Sequence(in.Segment), Local: reference.Sequence(in.Local),
				Segments: p.ids, Mask: p.mask, Special: opts.Special, Window: p.window,
			}
			for token, isReal := range p.mask {
				if isReal {
					loss += testkit.Weighted(mix.Mix(token), dout.Row(token))
				}
			}
			return loss
		}
		for i, x := range listed(&in) {
			p.holdToSlope(fmt.Sprint("seed ", seed, ", projection ", i), *x, loss, func(dx matrix) error {
				grads := projections(func() matrix { return p.input() })
				*listed(&grads)[i] = dx
				return pool.MixBackward(grads, dout, in, p.heads, p.ids, opts)
			})
		}
	}
}

func (p problem) mixGradients(dout matrix, in pool.Projections, opts pool.MixOptions) (all []float32) {
	grads := projections(func() matrix { return p.input() })
	testkit.Must(p.t, pool.MixBackward(grads, dout, in, p.heads, p.ids, opts))
	for _, g := range listed(&grads) {
		all = append(all, flat(*g)...)
	}
	return all
}

func TestBackwardDigests(t *testing.T) {
	testkit.Digests(t, "pool_backward", func(t *testing.T, record func(string, []float32)) {
		for seed := range 24 {
			p := randomProblem(t, seed)
			record(fmt.Sprintf("seed %d, %d × %d", seed, p.tokens, p.channels), p.mixGradients(p.input(), projections(p.untied), p.mixOptions()))
		}
	})
}

func TestThreadsChangeNoGradient(t *testing.T) {
	testkit.Procs(t, 7)
	testkit.EachBaseISA(t, func(t *testing.T) {
		p, in := wideProblem(t, 2)
		p.heads = 4
		for _, window := range []int{3, 37} {
			one := p.mixGradients(in.Q, in, pool.MixOptions{Window: window, Threads: 1})
			testkit.SameBits(t, "gradients", p.mixGradients(in.Q, in, pool.MixOptions{Window: window, Threads: 7}), one)
		}
	})
}

func TestBackwardDoesNotAllocate(t *testing.T) {
	p, in := wideProblem(t, 20)
	p.window = 9
	grads := projections(func() matrix { return p.input() })
	testkit.NoAllocs(t, func() error {
		return pool.MixBackward(grads, in.Q, in, 4, p.ids, pool.MixOptions{Window: 9, Mask: p.mask})
	})
	testkit.NoAllocs(t, func() error { return pool.GlobalBackward(grads.Q, grads.K, in.Q.Row(0), in.Q, in.K, 4, p.opts) })
	for _, m := range p.maxima() {
		testkit.NoAllocs(t, func() error { return m.backward(grads.Q, in.Q, in.Q) })
	}
}

func TestBackwardBadArguments(t *testing.T) {
	data, ids := testkit.Slice[float32](testkit.Seed(t, 1), 36), []int{0, 2}
	before, rest := slices.Clone(data), data
	next := func() matrix {
		defer func() { rest = rest[6:] }()
		return tensor.RowMajor(rest, 2, 3)
	}
	grads, x := projections(next), next()
	in, dx, row, short := projections(func() matrix { return x }), grads.Q, x.Row(0), x.SliceRows(0, 1)
	twice, missing := grads, grads
	twice.Local, missing.Gate = grads.K, matrix{}
	var none pool.Options
	for phrase, err := range map[string]error{
		"local max backward: dx overlaps dout": pool.LocalMaxBackward(dx, dx, x, 3, none),
		"dx is 2 × 3":                          pool.LocalMaxBackward(dx, short, short, 3, none),
		"window is 0":                          pool.LocalMaxBackward(dx, x, x, 0, none),
		"only 2 rows":                          pool.SegmentMaxBackward(dx, x, x, ids, none),
		"each row of dout has 2 values":        pool.SegmentMaxBackward(dx, x.SliceCols(0, 2), x, ids, none),
		"dout is 1 × 3":                        pool.SegmentMaxPerTokenBackward(dx, short, x, ids, none),
		"Mask has 0 values":                    pool.SegmentMaxPerTokenBackward(dx, x, x, ids, pool.Options{Mask: []bool{}}),
		"mean backward: dout has 2 values":     pool.MeanBackward(dx, row[:2], none),
		"dq overlaps dk":                       pool.GlobalBackward(dx, dx, row, x, x, 1, none),
		"heads is 2":                           pool.GlobalBackward(dx, grads.K, row, x, x, 2, none),
		"grads.K overlaps grads.Local":         pool.MixBackward(twice, x, in, 1, ids, pool.MixOptions{}),
		"grads.Gate is 0 × 0":                  pool.MixBackward(missing, x, in, 1, ids, pool.MixOptions{}),
		"mix backward: option Window is -3":    pool.MixBackward(grads, x, in, 1, ids, pool.MixOptions{Window: -3}),
	} {
		testkit.Refused(t, err, phrase)
	}
	testkit.SameBits(t, "the arguments", data, before)
}
