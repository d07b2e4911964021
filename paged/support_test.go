package paged_test

import (
	"math"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/paged"
	"github.com/heed/heed/tensor"
)

type view = tensor.View[float32]

var storages = []paged.Storage{paged.Float32, paged.Float16, paged.BFloat16, paged.Int8}

func newPool(t testing.TB, c paged.Config) *paged.Pool {
	t.Helper()
	pool, err := paged.NewPool(c)
	testkit.Must(t, err)
	return pool
}

// A layer is the shape and the options of some attention.
type layer struct {
	paged.Config
	heads int
	opts  paged.Options
}

func randomLayer(r testkit.Source) layer {
	l := layer{Config: paged.Config{
		KVHeads: r.Between(1, 2), Storage: testkit.Pick(r, storages...),
		Dim: testkit.Pick(r, 1, 7, 16, 40, 64, 72), ValueDim: testkit.Pick(r, 1, 5, 16, 40, 64, 100),
	}}
	l.heads = l.KVHeads * testkit.Pick(r, 1, 1, 2, 3, 4, 7)
	if r.Chance(3) {
		l.opts.Scale = 0.9
	}
	if r.Chance(3) {
		l.opts.Softcap = 2
	}
	if r.Chance(3) {
		l.opts.Sinks = testkit.Slice[float32](r, l.heads)
	}
	if r.Chance(3) {
		for range l.heads {
			l.opts.ALiBi = append(l.opts.ALiBi, float32(r.IntN(100))/1000)
		}
	}
	return l
}

// A text has a row for each token: its queries, keys and values, as a fused projection leaves them.
type text [][]float32

func (l *layer) width() int { return (l.heads+l.KVHeads)*l.Dim + l.KVHeads*l.ValueDim }

func (l *layer) text(r testkit.Source, tokens int) text {
	rows := make(text, tokens)
	for i := range rows {
		rows[i] = make([]float32, l.width())
		for j := range rows[i] {
			rows[i][j] = r.Normal()
		}
	}
	return rows
}

// views packs texts, one after another.
func (l *layer) views(texts ...text) (out, q, k, v view, bounds []int) {
	var data []float32
	bounds = []int{0}
	for _, rows := range texts {
		for _, row := range rows {
			data = append(data, row...)
		}
		bounds = append(bounds, len(data)/l.width())
	}
	tokens, keys, values := bounds[len(texts)], l.heads*l.Dim, (l.heads+l.KVHeads)*l.Dim
	fused := tensor.RowMajor(data, tokens, l.width())
	out = tensor.TokenMajor(make([]float32, tokens*l.heads*l.ValueDim), 1, tokens, l.heads, l.ValueDim)
	return out, fused.SliceCols(0, keys).SplitHeads(l.heads), fused.SliceCols(keys, values).SplitHeads(l.KVHeads),
		fused.SliceCols(values, l.width()).SplitHeads(l.KVHeads), bounds
}

// attend gives each sequence its text. For each token in turn it returns each head's output and log-sum-exp.
func (l *layer) attend(pool *paged.Pool, sequences []*paged.Sequence, texts ...text) (results []float32, err error) {
	out, q, k, v, bounds := l.views(texts...)
	opts := l.opts
	opts.LogSumExp = make([]float32, l.heads*q.Tokens)
	err = pool.Attend(out, q, k, v, sequences, bounds, opts)
	for token := range q.Tokens {
		for head := range l.heads {
			results = append(append(results, out.Row(0, head, token)...), opts.LogSumExp[head*q.Tokens+token])
		}
	}
	return results, err
}

func (l *layer) resultSize() int { return l.heads * (l.ValueDim + 1) }

// feed is attend for one sequence, which must succeed.
func (l *layer) feed(t testing.TB, pool *paged.Pool, s *paged.Sequence, rows text) []float32 {
	t.Helper()
	results, err := l.attend(pool, []*paged.Sequence{s}, rows)
	testkit.Must(t, err)
	return results
}

// whole returns the results for a text that is given at once to a new pool, on one thread.
func (l layer) whole(t testing.TB, window int, rows text) []float32 {
	t.Helper()
	l.MaxBytes, l.opts.Threads = 0, 1
	pool := newPool(t, l.Config)
	return l.feed(t, pool, pool.NewSequence(window), rows)
}

// roundAs rounds one token's head as a storage does.
func roundAs(storage paged.Storage, row []float32) {
	for first := 0; first < len(row); first += 32 {
		block, top := row[first:min(first+32, len(row))], float32(0x1p-119)
		for _, x := range block {
			top = max(top, x, -x)
		}
		for i, x := range block {
			switch storage {
			case paged.Float16:
				block[i] = tensor.ToFloat16(x).Float32()
			case paged.BFloat16:
				block[i] = tensor.ToBFloat16(x).Float32()
			case paged.Int8:
				block[i] = float32(math.RoundToEven(float64(x)*float64(127/top))) * (top / 127)
			}
		}
	}
}
