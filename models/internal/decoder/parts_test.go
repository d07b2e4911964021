package decoder_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/state"
)

const words = 40

func load(t *testing.T, name string) *family.Model {
	t.Helper()
	m, err := family.Load("../../testdata/families/"+name, family.Types(family.Decoder)...)
	testkit.Must(t, err)
	return m
}

func newCache(t *testing.T, m *family.Model, store state.Store) *decoder.Cache {
	t.Helper()
	cache, err := m.NewCache(store)
	testkit.Must(t, err)
	return cache
}

// next adds ids to a stream, and returns the logits after them.
func next(t *testing.T, cache *decoder.Cache, s *decoder.Stream, ids []int) []float32 {
	t.Helper()
	p := nn.Begin(nn.ForwardOptions{})
	logits := p.Result(1, words)
	s.IDs = append(s.IDs, ids...)
	cache.Next(p, logits, []*decoder.Stream{s})
	testkit.Must(t, p.End())
	return logits.Data
}

// decay is a recurrent part, whose state cannot go back but to a snapshot.
type decay struct {
	nn.Norms
	output nn.Projection
}

type snapshots struct {
	sum    [16]float32
	tokens int
	saved  map[int][16]float32
}

func (s *snapshots) Fork() state.State { return &snapshots{s.sum, s.tokens, maps.Clone(s.saved)} }

func (s *snapshots) Bytes() int64 { return int64(4 * len(s.sum) * (1 + len(s.saved))) }

func (s *snapshots) Truncate(n int) int {
	if n < s.tokens {
		s.tokens = n / 4 * 4
		s.sum = s.saved[s.tokens]
	}
	return s.tokens
}

func (d *decay) Projections() []*nn.Projection { return []*nn.Projection{&d.output} }

func (*decay) NewState(*state.Store) (state.State, error) {
	return &snapshots{saved: map[int][16]float32{}}, nil
}

func (d *decay) Forward(p *nn.Pass, to nn.Residual, x nn.Matrix, b *nn.Batch) {
	out := p.Scratch(x.Rows, x.Cols)
	for i, own := range b.States() {
		s := own.(*snapshots)
		for row := b.Bounds[i]; row < b.Bounds[i+1]; row++ {
			for c, value := range x.Row(row) {
				s.sum[c] = (s.sum[c] + value) / 2
			}
			copy(out.Row(row), s.sum[:])
			if s.tokens++; s.tokens%4 == 0 {
				s.saved[s.tokens] = s.sum
			}
		}
	}
	to.Add(p, 0, out, d.output, nn.AtAttention)
}

func TestForksAndCutsOfMixedStates(t *testing.T) {
	ids, m := modelkit.IDs(30, words), load(t, "qwen2") // whose second layer has a window
	cache := newCache(t, m, state.Store{})
	plain := next(t, cache, cache.NewStream(), ids)
	m.Blocks[0] = slices.Insert(m.Blocks[0], 1, nn.Part(&decay{output: m.Blocks[0][0].(*nn.Attention).Output}))
	for _, store := range []state.Store{{}, {Rings: true}} {
		cache := newCache(t, m, store)
		whole := cache.NewStream()
		want := next(t, cache, whole, ids)
		if slices.Equal(want, plain) {
			t.Fatal("the recurrent part changes nothing")
		}
		for _, kept := range []int{30, 29, 23, 2} {
			fork := whole.Fork()
			next(t, cache, fork, ids[:3])
			fork.Truncate(kept)
			if got := next(t, cache, fork, ids[kept:]); store.Rings {
				testkit.Close(t, "logits", got, want, 1e-5, 1e-4)
			} else {
				testkit.SameBits(t, "logits", got, want)
			}
		}
	}
}

func TestATextCutBackBelowItsShortLengthIsReadAgain(t *testing.T) {
	ids, cache := modelkit.IDs(20, words), newCache(t, load(t, "phi3"), state.Store{})
	s := cache.NewStream()
	next(t, cache, s, ids)
	s.Truncate(8)
	testkit.SameBits(t, "logits", next(t, cache, s, nil), next(t, cache, cache.NewStream(), ids[:8]))
}

// A decoder that embeds or classifies reads its texts whole, and may want only their last tokens.
func TestWholeTextsGiveWhatStreamsDo(t *testing.T) {
	ids := modelkit.IDs(20, words)
	for _, name := range []string{"mistral", "cohere"} {
		m := load(t, name)
		cache, p, b := newCache(t, m, state.Store{}), nn.Begin(nn.ForwardOptions{}), new(nn.Batch)
		b.Reset()
		b.Add(ids[:7], 0, 7)
		b.Add(ids, 0, len(ids))
		b.Wanted = []int{6, 26}
		logits := p.Result(2, words)
		m.Heads[nn.NextToken].Logits(p, logits, m.Read(p, b))
		testkit.Must(t, p.End())
		want := append(next(t, cache, cache.NewStream(), ids[:7]), next(t, cache, cache.NewStream(), ids)...)
		testkit.Close(t, name, logits.Data, want, 1e-5, 1e-4)
	}
}
