package paged_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/paged"
)

// scalar has one head of size 1, so a row is a query, a key and a value.
var scalar = layer{Config: paged.Config{KVHeads: 1, Dim: 1, ValueDim: 1}, heads: 1}

// averaged returns a text with queries of zero, whose outputs are the means of the values.
func averaged(values ...float32) (rows text) {
	for _, v := range values {
		rows = append(rows, []float32{0, 1, v})
	}
	return rows
}

// limited returns a pool with room for some pages, and the tokens in each.
func (l *layer) limited(t *testing.T, pages int) (pool *paged.Pool, tokens int) {
	c := l.Config
	tokens, bytes := newPool(t, c).PageSize()
	c.MaxBytes = (pages+1)*bytes - 1
	return newPool(t, c), tokens
}

func wantPages(t *testing.T, pool *paged.Pool, want int) {
	t.Helper()
	if _, bytes := pool.PageSize(); pool.Bytes() != want*bytes {
		t.Fatalf("%d bytes are in use, want %d pages of %d", pool.Bytes(), want, bytes)
	}
}

func TestSharedPage(t *testing.T) {
	pool := newPool(t, scalar.Config)
	a := pool.NewSequence(0)
	scalar.feed(t, pool, a, averaged(0, 1, 2, 3, 4, 5))
	b := a.Fork()
	wantPages(t, pool, 1)
	scalar.feed(t, pool, a, averaged(10))
	scalar.feed(t, pool, b, averaged(20))
	results, err := scalar.attend(pool, []*paged.Sequence{a, b}, averaged(0), averaged(0))
	testkit.Must(t, err)
	testkit.SameBits(t, "means", []float32{results[0], results[2]}, []float32{3.125, 4.375})
	wantPages(t, pool, 2)
}

func TestReusedPage(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		for _, storage := range storages {
			l := layer{Config: paged.Config{KVHeads: 2, Dim: 40, ValueDim: 5, Storage: storage}, heads: 2}
			pool, page := l.limited(t, 2)
			rows, nans := l.text(testkit.Seed(t, 1), 2*page), slices.Repeat(text{slices.Repeat([]float32{testkit.NaN}, l.width())}, 2*page)
			once := func(rows text, chunk int) (results []float32) {
				s := pool.NewSequence(0)
				for part := range slices.Chunk(rows, chunk) {
					results = append(results, l.feed(t, pool, s, part)...)
				}
				wantPages(t, pool, 2)
				s.Free()
				wantPages(t, pool, 0)
				return results
			}
			first := once(rows, len(rows))
			for _, chunk := range []int{1, 50, len(rows)} {
				once(nans, len(nans))
				testkit.SameBits(t, "after NaN", once(rows, chunk), first)
			}
		}
	})
}

func TestFullPoolChangesNothing(t *testing.T) {
	pool, page := scalar.limited(t, 4)
	rows := scalar.text(testkit.Seed(t, 1), 4*page)
	want := scalar.whole(t, 2, rows)
	a := pool.NewSequence(2)
	scalar.feed(t, pool, a, rows[:page+5])
	b, c := a.Fork(), a.Fork()
	all, next := []*paged.Sequence{a, b, c}, rows[page+5:][:1]

	// The three give one page back, need two copies, and the last to own the open page keeps it.
	results, err := scalar.attend(pool, all, next, next, rows[page+5:3*page+1])
	if !errors.Is(err, paged.ErrFull) || slices.Max(results) != 0 || slices.Min(results) != 0 {
		t.Fatalf("got error %v, want ErrFull with nothing written", err)
	}
	wantPages(t, pool, 2)
	for _, s := range all {
		if s.Len() != page+5 || s.MinLen() != 0 {
			t.Fatalf("a refused call left the lengths from %d to %d", s.MinLen(), s.Len())
		}
	}
	results, err = scalar.attend(pool, all, next, next, rows[page+5:3*page])
	testkit.Must(t, err)
	wantPages(t, pool, 4)
	testkit.SameBits(t, "the last sequence", results[4:], want[2*(page+5):2*3*page])
}

func TestWindowGivesPagesBackLazily(t *testing.T) {
	pool, page := scalar.limited(t, 3)
	r := testkit.Seed(t, 1)
	rows, s := scalar.text(r, 20*page), pool.NewSequence(page)
	want := scalar.whole(t, page, rows)
	for s.Len() < len(rows) {
		before := s.Len()
		part := rows[before:min(before+r.Between(1, page), len(rows))]
		scalar.feed(t, pool, s, scalar.text(r, len(part)))
		testkit.Must(t, s.Truncate(before))
		testkit.SameBits(t, "after undoing", scalar.feed(t, pool, s, part), want[2*before:2*s.Len()])
	}
	least, bytes := s.MinLen(), pool.Bytes()
	testkit.Refused(t, s.Truncate(least-1), "window")
	testkit.Refused(t, s.Truncate(-1), "-1")
	testkit.Refused(t, s.Truncate(len(rows)+1), "tokens")
	if s.Len() != len(rows) || pool.Bytes() != bytes {
		t.Fatal("a refused cut changed something")
	}
	testkit.Must(t, s.Truncate(least))
	testkit.SameBits(t, "from MinLen", scalar.feed(t, pool, s, rows[least:]), want[2*least:])
	testkit.Must(t, s.Truncate(0))
	wantPages(t, pool, 0)
	testkit.SameBits(t, "from the start", scalar.feed(t, pool, s, rows[:9]), want[:2*9])
}

