package rope_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/rope"
	"github.com/heed/heed/tensor"
)

func newTable(t testing.TB, cfg rope.Config) *rope.Table {
	t.Helper()
	table, err := rope.New(cfg)
	testkit.Must(t, err)
	return table
}

// A problem is a table and a call on it.
type problem struct {
	cfg  rope.Config
	x    tensor.View[float32]
	opts rope.Options
}

func randomScaling(s testkit.Source, pairs int) rope.Scaling {
	factors := func() (factors []float64) {
		for range pairs {
			factors = append(factors, float64(s.Between(1, 400))/10)
		}
		return factors
	}
	factor, length := testkit.Pick(s, 1, 2.5, 32), testkit.Pick(s, 16, 4096)
	return testkit.Pick[rope.Scaling](s, nil, nil,
		rope.Linear{Factor: factor},
		rope.Dynamic{Factor: factor, OriginalLength: length},
		rope.Llama3{Factor: factor, OriginalLength: length, LowFreqFactor: 1, HighFreqFactor: 4},
		rope.YaRN{Factor: factor, OriginalLength: length, NoTruncate: s.Chance(2)},
		rope.LongRoPE{Factor: factor, OriginalLength: length, ShortFactors: factors(), LongFactors: factors()})
}

func randomProblem(s testkit.Source) problem {
	pairs := testkit.Pick(s, s.Between(1, 9), s.Between(1, 70), 32)
	batch, heads, tokens := s.Between(1, 2), s.Between(0, 4), s.Between(0, 9)
	switch s.IntN(15) {
	case 0:
		batch, heads, tokens = 1, 1, s.Between(100, 300)
	case 1:
		batch, heads, tokens, pairs = 1, s.Between(3, 5), 2, s.Between(2000, 5000)
	}
	p := problem{cfg: rope.Config{
		Dim: 2*pairs + testkit.Pick(s, 0, 0, 1, 37), RotaryDim: 2 * pairs, Layout: testkit.Pick(s, rope.Half, rope.Interleaved),
		Theta: testkit.Pick(s, 0, 50, 8e6), Scaling: randomScaling(s, pairs),
	}}
	p.x = testkit.View[float32](s, batch, heads, tokens, p.cfg.Dim)
	if heads*tokens > 0 && s.Chance(3) {
		p.x.Row(0, s.IntN(heads), s.IntN(tokens))[s.IntN(p.cfg.Dim)] = testkit.Pick(s, testkit.NaN, 0)
	}
	p.opts = rope.Options{Inverse: s.Chance(3), Length: testkit.Pick(s, 0, 0, 10, 5000), Threads: s.Between(0, 3)}
	limit := testkit.Pick(s, 10, 70_000, 20_000_000)
	if s.Chance(2) {
		p.opts.Start = s.IntN(limit)
		return p
	}
	for range testkit.Pick(s, 1, batch) * tokens {
		p.opts.Positions = append(p.opts.Positions, s.IntN(limit))
	}
	return p
}

func (p problem) position(batch, token int) int {
	if p.opts.Positions == nil {
		return p.opts.Start + token
	}
	return p.opts.Positions[(batch*p.x.Tokens+token)%len(p.opts.Positions)]
}

func (p problem) length() int {
	if p.opts.Positions == nil {
		return cmp.Or(p.opts.Length, p.opts.Start+p.x.Tokens)
	}
	return cmp.Or(p.opts.Length, slices.Max(p.opts.Positions)+1)
}

// apply rotates x into a new layout, in place for some seeds.
func apply(t testing.TB, s testkit.Source, table *rope.Table, x tensor.View[float32], opts rope.Options) tensor.View[float32] {
	out := testkit.View[float32](s, x.Batch, x.Heads, x.Tokens, x.Dim)
	if s.Chance(2) {
		out = testkit.Relaid(s, x)
		x = out
	}
	testkit.OnlyWrites(t, out, func() error { return table.Apply(out, x, opts) })
	return out
}

func FuzzApply(f *testing.F) {
	for seed := range testkit.Rounds(300) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.EachBaseISA(t, func(t *testing.T) {
			s := testkit.Seed(t, seed)
			p := randomProblem(s)
			table := newTable(t, p.cfg)
			frequencies, factor, direction := table.Frequencies(p.length()), table.AttentionFactor(), 1
			if p.opts.Inverse {
				factor, direction = 1/factor, -1
			}
			testkit.EachRow(apply(t, s, table, p.x, p.opts), func(row []float32, b, h, token int) {
				x := reference.Widen(p.x.Row(b, h, token))
				want := reference.Rope(x, frequencies, direction*p.position(b, token), factor, p.cfg.Layout == rope.Interleaved)
				testkit.Close(t, fmt.Sprint("row ", b, h, token), row, want, 2e-6, 0)
			})
		})
	})
}

