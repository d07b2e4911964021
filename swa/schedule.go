package swa

import (
	"cmp"
	"fmt"
	"math"
	"unsafe"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/slots"
	"github.com/heed/heed/tensor"
)

// A Schedule is RNoPE-SWA's order of layers. Windowed layers rotate their queries and keys, and
// attend through a ring. Between them, full layers see the whole text and get no positions at all:
//
//	layer   0 1 2 3 4 5 6 7
//	        w w w F w w w F
type Schedule struct {
	Layers int
	// Period makes the last of every so many layers full: Cohere's sliding_window_pattern.
	// Left at zero, it is 4, the paper's three to one. With 1, all layers are full.
	Period int
	// Cache describes the cache of a windowed layer.
	Cache CacheConfig
}

func (s Schedule) period() int { return cmp.Or(s.Period, 4) }

// Windowed reports whether a layer, counted from 0, has a window and rotary positions.
func (s Schedule) Windowed(layer int) bool { return (layer+1)%s.period() != 0 }

// CacheConfig returns the config of a layer's cache.
func (s Schedule) CacheConfig(layer int) CacheConfig {
	if !s.Windowed(layer) {
		return s.full()
	}
	return s.Cache
}

func (s Schedule) full() CacheConfig {
	s.Cache.Window, s.Cache.Spare = 0, 0
	return s.Cache
}

// CacheBytes returns the memory that the caches of all of s's layers need for a text of the given
// length: the sum of [Cache.Bytes] after [Cache.Reserve].
func CacheBytes[T tensor.Float](s Schedule, tokens int) (int64, error) {
	if s.Layers < 0 || s.Period < 0 {
		return 0, fmt.Errorf("cache bytes: the schedule has Layers %d and Period %d, but neither may be negative", s.Layers, s.Period)
	}
	fullLayers := s.Layers / s.period()
	windowed, windowedErr := layerBytes[T](s.Cache, s.Layers-fullLayers, tokens)
	full, fullErr := layerBytes[T](s.full(), fullLayers, tokens)
	if err := check.Named("cache bytes", windowedErr, fullErr); err != nil {
		return 0, err
	}
	return windowed + full, nil
}

func layerBytes[T tensor.Float](cfg CacheConfig, layers, tokens int) (int64, error) {
	cfg, err := cfg.checked()
	if err != nil || layers == 0 {
		return 0, err
	}
	room, err := cfg.slotsFor(tokens)
	if err != nil {
		return 0, err
	}
	_, keys := slots.Layout[T](cfg.Batch, cfg.KVHeads, room, cfg.Dim)
	_, values := slots.Layout[T](cfg.Batch, cfg.KVHeads, room, cfg.ValueDim)
	bytes := int64(keys+values) * int64(unsafe.Sizeof(T(0)))
	if bytes > math.MaxInt64/2/int64(layers) {
		return 0, fmt.Errorf("%d layers of %d bytes are too many to count", layers, bytes)
	}
	return int64(layers) * bytes, nil
}