// A countdown ends once it has been asked often enough.
type countdown struct {
	context.Context
	cancel func()
	left   atomic.Int32
}

func (c *countdown) Done() <-chan struct{} {
	if c.left.Add(-1) == 0 {
		c.cancel()
	}
	return c.Context.Done()
}

func TestCancelledCallKeepsTheTokens(t *testing.T) {
	l, rows := scalar, scalar.text(testkit.Seed(t, 1), 900)
	pool, want := newPool(t, l.Config), l.whole(t, 0, rows)
	for asked := range int32(6) {
		s := pool.NewSequence(0)
		scalar.feed(t, pool, s, rows[:10])
		c := &countdown{}
		c.Context, c.cancel = context.WithCancel(t.Context())
		if c.left.Store(asked); asked == 0 {
			c.cancel()
		}
		l.opts.Context = c
		if _, err := l.attend(pool, []*paged.Sequence{s}, rows[100:]); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v, want the context's error", err)
		}
		wantPages(t, pool, 1)
		testkit.SameBits(t, "afterwards", scalar.feed(t, pool, s, rows[10:]), want[2*10:])
		s.Free()
	}
}

func TestFloat16RefusesOverflow(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		l := layer{Config: paged.Config{KVHeads: 2, Dim: 3, ValueDim: 3, Storage: paged.Float16}, heads: 2}
		pool := newPool(t, l.Config)
		s, rows := pool.NewSequence(0), l.text(testkit.Seed(t, 1), 3)
		for column, name := range map[int]string{10: "k holds", 16: "v holds"} {
			rows[2][column-1], rows[2][column] = testkit.NaN, -65520
			_, err := l.attend(pool, []*paged.Sequence{s}, rows)
			testkit.Refused(t, err, name, "-65520", "token 2 of head 1", "float16")
			rows[2][column] = 65519
		}
		wantPages(t, pool, 0)
		rows[0][12] = testkit.Inf
		if got := l.feed(t, pool, s, rows)[0]; got != testkit.Inf {
			t.Errorf("an infinite value gave %g", got)
		}
	})
}

func TestAppendWithoutQueries(t *testing.T) {
	pool := newPool(t, scalar.Config)
	s := pool.NewSequence(0)
	_, q, k, v, bounds := scalar.views(averaged(1, 2, 3))
	none := q.SliceHeads(0, 0)
	testkit.Must(t, pool.Attend(none, none, k, v, []*paged.Sequence{s}, bounds, paged.Options{}))
	testkit.SameBits(t, "mean", scalar.feed(t, pool, s, averaged(6))[:1], []float32{3})
}

func TestBadConfigs(t *testing.T) {
	for phrase, c := range map[string]paged.Config{
		"KVHeads is 0":   {Dim: 1},
		"from 1 to 1024": {KVHeads: math.MaxInt, Dim: 1},
		"are 0 and 0":    {KVHeads: 1},
		"are 1 and 1025": {KVHeads: 1, Dim: 1, ValueDim: 1025},
		"Storage is 4":   {KVHeads: 1, Dim: 1, Storage: 4},
		"MaxBytes is -1": {KVHeads: 1, Dim: 1, MaxBytes: -1},
		"one page takes": {KVHeads: 1, Dim: 1, MaxBytes: 100},
	} {
		_, err := paged.NewPool(c)
		testkit.Refused(t, err, phrase)
	}
}