func FuzzSinusoid(f *testing.F) {
	for seed := range testkit.Rounds(100) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.EachBaseISA(t, func(t *testing.T) {
			s := testkit.Seed(t, seed)
			p := randomProblem(s)
			p.cfg.Scaling, p.opts.Inverse = nil, false
			if p.opts.Positions != nil {
				p.opts.Positions = p.opts.Positions[:p.x.Tokens]
			}
			out := testkit.Matrix[float32](s, p.x.Tokens, p.cfg.RotaryDim)
			testkit.OnlyWrites(t, out.SplitHeads(1), func() error { return newTable(t, p.cfg).Sinusoid(out, p.opts) })
			frequencies := reference.Frequencies(out.Cols, cmp.Or(p.cfg.Theta, 10_000))
			for r := range out.Rows {
				want := reference.Sinusoid(frequencies, p.position(0, r), p.cfg.Layout == rope.Interleaved)
				testkit.Close(t, fmt.Sprint("row ", r), out.Row(r), want, 2e-7, 0)
			}
		})
	})
}

// TestAccuracy logs the figures in docs/positions.md.
func TestAccuracy(t *testing.T) {
	const dim = 128
	table, frequencies := newTable(t, rope.Config{Dim: dim}), reference.Frequencies(dim, 10_000)
	testkit.EachBaseISA(t, func(t *testing.T) {
		s := testkit.Seed(t, 1)
		for _, c := range []struct {
			last  int
			bound float64
		}{{1 << 24, 1.5e-7}, {rope.MaxPosition, 1e-6}} {
			positions := []int{0, c.last}
			for range testkit.Rounds(200) * testkit.Rounds(100) {
				positions = append(positions, s.IntN(c.last))
			}
			out, worst := tensor.RowMajor(make([]float32, len(positions)*dim), len(positions), dim), 0.0
			testkit.Must(t, table.Sinusoid(out, rope.Options{Positions: positions}))
			for r, position := range positions {
				for i, want := range reference.Sinusoid(frequencies, position, false) {
					worst = max(worst, math.Abs(float64(out.Row(r)[i])-want))
				}
			}
			if t.Logf("up to position %d the worst error is %.2g", c.last, worst); !(worst <= c.bound) {
				t.Errorf("want at most %g", c.bound)
			}
		}
	})
}

func TestFrequenciesFollowTheirFormulas(t *testing.T) {
	const dim, theta = 96, 5e5
	for _, c := range []struct {
		scaling        rope.Scaling
		length         int
		theta, divisor float64
	}{
		{nil, 1, theta, 1},
		{rope.Linear{Factor: 3}, 1, theta, 3},
		{rope.Dynamic{Factor: 4, OriginalLength: 100}, 100, theta, 1},
		{rope.Dynamic{Factor: 4, OriginalLength: 100}, 250, theta * math.Pow(7, dim/(dim-2.0)), 1},
	} {
		got := newTable(t, rope.Config{Dim: dim, Theta: theta, Scaling: c.scaling}).Frequencies(c.length)
		for n, want := range reference.Frequencies(dim, c.theta) {
			if want /= c.divisor; !(math.Abs(got[n]-want) <= 1e-14*want) {
				t.Errorf("%#v at length %d: frequency %d is %v, want %v", c.scaling, c.length, n, got[n], want)
			}
		}
	}
}

func TestKnownValues(t *testing.T) {
	far, farWant := make([]float32, 128), make([]float32, 128)
	far[2], farWant[2], farWant[3] = 1, -0.999866, -0.016361
	testkit.EachBaseISA(t, func(t *testing.T) {
		for name, c := range map[string]struct {
			cfg      rope.Config
			position int
			x, want  []float32
		}{
			"far position": {rope.Config{Dim: 128, Layout: rope.Interleaved}, 1_000_000, far, farWant},
			"partial rotation": {
				rope.Config{Dim: 8, RotaryDim: 4}, 1,
				[]float32{1, 1, 0, 0, 5, 6, 7, 8}, []float32{0.540302, 0.999950, 0.841471, 0.0099998, 5, 6, 7, 8},
			},
			"halves of width 6":     {rope.Config{Dim: 6}, 0, []float32{1, 2, 3, 4, 5, 6}, []float32{1, 2, 3, 4, 5, 6}},
			"neighbours of width 6": {rope.Config{Dim: 6, Layout: rope.Interleaved}, 0, []float32{1, 2, 3, 4, 5, 6}, []float32{1, 2, 3, 4, 5, 6}},
		} {
			x := tensor.HeadMajor(testkit.Guarded[float32](t, len(c.x), true), 1, 1, 1, len(c.x))
			copy(x.Data, c.x)
			testkit.Must(t, newTable(t, c.cfg).Apply(x, x, rope.Options{Start: c.position}))
			testkit.Close(t, name, x.Data, c.want, 1e-6, 0)
		}
	})
}

