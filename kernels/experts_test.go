package kernels_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func TestRoute(t *testing.T) {
	testkit.Procs(t, 4)
	testkit.EachBaseISA(t, func(t *testing.T) {
		for seed := range testkit.Rounds(40) {
			s := testkit.Seed(t, seed)
			rows, experts := s.IntN(30), testkit.Pick(s, 1, 8, 130, 300)
			logits, weights := testkit.Matrix[float32](s, rows, experts), testkit.Matrix[float32](s, rows, s.Between(1, min(experts, 9)))
			chosen, opts := testkit.Guarded[int](t, rows*weights.Cols, true), kernels.RouteOptions{AmongAll: s.Chance(2)}
			for r := range rows {
				logits.Row(r)[s.IntN(experts)] = slices.Max(logits.Row(r)) // a tie
			}
			testkit.OnlyWrites(t, weights.SplitHeads(1), func() error { return kernels.Route(chosen, weights, logits, opts) })
			for r, row := range rowsOf(logits) {
				order := make([]int, experts)
				for i := range order {
					order[i] = i
				}
				slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(row[b], row[a]) })
				best := slices.Sorted(slices.Values(order[:weights.Cols]))
				if got := chosen[r*weights.Cols:][:weights.Cols]; !slices.Equal(got, best) {
					t.Fatalf("row %d gets %v, want %v", r, got, best)
				}
				all, want, total := reference.Softmax(row, 1), []float64(nil), 0.0
				for _, expert := range best {
					want, total = append(want, all[expert]), total+all[expert]
				}
				for i := 0; i < len(want) && !opts.AmongAll; i++ {
					want[i] /= total
				}
				testkit.Close(t, "weights", weights.Row(r), want, 1e-6, 0)
			}
		}
	})
}

// A mixture is random experts with random choices.
type mixture struct {
	list       []kernels.Expert
	gate       kernels.Gate
	experts    *kernels.Experts
	x, weights tensor.Matrix[float32]
	chosen     []int
}

func randomMixture(t *testing.T, s testkit.Source, rows int, formats ...kernels.Format) (m mixture) {
	width, hidden, perRow := 32*s.Between(1, 3), testkit.Pick(s, 32, 96), s.Between(1, 3)
	if len(formats) == 1 {
		width, hidden = width-s.IntN(2)*7, hidden-s.IntN(2)*9
	}
	weights := func(rows, cols int) *kernels.Weights {
		if format := testkit.Pick(s, formats...); format != 0 {
			w, _ := randomWeights(t, s, format, rows, cols)
			return w
		}
		return packed(t, testkit.Matrix[float32](s, rows, cols))
	}
	for range s.Between(1, 6) {
		m.list = append(m.list, kernels.Expert{
			Up: weights(2*hidden, width), Down: weights(width, hidden), UpBias: testkit.Slice[float32](s, 2*hidden), DownBias: testkit.Slice[float32](s, width),
		})
	}
	m.gate = testkit.Pick(s, kernels.Gate{Activation: kernels.SiLU}, kernels.Gate{Limit: 7})
	m.x, m.weights, m.chosen = testkit.Matrix[float32](s, rows, width), testkit.Matrix[float32](s, rows, perRow), s.Indices(rows*perRow, len(m.list))
	var err error
	m.experts, err = kernels.NewExperts(m.list, m.gate)
	testkit.Must(t, err)
	return m
}

func (m mixture) run(t *testing.T, s testkit.Source, first, end int, opts kernels.MixOptions) tensor.Matrix[float32] {
	out, chosen := testkit.Matrix[float32](s, end-first, m.x.Cols), m.chosen[first*m.weights.Cols:end*m.weights.Cols]
	testkit.OnlyWrites(t, out.SplitHeads(1), func() error {
		return kernels.MixExperts(out, m.x.SliceRows(first, end), m.experts, chosen, m.weights.SliceRows(first, end), opts)
	})
	return out
}