func TestBadCalls(t *testing.T) {
	type call struct {
		pool         *paged.Pool
		out, q, k, v view
		sequences    []*paged.Sequence
		bounds       []int
		opts         paged.Options
	}
	l := layer{Config: paged.Config{KVHeads: 2, Dim: 4, ValueDim: 3}, heads: 4}
	pool, rows := newPool(t, l.Config), l.text(testkit.Seed(t, 1), 2)
	freed := pool.NewSequence(0)
	freed.Free()
	freed.Free()
	testkit.Refused(t, freed.Truncate(0), "freed")
	for phrase, spoil := range map[string]func(*call){
		"NewPool":                 func(c *call) { c.pool = new(paged.Pool) },
		"bounds has 2":            func(c *call) { c.bounds = []int{0, 4} },
		"bounds must start":       func(c *call) { c.bounds[2] = 3 },
		"bounds must not fall":    func(c *call) { c.bounds[1] = 5 },
		"sequences[1] is nil":     func(c *call) { c.sequences[1] = nil },
		"freed":                   func(c *call) { c.sequences[1] = freed.Fork() },
		"another pool":            func(c *call) { c.sequences[1] = newPool(t, l.Config).NewSequence(0) },
		"twice":                   func(c *call) { c.sequences[1] = c.sequences[0] },
		"window -1":               func(c *call) { c.sequences[1] = pool.NewSequence(-1) },
		"the pool has 2 of size":  func(c *call) { c.k, c.v = c.k.SliceHeads(0, 1), c.v.SliceHeads(0, 1) },
		"v has head size 2":       func(c *call) { c.v.Dim = 2 },
		"does not divide":         func(c *call) { c.q = c.q.SliceHeads(0, 3) },
		"k has 3 tokens":          func(c *call) { c.k, c.v = c.k.SliceTokens(0, 3), c.v.SliceTokens(0, 3) },
		"batch rows":              func(c *call) { c.q.Batch, c.k.Batch, c.v.Batch = 0, 0, 0 },
		"out has":                 func(c *call) { c.out = c.out.SliceTokens(0, 3) },
		"out overlaps":            func(c *call) { c.out.Data = c.q.Data },
		"k: ":                     func(c *call) { c.k.Data = c.k.Data[:5] },
		"Sinks has 1":             func(c *call) { c.opts.Sinks = []float32{0} },
		"LogSumExp has 1 element": func(c *call) { c.opts.LogSumExp = []float32{0} },
		"Threads":                 func(c *call) { c.opts.Threads = -1 },
	} {
		first := pool.NewSequence(0)
		c := call{pool: pool, sequences: []*paged.Sequence{first, pool.NewSequence(0)}}
		c.out, c.q, c.k, c.v, c.bounds = l.views(rows, rows)
		out := c.out.Data
		spoil(&c)
		testkit.Refused(t, c.pool.Attend(c.out, c.q, c.k, c.v, c.sequences, c.bounds, c.opts), phrase)
		if first.Len() != 0 || pool.Bytes() != 0 || slices.Max(out) != 0 {
			t.Errorf("the call that was refused for %q changed something", phrase)
		}
		l.feed(t, pool, first, rows)
		first.Free()
	}
}

func TestNoAllocationsOnceWarm(t *testing.T) {
	for _, storage := range storages {
		l := layer{Config: paged.Config{KVHeads: 1, Dim: 72, ValueDim: 72, Storage: storage}, heads: 4}
		pool, r := newPool(t, l.Config), testkit.Seed(t, 1)
		long, sliding := pool.NewSequence(0), pool.NewSequence(100)
		l.feed(t, pool, long, l.text(r, 1020))
		sequences := []*paged.Sequence{long, long.Fork(), sliding}
		out, q, k, v, bounds := l.views(l.text(r, 1), l.text(r, 5), l.text(r, 70))
		opts := paged.Options{Sinks: make([]float32, l.heads), LogSumExp: make([]float32, l.heads*q.Tokens)}
		testkit.NoAllocs(t, func() error {
			return errors.Join(pool.Attend(out, q, k, v, sequences, bounds, opts), long.Truncate(1020), sequences[1].Truncate(1020))
		})
		if allocs := testing.AllocsPerRun(10, func() { long.Fork().Free() }); allocs > 1 {
			t.Errorf("a fork made %g allocations, want only the Sequence", allocs)
		}
	}
}

func TestGoroutinesShareAPool(t *testing.T) {
	testkit.Procs(t, 4)
	l := layer{Config: paged.Config{KVHeads: 2, Dim: 8, ValueDim: 8}, heads: 2}
	pool, prefix := newPool(t, l.Config), l.text(testkit.Seed(t, 0), 100)
	parent := pool.NewSequence(90)
	l.feed(t, pool, parent, prefix)
	var group sync.WaitGroup
	for i := range 6 {
		s, rows := parent.Fork(), l.text(testkit.Seed(t, i+1), 150)
		want := l.whole(t, 90, slices.Concat(prefix, rows))[len(prefix)*l.resultSize():]
		group.Add(1)
		go func() {
			defer group.Done()
			var got []float32
			for part := range slices.Chunk(rows, i+1) {
				next := s.Fork()
				s.Free()
				s = next
				results, err := l.attend(pool, []*paged.Sequence{s}, part)
				if got = append(got, results...); err != nil {
					t.Error(err)
				}
			}
			if s.Free(); !slices.Equal(got, want) {
				t.Errorf("goroutine %d got other bits than its text has alone", i)
			}
		}()
	}
	parent.Free()
	group.Wait()
	wantPages(t, pool, 0)
}

func TestStorageNames(t *testing.T) {
	for s, want := range map[paged.Storage]string{-1: "Storage(-1)", paged.Float32: "Float32", paged.Float16: "Float16", paged.BFloat16: "BFloat16", paged.Int8: "Int8", 4: "Storage(4)"} {
		if s.String() != want {
			t.Errorf("got %v, want %s", s, want)
		}
	}
}
