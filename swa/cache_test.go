package swa_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/swa"
	"github.com/heed/heed/tensor"
)

// withoutTie keeps x off the midpoints between 16-bit numbers, which Bochs rounds wrongly.
func withoutTie(x float32) float32 { return math.Float32frombits(math.Float32bits(x) | 1) }

func column(data []float32) tensor.View[float32] { return tensor.HeadMajor(data, 1, 1, len(data), 1) }

// means feeds chunks whose values are their positions, with q = 0, and returns all the outputs.
func means[T tensor.Float](cache *swa.Cache[T], opts swa.AttendOptions, chunks ...int) (all []float32, err error) {
	for _, tokens := range chunks {
		out, zeros, values := make([]float32, tokens), make([]float32, tokens), make([]float32, tokens)
		for i := range values {
			values[i] = float32(cache.Len() + i)
		}
		err = errors.Join(err, cache.Attend(column(out), column(zeros), column(zeros), column(values), opts))
		all = append(all, out...)
	}
	return all, err
}

var tinyRing = swa.CacheConfig{KVHeads: 1, Dim: 1, Window: 4}

func TestKnownRingFaults(t *testing.T) {
	want := []float32{0, 0.5, 1, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5, 9.5, 10.5, 11.5, 12.5, 13.5}
	eachPath(t, func(t *testing.T) {
		for name, chunks := range map[string][]int{
			"prompt longer than the ring": {6},
			"chunk evicts what it needs":  {8, 8},
			"ring not yet full":           {2, 1, 1, 1, 1, 1},
		} {
			got, err := means(newCache[float32](t, tinyRing), swa.AttendOptions{}, chunks...)
			narrow, narrowErr := means(newCache[tensor.Float16](t, tinyRing), swa.AttendOptions{}, chunks...)
			testkit.Must(t, errors.Join(err, narrowErr))
			testkit.Close(t, name, got, want[:len(got)], 1e-6, 0)
			testkit.Close(t, name+" in float16", narrow, want[:len(got)], 1e-6, 0)
		}
	})
}

func TestDroppedAndForgottenNaNsAreHidden(t *testing.T) {
	eachPath(t, func(t *testing.T) {
		cache := newCache[float32](t, swa.CacheConfig{KVHeads: 1, Dim: 1, Window: 2, Spare: 2})
		text := column([]float32{testkit.NaN, testkit.NaN, 2, testkit.NaN, testkit.Inf})
		testkit.Must(t, cache.Attend(column(nil), column(nil), text, text, swa.AttendOptions{}))
		testkit.Must(t, cache.Drop(2))
		got, err := means(cache, swa.AttendOptions{}, 2)
		testkit.Must(t, err)
		testkit.Close(t, "out", got, []float32{2.5, 3.5}, 1e-6, 0)
	})
}

// lateContext is cancelled only once the work is done.
type lateContext struct{ context.Context }

func (lateContext) Err() error { return context.Canceled }

func TestFailedCallsLeaveTheCache(t *testing.T) {
	cache := newCache[tensor.BFloat16](t, tinyRing)
	_, err := means(cache, swa.AttendOptions{}, 6)
	testkit.Must(t, err)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, ctx := range []context.Context{cancelled, lateContext{t.Context()}} {
		if _, err := means(cache, swa.AttendOptions{Context: ctx}, 9); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled call returned %v", err)
		}
	}

	out, x, none := column([]float32{7, 7}), column([]float32{1, 2}), swa.AttendOptions{}
	wide, endless := tensor.HeadMajor(make([]float32, 4), 1, 1, 2, 2), x
	endless.Tokens, endless.TokenStride = math.MaxInt, 0
	for phrase, err := range map[string]error{
		"k has [batch, head, token, dim] [1 1 2 2]":   cache.Attend(out, x, wide, x, none),
		"v has [batch, head, token, dim] [1 1 1 1]":   cache.Attend(out, x, x, x.SliceTokens(0, 1), none),
		"out has [batch, head, token, dim] [1 1 2 2]": cache.Attend(wide, x, x, x, none),
		"q has 2 tokens, but k has only 1":            cache.Attend(out, x, x.SliceTokens(0, 1), x.SliceTokens(0, 1), none),
		"head size 1, but q has 2":                    cache.Attend(out, wide, x, x, none),
		"out overlaps v":                              cache.Attend(out, x, x, out, none),
		"LogSumExp overlaps k":                        cache.Attend(out, column(make([]float32, 2)), x, x, swa.AttendOptions{LogSumExp: x.Data}),
		"more than an int can count":                  cache.Attend(out, x, endless, endless, none),
		"Threads":                                     cache.Attend(out, x, x, x, swa.AttendOptions{Threads: -1}),
		"must have [1 1 2 8]":                         cache.Weights(out, x, x, nil, none),
		"spans[0]":                                    cache.Mass(out, x, x, nil, []kernels.Span{{Start: 0, End: 9}}, none),
		"only 0 tokens to spare":                      cache.Drop(1),
		"n is -1":                                     cache.Drop(-1),
		"n is 7":                                      cache.Drop(7),
		"tokens is -1":                                cache.Reserve(-1),
	} {
		testkit.Refused(t, err, phrase)
	}
	testkit.SameBits(t, "out", out.Data, []float32{7, 7})
	got, err := means(cache, none, 2)
	testkit.Must(t, err)
	testkit.Close(t, "the next tokens", got, []float32{4.5, 5.5}, 1e-6, 0)
}

