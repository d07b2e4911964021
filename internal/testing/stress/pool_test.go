package stress

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/pool"
	"github.com/heed/heed/tensor"
)

func FuzzPool(f *testing.F) { fuzz(f, tryMaxima, tryMaxima, tryMean, tryGlobal, tryMix, trySplits) }

// A sequence is the shape that a trial's matrices usually have.
type sequence struct {
	*trial
	tokens, heads, channels int
	opts                    pool.Options
}

func (t *trial) sequence() sequence {
	s := sequence{trial: t, tokens: t.between(0, 40), heads: t.between(1, 3)}
	s.channels = s.heads * t.between(1, 25)
	s.opts = pool.Options{Mask: optional[bool](t, s.tokens), Threads: t.threads()}
	return s
}

func (s sequence) matrix() tensor.Matrix[float32] {
	return matrix[float32](s.trial, s.tokens, s.channels)
}

// summarised returns a matrix whose length no output bounds.
func (s sequence) summarised() tensor.Matrix[float32] {
	x := s.matrix()
	if x.Rows > 4096 && x.Cols > 0 && x.Err() == nil {
		s.Skip("too much work for a trial")
	}
	return x
}

func (s sequence) segments(count int) []int {
	return s.ints(s.tokens, func(token int) int { return token * 7 / 3 % max(count, 1) })
}

// flags returns a list that is given, or else one of a single value.
func flags(given []bool, tokens int, value bool) []bool {
	if given != nil {
		return given
	}
	return slices.Repeat([]bool{value}, tokens)
}

func tryMaxima(t *trial) {
	s := t.sequence()
	x, count, window := s.matrix(), t.between(1, 9), t.between(1, 12)
	segments, out := s.segments(count), s.matrix()
	var call func() error
	var counts func(token, row int) bool
	switch t.next() % 3 {
	case 0:
		call = func() error { return pool.LocalMax(out, x, window, s.opts) }
		counts = func(token, row int) bool { return reference.InWindow(token, row, window) }
	case 1:
		call = func() error { return pool.SegmentMaxPerToken(out, x, segments, s.opts) }
		counts = func(token, row int) bool { return segments[token] == segments[row] }
	case 2:
		out = matrix[float32](t, count, s.channels)
		call = func() error { return pool.SegmentMax(out, x, segments, s.opts) }
		counts = func(token, row int) bool { return segments[token] == row }
	}
	t.judge(call, func() {
		if out.Cols > 0 {
			values, present := reference.Sequence(x), flags(s.opts.Mask, x.Rows, true)
			t.expectRows(out, 0, func(r int) []float64 {
				return reference.MaxOver(values, x.Cols, func(token int) bool { return present[token] && counts(token, r) })
			})
		}
	})
}

func tryMean(t *trial) {
	s := t.sequence()
	x, out := s.summarised(), slice[float32](t, s.channels)
	t.judge(func() error { return pool.Mean(out, x, s.opts) }, func() {
		if x.Cols > 0 {
			t.expect(out, reference.Mean(reference.Sequence(x), x.Cols, flags(s.opts.Mask, x.Rows, true)), 2e-6)
		}
	})
}

func (s sequence) global(q, k tensor.Matrix[float32], heads int) []float64 {
	return reference.GlobalPool(reference.Sequence(q), reference.Sequence(k), q.Cols, heads, flags(s.opts.Mask, q.Rows, true))
}

func tryGlobal(t *trial) {
	s := t.sequence()
	q, k, out, heads := s.summarised(), s.summarised(), slice[float32](t, s.channels), t.int(s.heads)
	t.judge(func() error { return pool.Global(out, q, k, heads, s.opts) }, func() {
		if q.Cols > 0 {
			t.expect(out, s.global(q, k, heads), 2e-5)
		}
	})
}

func tryMix(t *trial) {
	s := t.sequence()
	in := pool.Projections{Gate: s.matrix(), Segment: s.matrix(), Local: s.matrix(), Q: s.matrix(), K: s.matrix()}
	out, heads, segments := s.matrix(), t.int(s.heads), s.segments(5)
	opts := pool.MixOptions{Window: t.between(0, 12), Mask: s.opts.Mask, Special: optional[bool](t, s.tokens), Threads: t.threads()}
	t.judge(func() error { return pool.Mix(out, in, heads, segments, opts) }, func() {
		if out.Rows == 0 || out.Cols == 0 {
			return
		}
		net := reference.PoNet{
			Global: s.global(in.Q, in.K, heads), Segments: segments, Window: cmp.Or(opts.Window, 3),
			Gate: reference.Sequence(in.Gate), Segment: reference.Sequence(in.Segment), Local: reference.Sequence(in.Local),
			Mask: flags(opts.Mask, out.Rows, true), Special: flags(opts.Special, out.Rows, false),
		}
		t.expectRows(out, 1e-4, net.Mix)
	})
}

// trySplits checks that segment ids start at 0 and never fall, or else stay as they were.
func trySplits(t *trial) {
	tokens := t.next()
	segments, count := slices.Repeat([]int{-1}, tokens), math.MaxInt
	var err error
	if t.chance(2) {
		count = t.between(1, 20)
		err = pool.SplitEvenly(segments, count)
	} else {
		err = pool.SplitAtSpecial(segments, slice[bool](t, tokens))
	}
	switch {
	case err != nil && (!t.wild || tokens > 0 && slices.Max(segments) != -1):
		t.Fatalf("the error %v came with the segments %v", err, segments)
	case err == nil && tokens > 0 && (segments[0] != 0 || !slices.IsSorted(segments) || segments[tokens-1] >= count):
		t.Fatalf("the segments are %v, with a limit of %d", segments, count)
	}
}