func TestMixExpertsMatchesTheReference(t *testing.T) {
	testkit.Procs(t, 4)
	testkit.EachBaseISA(t, func(t *testing.T) {
		for seed := range testkit.Rounds(30) {
			s := testkit.Seed(t, seed)
			m := randomMixture(t, s, s.IntN(12), 0)
			residual := testkit.Matrix[float32](s, m.x.Rows, m.x.Cols)
			got := m.run(t, s, 0, m.x.Rows, kernels.MixOptions{Residual: residual})
			for r, want := range rowsOf(residual) {
				for i, weight := range m.weights.Row(r) {
					e := m.list[m.chosen[r*m.weights.Cols+i]]
					both := reference.Affine(reference.Widen(m.x.Row(r)), reference.Widen(readBack(t, e.Up)), reference.Widen(e.UpBias))
					hidden := reference.Gate(both, "SiLU", float64(m.gate.Limit))
					for c, y := range reference.Affine(hidden, reference.Widen(readBack(t, e.Down)), reference.Widen(e.DownBias)) {
						want[c] += float64(weight) * y
					}
				}
				testkit.Close(t, fmt.Sprint("row ", r), got.Row(r), want, 2e-6*max(slices.Max(want), -slices.Min(want)), 0)
			}
		}
	})
}

// The longest case has more choices than one band, and more rows for an expert than one task.
func TestQuantizedExpertsGiveARowTheSameBitsInAnyBatch(t *testing.T) {
	testkit.Procs(t, 16)
	testkit.Digests(t, "experts", func(t *testing.T, record func(string, []float32)) {
		for seed, rows := range []int{1, 5, 40, 300, 8200} {
			if s := testkit.Seed(t, seed); rows < 1000 {
				record(fmt.Sprint(rows, " rows"), randomMixture(t, s, rows, 0, kernels.Q4_0, kernels.MXFP4, kernels.BF16).agreesAlone(t, s))
			} else if !testing.Short() {
				randomMixture(t, s, rows, kernels.INT8).agreesAlone(t, s)
			}
		}
	})
}

func (m mixture) agreesAlone(t *testing.T, s testkit.Source) []float32 {
	together := m.run(t, s, 0, m.x.Rows, kernels.MixOptions{})
	for _, r := range append(s.Indices(5, m.x.Rows), m.x.Rows-1) {
		testkit.SameBits(t, fmt.Sprint("row ", r), m.run(t, s, r, r+1, kernels.MixOptions{Threads: 1}).Row(0), together.Row(r))
	}
	return elementsOf(together)
}

func TestExpertsRefuseAndAllocateNothing(t *testing.T) {
	s := testkit.Seed(t, 1)
	m := randomMixture(t, s, 40, kernels.Q4_0, 0)
	join := func(gate kernels.Gate, list ...kernels.Expert) error {
		_, err := kernels.NewExperts(list, gate)
		return err
	}
	good := m.list[0]
	testkit.Refused(t, join(m.gate), "empty")
	testkit.Refused(t, join(kernels.Gate{Limit: -1}, good), "Limit is -1")
	testkit.Refused(t, join(m.gate, good, kernels.Expert{Up: good.Up}), "expert 1", "Down is nil")
	testkit.Refused(t, join(m.gate, good, kernels.Expert{Up: good.Down, Down: good.Down}), "expert 1", "Up is")
	testkit.Refused(t, join(m.gate, kernels.Expert{Up: good.Up, Down: good.Down, DownBias: []float32{1}}), "DownBias has 1 values")

	out, none, logits := testkit.Matrix[float32](s, 40, m.x.Cols), kernels.MixOptions{}, testkit.Matrix[float32](s, 40, 3)
	testkit.NoAllocs(t, func() error { return kernels.MixExperts(out, m.x, m.experts, m.chosen, m.weights, none) })
	testkit.Refused(t, kernels.MixExperts(out, m.x, nil, m.chosen, m.weights, none), "NewExperts")
	testkit.Refused(t, kernels.MixExperts(m.x, m.x, m.experts, m.chosen, m.weights, none), "out", "x")
	testkit.Refused(t, kernels.MixExperts(out, m.x, m.experts, m.chosen[1:], m.weights, none), "chosen has")
	m.chosen[3] = len(m.list)
	testkit.Refused(t, kernels.MixExperts(out, m.x, m.experts, m.chosen, m.weights, none), "chosen[3]")
	testkit.NoAllocs(t, func() error { return kernels.Route(m.chosen, m.weights, logits, kernels.RouteOptions{}) })
	testkit.Refused(t, kernels.Route(m.chosen, m.weights, logits.SliceCols(0, 0), kernels.RouteOptions{}), "the 0 of logits")
}