func TestSuppliedValuesGiveTheSameBits(t *testing.T) {
	const positions, pairs = 50, 11
	testkit.EachBaseISA(t, func(t *testing.T) {
		s := testkit.Seed(t, 2)
		values := testkit.Matrix[float32](s, positions, 2*pairs)
		testkit.Must(t, newTable(t, rope.Config{Dim: 2 * pairs}).Sinusoid(values, rope.Options{}))
		x := testkit.View[float32](s, 2, 3, 2, 2*pairs+3)
		for _, layout := range []rope.Layout{rope.Half, rope.Interleaved} {
			cfg := rope.Config{Dim: x.Dim, RotaryDim: 2 * pairs, Layout: layout}
			computed := newTable(t, cfg)
			cfg.Sin, cfg.Cos = values.SliceCols(0, pairs), values.SliceCols(pairs, 2*pairs)
			for _, opts := range []rope.Options{{Start: positions - 2}, {Positions: []int{49, 0, 7, 7}, Inverse: true}} {
				got, want := apply(t, s, newTable(t, cfg), x, opts), apply(t, s, computed, x, opts)
				testkit.SameBits(t, "out", testkit.Flat(got), testkit.Flat(want))
			}
		}
	})
}

// Tokens rotated one by one, concurrently and with a pinned length, match one call on many threads.
func TestTokensDoNotAffectEachOther(t *testing.T) {
	testkit.Procs(t, 7)
	table := newTable(t, rope.Config{Dim: 72, Scaling: rope.Dynamic{Factor: 4, OriginalLength: 64}})
	testkit.EachBaseISA(t, func(t *testing.T) {
		s := testkit.Seed(t, 3)
		x := testkit.View[float32](s, 1, 70, 64, 72)
		all := apply(t, s, table, x, rope.Options{Start: 230, Threads: 7})
		errs := make([]error, x.Tokens)
		var group sync.WaitGroup
		for token := range x.Tokens {
			group.Add(1)
			go func() {
				defer group.Done()
				one := x.SliceTokens(token, token+1)
				errs[token] = table.Apply(one, one, rope.Options{Start: 230 + token, Length: 230 + x.Tokens, Threads: 1})
			}()
		}
		group.Wait()
		testkit.Must(t, cmp.Or(errs...))
		testkit.SameBits(t, "out", testkit.Flat(x), testkit.Flat(all))
	})
}

func TestDigests(t *testing.T) {
	testkit.Digests(t, "rope", func(t *testing.T, record func(string, []float32)) {
		for seed := range 40 {
			s := testkit.Seed(t, seed)
			p := randomProblem(s)
			table := newTable(t, p.cfg)
			output := testkit.Flat(apply(t, s, table, p.x, p.opts))
			for _, f := range append(table.Frequencies(p.length()), table.AttentionFactor()) {
				output = append(output, float32(math.Float64bits(f)&0xFFFF)) // where platforms would differ
			}
			record(fmt.Sprintf("seed %d, %d of %d, %T", seed, p.cfg.RotaryDim, p.cfg.Dim, p.cfg.Scaling), output)
		}
	})
}

func TestNoAllocations(t *testing.T) {
	x := testkit.View[float32](testkit.Seed(t, 4), 1, 16, 128, 64)
	for _, scaling := range []rope.Scaling{nil, rope.Dynamic{Factor: 2, OriginalLength: 64}} {
		table, start := newTable(t, rope.Config{Dim: 64, Layout: rope.Interleaved, Scaling: scaling}), 0
		for _, threads := range []int{1, 4} {
			testkit.NoAllocs(t, func() error {
				start += 100_003
				return table.Apply(x, x, rope.Options{Start: start, Threads: threads})
			})
		}
		testkit.NoAllocs(t, func() error { return table.Sinusoid(tensor.RowMajor(x.Data, 100, 64), rope.Options{}) })
	}
}

func TestLlama3WithNoRoomToBlend(t *testing.T) {
	want := []float64{1, 0.03952847, 0.0125, 0.003952847} // from transformers
	for _, high := range []float64{4, 1} {
		got := newTable(t, rope.Config{Dim: 8, Theta: 100, Scaling: rope.Llama3{Factor: 8, OriginalLength: 64, LowFreqFactor: 4, HighFreqFactor: high}}).Frequencies(0)
		if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a/b-1) < 1e-6 }) {
			t.Errorf("with a HighFreqFactor of %v, the frequencies are %v, want %v", high, got, want)
		}
	}
}