func TestAbsurdSizes(t *testing.T) {
	const huge = math.MaxInt
	for _, cfg := range []swa.CacheConfig{
		{}, {KVHeads: 1, Dim: -1}, {KVHeads: 1, Dim: 1, Batch: -1}, {KVHeads: 1, Dim: 1, ValueDim: -1},
		{KVHeads: 1, Dim: 1, Window: -1}, {KVHeads: 1, Dim: 1, Spare: -1},
		{KVHeads: huge, Dim: huge, Batch: huge}, {KVHeads: 1, Dim: 1, ValueDim: huge},
		{KVHeads: 1, Dim: 1, Window: huge}, {KVHeads: 1, Dim: 1, Window: 4, Spare: huge},
	} {
		_, err := swa.NewCache[float32](cfg)
		testkit.Refused(t, err, "config has")
	}
	testkit.Refused(t, newCache[float32](t, swa.CacheConfig{KVHeads: 8, Dim: 128}).Reserve(1<<30), "past the limit")
	var zero swa.Cache[float32]
	var empty tensor.View[float32]
	testkit.Refused(t, zero.Clone().Attend(empty, empty, empty, empty, swa.AttendOptions{}), "NewCache")
}

func TestWarmCallsDoNotAllocate(t *testing.T) {
	s := testkit.Seed(t, 1)
	for _, window := range []int{0, 40} {
		cache := newCache[tensor.Float16](t, swa.CacheConfig{KVHeads: 2, Dim: 16, Window: window})
		testkit.Must(t, cache.Reserve(3000))
		for _, tokens := range []int{1, 33} {
			out, x := testkit.View[float32](s, 1, 2, tokens, 16), testkit.View[float32](s, 1, 2, tokens, 16)
			testkit.NoAllocs(t, func() error { return cache.Attend(out, x, x, x, swa.AttendOptions{Threads: 4}) })
		}
	}
}

func TestGrowthIsGeometric(t *testing.T) {
	cache := newCache[float32](t, swa.CacheConfig{KVHeads: 1, Dim: 1})
	var sizes []int64
	for range 1000 {
		testkit.Must(t, cache.Reserve(cache.Len()+1))
		testkit.Must(t, cache.Attend(column(nil), column(nil), column([]float32{1}), column([]float32{1}), swa.AttendOptions{}))
		sizes = slices.Compact(append(sizes, cache.Bytes()))
	}
	if len(sizes) > 15 || cache.Bytes() > 1000*8*3/2+128 {
		t.Errorf("1000 tokens of 8 bytes went through the sizes %v", sizes)
	}
}

func TestScheduleCountsWhatCachesTake(t *testing.T) {
	schedule := swa.Schedule{Layers: 9, Cache: swa.CacheConfig{Batch: 2, KVHeads: 3, Dim: 5, ValueDim: 7, Window: 16, Spare: 2}}
	for _, tokens := range []int{0, 10, 100} {
		var want int64
		for layer := range schedule.Layers {
			if full := layer == 3 || layer == 7; schedule.Windowed(layer) == full || (schedule.CacheConfig(layer).Window == 0) != full {
				t.Errorf("layer %d is of the wrong type", layer)
			}
			cache := newCache[tensor.Float16](t, schedule.CacheConfig(layer))
			testkit.Must(t, cache.Reserve(tokens))
			want += cache.Bytes()
		}
		if got, err := swa.CacheBytes[tensor.Float16](schedule, tokens); got != want || err != nil {
			t.Errorf("%d tokens need %d bytes (%v), want %d", tokens, got, err, want)
		}
	}
	_, err := swa.CacheBytes[float32](schedule, math.MaxInt)
	testkit.Refused(t, err, "past the limit")
	schedule.Period = -1
	_, err = swa.CacheBytes[float32](schedule, 1)
	testkit.Refused(t, err, "Period -1")
}
