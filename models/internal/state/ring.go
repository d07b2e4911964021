package state

import (
	"fmt"
	"math"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/paged"
	"github.com/heed/heed/swa"
	"github.com/heed/heed/tensor"
)

// A cache is a [swa.Cache] of any storage type.
type cache interface {
	Attend(out, q, k, v tensor.View[float32], opts swa.AttendOptions) error
	Weights(out, q, k tensor.View[float32], queries []int, opts swa.AttendOptions) error
	Mass(out, q, k tensor.View[float32], queries []int, spans []kernels.Span, opts swa.AttendOptions) error
	Len() int
	Bytes() int64
	Reserve(tokens int) error
	Drop(n int) error
	Reset()
}

// A Ring is keys and values in a cache of their own. Unlike pages it can give the weights of its
// attention, and takes no more memory than its window, but a fork copies it.
type Ring struct {
	cache
	Window int
	// Probe, if not nil, is shown the queries and keys before they reach the cache.
	Probe func(q, k tensor.View[float32], opts swa.AttendOptions)

	clone   func(cache) cache
	float16 bool
}

func newRing(storage paged.Storage, cfg swa.CacheConfig) (State, error) {
	switch storage {
	case paged.Float32:
		return ringOf[float32](cfg, false)
	case paged.Float16:
		return ringOf[tensor.Float16](cfg, true)
	case paged.BFloat16:
		return ringOf[tensor.BFloat16](cfg, false)
	default:
		return nil, fmt.Errorf("a ring cannot have storage %d, only floats", storage)
	}
}

func ringOf[T tensor.Float](cfg swa.CacheConfig, float16 bool) (State, error) {
	c, err := swa.NewCache[T](cfg)
	clone := func(c cache) cache { return c.(*swa.Cache[T]).Clone() }
	return &Ring{cache: c, Window: cfg.Window, clone: clone, float16: float16}, err
}

// Fork returns a copy.
func (r *Ring) Fork() State {
	fork := *r
	fork.cache = r.clone(r.cache)
	return &fork
}

// Truncate empties a ring that has overwritten keys which it would need again.
func (r *Ring) Truncate(n int) int {
	if err := r.Drop(r.Len() - n); err != nil || n == 0 {
		r.Reset()
	}
	return r.Len()
}

func (r *Ring) attend(out, q, k, v tensor.View[float32], o paged.Options) error {
	for _, x := range [...]tensor.View[float32]{k, v} {
		if r.float16 {
			if err := checkFloat16(x); err != nil {
				return err
			}
		}
	}
	opts := swa.AttendOptions{
		Scale: o.Scale, Softcap: o.Softcap, ALiBi: o.ALiBi, Sinks: o.Sinks, LogSumExp: o.LogSumExp, Context: o.Context, Threads: o.Threads,
	}
	if r.Probe != nil {
		r.Probe(q, k, opts)
	}
	return r.Attend(out, q, k, v, opts)
}

// checkFloat16 refuses finite numbers that would round to infinity. The heads of a token lie side by side.
func checkFloat16(x tensor.View[float32]) error {
	const leastInfinite = 65520
	for token := range x.Tokens {
		row := x.SliceTokens(token, token+1).Data[:x.Heads*x.Dim]
		if squares, _ := kernels.Dot(row, row, kernels.Options{Threads: 1}); squares < leastInfinite*leastInfinite/2 {
			continue
		}
		for _, value := range row {
			if size := max(value, -value); leastInfinite <= size && size <= math.MaxFloat32 {
				return fmt.Errorf("a key or value of %g overflows a float16 cache; use bfloat16 or float32", value)
			}
		}
	}
	return nil
}
